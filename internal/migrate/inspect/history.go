package inspect

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/run"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// The outcomes of a run.
const (
	Migrated   = "migrated"
	RolledBack = "rolledBack"
	Unfinished = "unfinished"
)

// Entry is explained by migrations.PastRun.
type Entry struct {
	ID, User, Backup string
	Began            time.Time
	CRDs, Migrations []string
	Outcome          string
	Objects          int
	Bytes            int64
	Damage           string
	Pruned           bool

	backup *journal.Run
	uids   map[string]types.UID
}

// History returns the runs of this cluster that have backups, the newest first: those on the
// named CRDs, or else all. With prune it deletes those that no CRD needs.
func History(ctx context.Context, r *run.Run, names []string, prune bool) (entries []*Entry, _ error) {
	stores, err := storesOf(ctx, r, names)
	if err != nil {
		return nil, err
	}
	for _, store := range stores {
		runs, err := journal.Runs(ctx, store)
		if err != nil {
			return nil, err
		}
		for _, b := range runs {
			isNamed := len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return b.Has(journal.KindCRD, name) })
			if !isNamed {
				continue
			}
			if e := read(ctx, b, store); r.BackupDir == "" || e.isOfCluster(ctx, r) {
				entries = append(entries, e)
			}
		}
	}
	slices.SortFunc(entries, func(a, b *Entry) int { return strings.Compare(b.ID, a.ID) })
	if err := context.Cause(ctx); err != nil || !prune {
		return entries, err
	}
	return entries, pruneEntries(ctx, r, entries)
}

// storesOf returns the run's own, and those that the CRDs' marks name.
func storesOf(ctx context.Context, r *run.Run, names []string) (_ []journal.Store, err error) {
	stores := []journal.Store{r.Store()}
	if r.BackupDir != "" {
		return stores, nil
	}
	if len(names) == 0 {
		if names, err = knownCRDs(ctx, r, nil, nil); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		c := r.CRD(name)
		if c.Load(ctx) != nil || c.Mark() == nil || c.Mark().Namespace == "" {
			continue // status reports a mark that is damaged
		}
		if store := (journal.Secrets{Client: r.Client, Namespace: c.Mark().Namespace}); !slices.Contains(stores, journal.Store(store)) {
			stores = append(stores, store)
		}
	}
	return stores, nil
}

// read goes through the whole backup, and so checks it.
func read(ctx context.Context, b *journal.Run, store journal.Store) *Entry {
	e := &Entry{ID: b.ID, Began: b.Began(), Backup: store.String(), Outcome: Unfinished, backup: b, uids: map[string]types.UID{}}
	switch {
	case b.Has(journal.KindUndone, ""):
		e.Outcome = RolledBack
	case b.Has(journal.KindEnd, ""):
		e.Outcome = Migrated
	}
	objects := map[journal.Key]bool{}
	err := b.Each(ctx, func(part *journal.Part) {
		e.Bytes += int64(part.Size)
		for _, entry := range part.Objects {
			objects[journal.KeyOf(entry.Before)] = true
		}
		for name, left := range part.Left {
			e.uids[name] = left.UID
		}
		if part.Record != nil && !slices.Contains(e.CRDs, part.CRD) {
			e.add(part.CRD, part.Record)
		}
	})
	if e.Objects = len(objects); err != nil {
		e.Damage = err.Error()
	}
	return e
}

// add takes in a CRD, and the Migrations that were new to it.
func (e *Entry) add(name string, record *journal.Record) {
	e.CRDs = append(e.CRDs, name)
	if record.Old != nil {
		e.uids[name] = record.Old.UID
	}
	if record.Origin == nil {
		return
	}
	e.User = record.Origin.User
	age, kind := 0, crd.GroupKind(record.Target)
	docs, _ := engine.ParseStored("the backup", record.Origin.Migrations) // the run has read them once
	for _, doc := range docs {
		text, _ := doc.JSON()
		var m struct {
			Metadata struct{ Name string }
			Spec     struct{ Group, Kind, From, To, ToGroup, ToKind string }
		}
		if json.Unmarshal(text, &m) != nil || m.Spec.Group != kind.Group || m.Spec.Kind != kind.Kind || record.Old == nil {
			continue
		}
		if m.Spec.ToGroup+m.Spec.ToKind != "" {
			if e.backup.Has(journal.KindMove, name) {
				e.Migrations = append(e.Migrations, m.Metadata.Name)
			}
			continue
		}
		age++
		isWithin := m.Spec.From == m.Spec.To
		isPending := age > record.Origin.Included && (isWithin || crd.Version(record.Old, m.Spec.To) == nil)
		isCrossed := !isWithin && m.Spec.From == crd.StorageVersion(record.Old) && m.Spec.From != crd.StorageVersion(record.Target)
		if isPending || isCrossed {
			e.Migrations = append(e.Migrations, m.Metadata.Name)
		}
	}
}

// isOfCluster tells this cluster's runs from others in a directory. One that cannot be read may be anyone's.
func (e *Entry) isOfCluster(ctx context.Context, r *run.Run) bool {
	for name, uid := range e.uids {
		if c := r.CRD(name); c.Load(ctx) == nil && c.Live() != nil && c.Live().UID == uid {
			return true
		}
	}
	return len(e.uids) == 0 && e.Damage != ""
}

// pruneEntries keeps the last run of each CRD, which a rollback and a recovery need, and all that are not over.
func pruneEntries(ctx context.Context, r *run.Run, entries []*Entry) error {
	for _, e := range entries {
		isNeeded := e.Outcome == Unfinished || e.Damage != ""
		for _, name := range e.CRDs {
			c := r.CRD(name)
			if err := c.Load(ctx); err != nil {
				return err
			}
			last, err := r.LastFinished(ctx, c)
			if err != nil {
				return err
			}
			// One that is under way may be undone, and then the one before is the last.
			isNeeded = isNeeded || last != nil && (last.ID == e.ID || last.State != marks.Finished)
		}
		if isNeeded {
			continue
		}
		if err := e.backup.Discard(ctx); err != nil {
			return err
		}
		e.Pruned = true
	}
	return nil
}
