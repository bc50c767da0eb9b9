package migrations

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/objpath"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/bridge"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// undo is a rollback's work on one CRD.
type undo struct {
	*installer
	r      *rollback
	record *backup.Record
	index  *backup.Index
	tally  *tally
	// emitting and owning are the numbers of the parts with emitted and with owned objects.
	emitting, owning []int
	// versions are those that the entries were stored in.
	versions []string
	// private is true if objects go back to another storage version, which is done
	// under a private bridge, as the webhook may be long gone.
	private bool
	// old and target are the schemas before and after the run.
	old    *crd.Schemas
	target *crd.Schema
}

// take takes in a part of the backup.
func (u *undo) take(part *backup.Part) {
	if part.Record != nil {
		u.record = part.Record
	}
	if len(part.Owned) > 0 {
		u.owning = append(u.owning, part.Number)
	}
	u.index.Note(part)
	for _, entry := range part.Objects {
		if version := u.storedAs(&entry); !entry.Later && !slices.Contains(u.versions, version) {
			u.versions = append(u.versions, version)
		}
		for _, e := range entry.Emits {
			if u.r.emitted[e.Path] = true; !slices.Contains(u.emitting, part.Number) {
				u.emitting = append(u.emitting, part.Number)
			}
		}
	}
}

// storedAs returns the version in which an entry's object has to be stored again.
func (u *undo) storedAs(e *backup.Entry) string {
	if u.record.Private && e.Stored == nil {
		return versionOf(e.Before)
	}
	return crd.StorageVersion(u.record.Old)
}

