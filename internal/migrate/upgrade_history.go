package migrate

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// loadHistories finds out what each CRD has been through, and refuses Migrations that contradict that.
func (m *upgrade) loadHistories(ctx context.Context) error {
	user := m.run.User(ctx)
	err := kube.EachCRD(m.upgrades, func(u *crdUpgrade) error {
		f := m.forwards[u]
		f.origin = journal.Origin{User: user, Installation: m.request.installationID(), Migrations: m.request.Migrations.Documents()}
		f.origin.Deferred = m.request.Hook == PostHook
		for _, resource := range m.request.OwnedResources {
			f.origin.OwnedResources = append(f.origin.OwnedResources, resource.String())
		}
		if err := m.loadLastRun(ctx, u); err != nil {
			return err
		}
		if u.stays() {
			m.placeSource(u)
			return nil
		}
		m.placeInHistory(u)
		return m.loadEarlierBackup(ctx, u)
	})
	return cmp.Or(err, m.problems())
}

func (m *upgrade) loadLastRun(ctx context.Context, u *crdUpgrade) (err error) {
	f := m.forwards[u]
	if f.recorded != nil {
		f.origin.Last = f.recorded.Last()
	} else if f.origin.Last, err = m.run.LastFinished(ctx, u.crd); err != nil {
		return err
	}
	if mark := u.crd.Mark(); f.recorded == nil || mark != nil && mark.State == marks.Finished {
		f.facts.LastRun = cmp.Or(mark, f.origin.Last)
	}
	return nil
}

func (m *upgrade) placeInHistory(u *crdUpgrade) {
	f := m.forwards[u]
	kind, old, last := f.facts.Kind(), f.facts.Old, f.origin.Last
	if _, contradiction := history.Included(kind, f.facts.Target, last); contradiction != nil {
		u.notes.Fail(contradicts(contradiction))
		return
	}
	if old == nil {
		return
	}
	included, contradiction := history.Included(kind, old, last)
	if contradiction != nil {
		u.notes.Fail(contradicts(contradiction))
		return
	}
	f.facts.Included, f.origin.Included = included, included
	past := history.PastOf(kind, last)
	isRenamedAgain := bridge.SameSchemas(old, f.facts.Target) // the release's CRD was applied first
	f.facts.Returned = history.Returned(old, past) != nil || len(history.Unplaced(old, past)) > 0 && !isRenamedAgain || history.Belies(kind, old, past)
	if last != nil && last.Generation == old.Generation {
		f.facts.Proven = min(included, history.Recorded(kind, past))
	}
	for _, reuse := range history.Reused(f.facts.Kind(), f.facts.Target) {
		// Where only the old name is there, it is the old field.
		if has := history.Fields(old)[reuse.Migration.From]; has != nil && has(reuse.Path) && (reuse.To == nil || has(reuse.To)) {
			u.notes.Warn(problem.New(problem.NameReused, "the CRD has %s, and the %s at %s takes that for the old field, since nothing says that the CRD includes its Migration", reuse.Path, reuse.Action, reuse.Position).
				WithCure("if the name is in use again: kubectl annotate crd %s %s=%s", old.Name, marks.IncludesAnnotation, reuse.Migration.Name))
		}
	}
}

// placeSource finds the age of the objects of a CRD that stays as it is.
func (m *upgrade) placeSource(u *crdUpgrade) {
	f := m.forwards[u]
	included, contradiction := history.Included(m.request.Migrations.Kind(crd.GroupKind(f.facts.Old)), f.facts.Old, f.origin.Last)
	if contradiction != nil {
		u.notes.Fail(contradicts(contradiction))
	}
	f.facts.Included, f.origin.Included = included, included
}

func contradicts(c *history.Contradiction) *problem.Fault {
	return problem.New(problem.HistoryConflict, "%s", c.Cause).WithCure("%s", c.Cure)
}

// loadEarlierBackup reads that of the run before. An older CRD may have pruned what that has written, be it only on one API server.
func (m *upgrade) loadEarlierBackup(ctx context.Context, u *crdUpgrade) error {
	f := m.forwards[u]
	old, last := f.facts.Old, f.origin.Last
	if old == nil || last == nil || last.ID == "" && !f.facts.Returned {
		return nil
	}
	pruning := []*definition{old}
	earlier, err := m.run.BackupOf(ctx, last)
	if earlier != nil && earlier.Has(journal.KindCRD, old.Name) {
		record, err := earlier.Record(ctx, old.Name)
		if err != nil {
			return err
		}
		if u.earlier, err = earlier.Index(ctx, old.Name); err != nil {
			return err
		}
		if record.Old != nil {
			pruning = append(pruning, record.Old)
		}
	} else if f.facts.Returned && last.ID != "" {
		u.notes.Warn(problem.New(problem.Unchecked, "an older CRD is back, and the backup of run %s cannot supply what writes have pruned since: %v", last.ID, cmp.Or(err, errBackupGone)).
			WithCure("if it was written elsewhere, pass -n or --backup-dir"))
	}
	for _, c := range pruning {
		returned, err := plan.NewReturnedCRD(c)
		if err != nil {
			return err
		}
		f.pruning = append(f.pruning, returned)
	}
	return nil
}

var errBackupGone = errors.New("it is not there")

// finishedMark returns what a CRD says once it is the target. An idle run keeps the ID of the run before.
func (m *upgrade) finishedMark(u *crdUpgrade, idle bool) marks.Run {
	f, mark := m.forwards[u], m.run.Mark(marks.Finished)
	if idle {
		mark = *cmp.Or(f.origin.Last, &marks.Run{Format: marks.RunFormat, State: marks.Finished})
	}
	if u.stays() { // the run proves nothing about its objects
		last := cmp.Or(f.origin.Last, &marks.Run{Generation: u.crd.Live().Generation, Past: &marks.Past{}})
		mark.Generation, mark.StoredAs, mark.Past, mark.Migrations = last.Generation, last.StoredAs, last.Past, last.Migrations
		return mark
	}
	live, kind := u.crd.Live(), f.facts.Kind()
	mark.Generation, mark.StoredAs = live.Generation, crd.StorageVersion(live)
	mark.Past = new(history.After(history.PastOf(kind, f.origin.Last), kind, f.facts.Old, live))
	if m.request.Migrations != nil {
		mark.Migrations = m.request.Migrations.Digest()
	}
	return mark
}

// recordHistories notes the Migrations on the CRDs that had nothing to do. Else a later run would
// take them for new ones.
func (m *upgrade) recordHistories(ctx context.Context) error {
	return kube.EachCRD(only(m.upgrades, isUpgraded), func(u *crdUpgrade) error {
		f, live := m.forwards[u], u.crd.Live()
		if u.active || live == nil || f.origin.Last == nil && f.facts.Kind().LastName() == "" {
			return nil
		}
		mark, includes := m.finishedMark(u, true), f.facts.Target.Annotations[marks.IncludesAnnotation]
		isRecorded := u.crd.Mark() != nil && reflect.DeepEqual(history.PastOf(f.facts.Kind(), u.crd.Mark()).Migrations, mark.Past.Migrations)
		if isRecorded && (includes == "" || includes == live.Annotations[marks.IncludesAnnotation]) {
			return nil
		}
		err := u.crd.Annotate(ctx, mark, includes)
		if kube.Refused(err) {
			u.notes.Warn(problem.New(problem.Unchecked, "which Migrations it includes could not be noted on it: %v", err))
			return nil
		}
		return err
	})
}