func (u *undo) eachPart(ctx context.Context, numbers []int, visit func(*backup.Part) error) error {
	for _, n := range numbers {
		part, err := u.r.backup.Read(ctx, n)
		if err == nil {
			err = visit(part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// check finds the objects that a rollback would lose data of. It writes only to the backup.
func (u *undo) check(ctx context.Context) (err error) {
	old, target := u.record.Old, u.record.Target
	switch {
	case u.live == nil && old != nil:
		return fmt.Errorf("CRD %s has been deleted since the run", u.name)
	case u.live == nil:
		return nil
	case old != nil && old.UID != u.live.UID:
		return fmt.Errorf("CRD %s has been deleted and created again since the run", u.name)
	case u.r.finished && !u.r.resumed && !sameSchemas(u.live, target) && (old == nil || !sameSchemas(u.live, old)):
		return fmt.Errorf("CRD %s has been changed since the run, and going back would undo that too", u.name)
	}
	if u.target, err = crd.NewSchema(target, crd.StorageVersion(target)); err != nil {
		return err
	}
	if old != nil {
		if u.old, err = crd.NewSchemas([]*definition{old}); err != nil {
			return err
		}
		stored := crd.StorageVersion(old)
		u.private = isPrivate(u.live) || crd.StorageVersion(u.live) != stored || slices.ContainsFunc(u.versions, func(v string) bool { return v != stored }) ||
			slices.ContainsFunc(u.live.Status.StoredVersions, func(v string) bool { return !slices.Contains(old.Status.StoredVersions, v) }) ||
			u.index.Len() > 0 && stored != crd.StorageVersion(target)
		// If the old CRD is back already, it hides what the run wrote. The bridge shows it.
		if !sameSchemas(old, target) && sameSchemas(u.live, old) {
			return nil
		}
	}
	version := crd.StorageVersion(target)
	if !serves(u.live, version) {
		version = readableVersion(u.live)
	}
	e := newEndpoint(u.client, u.live, version)
	err = e.list(ctx, func(page kube.Page) error { return u.checkPage(ctx, e, page) })
	if u.private && (isConversionFailure(err) || lostVersion(err) != "") || !u.r.finished && u.index.Len() == 0 && kube.Refused(err) {
		u.unreadable = true // each object is judged again before it is written
		return nil
	}
	return u.wrap(err)
}

func sameSchemas(a, b *definition) bool {
	return crd.StorageVersion(a) == crd.StorageVersion(b) && len(a.Spec.Versions) == len(b.Spec.Versions) &&
		!slices.ContainsFunc(crd.VersionNames(a), func(name string) bool {
			return crd.Version(b, name) == nil || !bridge.SameSchema(crd.Version(a, name), crd.Version(b, name))
		})
}

func (u *undo) checkPage(ctx context.Context, e endpoint, page kube.Page) error {
	var entries []backup.Entry
	for _, object := range page.Items {
		if u.r.emitted[e.pathOf(object)] && unedited(object, nil) {
			continue
		}
		entry, err := u.index.Original(ctx, object)
		if err != nil {
			return err
		}
		// An unfinished run has not reached this object, but the webhook may have stored it anew.
		if entry == nil && u.private && !u.r.finished && hasWebhook(u.live.Spec) && serves(u.live, crd.StorageVersion(u.record.Old)) {
			stored, err := newEndpoint(u.client, u.live, crd.StorageVersion(u.record.Old)).get(ctx, object)
			if err != nil {
				return err
			}
			if stored != nil {
				entries = append(entries, backup.Entry{Before: object, Stored: stored})
			}
			continue
		}
		if _, err := u.plan(ctx, object, entry, e); faultsIn(err) != nil {
			u.tally.fail(faultsIn(err)[0], nameOf(object))
		} else if err != nil {
			return err
		}
	}
	return u.index.Add(ctx, entries)
}

// restore writes the objects back, under a bridge.
func (u *undo) restore(ctx context.Context) error {
	old := u.record.Old
	if old == nil || u.live == nil || u.index.Len() == 0 && !u.private {
		return nil
	}
	b := bridge.Bridge{From: u.live, To: old, NoDefaults: true, Versions: slices.Concat(crd.VersionNames(old), u.record.Versions, u.versions)}
	for _, text := range u.record.Written {
		if path, err := objpath.Parse(text); err == nil {
			b.Written = append(b.Written, path)
		}
	}
	last := crd.StorageVersion(old)
	for _, storage := range append(slices.DeleteFunc(slices.Clone(u.versions), func(v string) bool { return v == last }), last) {
		spec := b.Private(storage)
		if !u.private {
			spec = b.Served(storage, setCA(u.live.Spec, nil).Conversion, true)
		}
		if u.r.resumed && u.has(spec) { // the killed rollback may have installed it just now
			if err := kube.Sleep(ctx, teardown+u.settle); err != nil {
				return err
			}
		}
		if err := u.install(ctx, spec, nil); err != nil {
			return err
		}
		u.unreadable = false
		if err := u.pass(ctx, newEndpoint(u.client, u.live, storage)); err != nil {
			return u.wrap(err)
		}
	}
	return nil
}

// pass restores the objects that belong in the version that e stores.
func (u *undo) pass(ctx context.Context, e endpoint) error {
	done := 0
	return e.list(ctx, func(page kube.Page) error {
		if err := u.unchanged(ctx); err != nil {
			return err
		}
		workers, working := errgroup.WithContext(ctx)
		workers.SetLimit(u.r.Concurrency)
		for _, object := range page.Items {
			entry, err := u.index.Original(ctx, object)
			if err != nil {
				return errors.Join(err, workers.Wait())
			}
			belongs := versionOf(object)
			if entry != nil {
				belongs = u.storedAs(entry)
			} else if !slices.Contains(u.versions, belongs) {
				belongs = crd.StorageVersion(u.record.Old)
			}
			if belongs == e.storage && !isLeavingEmitted(object) {
				workers.Go(func() error { return u.restoreObject(working, e, object, entry) })
			}
		}
		err := workers.Wait()
		done += len(page.Items)
		u.r.progress("rollback", u.name, done, max(done, u.index.Len()))
		return err
	})
}

func (u *undo) restoreObject(ctx context.Context, e endpoint, object *jsontree.Node, entry *backup.Entry) error {
	result := unchanged
	stored, err := e.storeLatest(ctx, object, func(current *jsontree.Node) (*write, error) {
		w, err := u.plan(ctx, current, entry, e)
		if w != nil && (w.touch || !jsontree.Equal(w.current, w.want)) {
			result = changed
		}
		return w, err
	})
	if all := faultsIn(err); all != nil {
		u.tally.fail(all[0], nameOf(object))
		u.tally.count(0, failed)
		return nil
	}
	if stored != nil {
		u.tally.count(0, result)
	}
	return err
}

func (u *undo) restoreCRD(ctx context.Context) error {
	old := u.record.Old
	if u.live == nil {
		return nil
	}
	if old == nil {
		return u.deleteIfEmpty(ctx)
	}
	if u.private {
		if err := u.setStored(ctx, old.Status.StoredVersions); err != nil {
			return err
		}
	}
	spec := old.Spec
	if hasWebhook(u.live.Spec) && caBundle(u.live.Spec) != nil && caBundle(u.record.Target.Spec) == nil {
		spec = setCA(spec, nil) // the injected one may have been renewed since
	}
	u.r.progress("finish", u.name, 0, 0)
	return u.install(ctx, spec, func(meta *metav1.ObjectMeta) {
		meta.Labels = restoreKeys(meta.Labels, old.Labels, u.record.Target.Labels)
		meta.Annotations = restoreKeys(meta.Annotations, old.Annotations, u.record.Target.Annotations)
	})
}

// restoreKeys gives the keys that the run set the values that they had.
func restoreKeys(current, old, set map[string]string) map[string]string {
	for key, value := range set {
		if was, had := old[key]; current[key] == value && had {
			current[key] = was
		} else if current[key] == value {
			delete(current, key)
		}
	}
	return current
}

func (u *undo) describe() CRDReport {
	report := CRDReport{
		Name: u.name, Method: methodInPlace, From: []string{crd.StorageVersion(u.record.Target)}, Phases: []string{},
		Objects: u.tally.counts, Dropped: []PathCount{}, Hidden: []PathCount{},
	}
	if u.private {
		report.Method = methodPrivate
	}
	if u.record.Old == nil {
		report.Method = methodCreate
	} else {
		report.To = crd.StorageVersion(u.record.Old)
	}
	return report
}
