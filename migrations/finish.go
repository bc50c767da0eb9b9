package migrations

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// maxRounds bounds how often the objects are verified while others keep writing the old shape.
const maxRounds = 4

func (m *migration) finish(ctx context.Context) error {
	err := together(m.active(), func(j *job) error {
		if j.method == methodCreate {
			return nil
		}
		return j.finish(ctx)
	})
	if err != nil {
		return err
	}
	return m.problems()
}

// finish verifies until a pass finds nothing in the old shape, and a watch sees
// nothing in it from there until the target CRD is in force.
func (j *job) finish(ctx context.Context) error {
	var culprits map[string]*fault
	for range maxRounds {
		if j.loose && !j.bridged {
			if err := j.installBridge(ctx, j.version); err != nil {
				return err
			}
		}
		pass, err := j.pass(ctx, "verify")
		if err != nil || j.tally.hasProblems() {
			return err
		}
		if culprits = pass.oldWrites.faults; pass.oldWrites.seen || pass.again.Load() {
			continue
		}
		late, err := j.installTarget(ctx, pass.resourceVersion)
		if err != nil {
			return err
		}
		if late.complete && !late.old.seen {
			return j.sweep(ctx, late.untidy)
		}
		culprits, j.loose = late.old.faults, true
		if err := j.installBridge(ctx, j.version); err != nil {
			return err
		}
		if err := j.rescue(ctx, late.oldShaped); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(culprits)) {
		j.tally.fail(culprits[name], name)
	}
	if len(culprits) == 0 {
		j.tally.fail(&fault{code: "RunFailed", cause: "the objects did not come to rest, or the watch on them kept being cut", cure: "run again"})
	}
	return nil
}

// lateWrites is what a watch saw between the last pass and the target CRD.
type lateWrites struct {
	// complete is true if it saw everything.
	complete bool
	old      oldWrites
	// oldShaped holds the objects in the old shape, and untidy those that only have
	// something to drop.
	oldShaped, untidy map[backup.Key]*jsontree.Node
}

// installTarget trims storedVersions and installs the target. An old-shaped write
// just before that is invisible to any later read, so a watch stays open throughout.
func (j *job) installTarget(ctx context.Context, from string) (*lateWrites, error) {
	j.m.progress("finish", j.name, 0, 0)
	late := &lateWrites{oldShaped: map[backup.Key]*jsontree.Node{}, untidy: map[backup.Key]*jsontree.Node{}}
	spec, e := j.finalSpec(), j.endpoint()
	var watch *kube.Watch
	if !j.has(spec) {
		var err error
		if watch, err = j.client.Watch(ctx, e.path(), from, func(object *jsontree.Node) { j.observe(e.decode(object), late) }); err != nil {
			return late, context.Cause(ctx)
		}
		defer watch.Stop()
	}
	if err := j.setStored(ctx, []string{j.version}); err != nil {
		return nil, err
	}
	sent := time.Now()
	err := j.update(ctx, spec, func(meta *metav1.ObjectMeta) {
		for key, value := range j.target.Labels {
			metav1.SetMetaDataLabel(meta, key, value)
		}
		for key, value := range j.target.Annotations {
			metav1.SetMetaDataAnnotation(meta, key, value)
		}
	}, false)
	if late.complete = watch == nil; err == nil && watch != nil {
		late.complete, err = j.await(ctx, watch, sent)
	}
	return late, err
}

// observe sorts one write that the watch saw.
func (j *job) observe(object *jsontree.Node, late *lateWrites) {
	if j.isSettled(object) {
		return
	}
	c, err := j.convert(object)
	switch key := backup.KeyOf(object); {
	case err != nil || j.reshapes(c):
		late.old.add(j, object, c, true)
		late.oldShaped[key] = object
	case c.changed() || j.hasStaleOwners(object):
		late.untidy[key] = jsontree.NewObject(jsontree.Member{Key: "metadata", Value: identityOf(object)})
	}
}

func identityOf(object *jsontree.Node) *jsontree.Node {
	identity := jsontree.NewObject()
	for _, key := range []string{"namespace", "name", "uid"} {
		identity.Set(key, jsontree.NewString(object.Get("metadata", key).Text()))
	}
	return identity
}

// rescue backs up late writes in the old shape. If an object was written again while
// the target stood, that may have pruned such a write, and the backup alone has it.
func (j *job) rescue(ctx context.Context, objects map[backup.Key]*jsontree.Node) error {
	var entries []backup.Entry
	for _, seen := range objects {
		current, err := j.endpoint().get(ctx, seen)
		if err != nil {
			return err
		}
		if current == nil || sameRevision(current, seen) {
			continue
		}
		meant, err := j.convert(seen)
		if now, nowErr := j.convert(current); err == nil && nowErr == nil && !j.reshapes(now) {
			if _, pending := progress(seen, meant.after, current); !pending {
				continue
			}
		} else if nowErr != nil || j.reshapes(now) {
			continue // the next pass sees it
		}
		entries = append(entries, backup.Entry{Before: seen, Later: true})
		f := j.oldWriterFault(seen, meant, nil)
		f.cause += ", and a write under the new CRD has pruned what it wrote last; the backup has that"
		j.tally.fail(f, nameOf(seen))
	}
	return j.index.Add(ctx, entries)
}

// sweep writes once more the objects that got a removed field back at the last
// moment. The target hides that field, and any write now takes it out of etcd.
func (j *job) sweep(ctx context.Context, objects map[backup.Key]*jsontree.Node) error {
	e, result := j.endpoint(), &passResult{}
	j.bridged = true // what is left to change is valid under the target
	for _, known := range objects {
		object, err := e.get(ctx, known)
		if err != nil {
			return err
		}
		if object == nil {
			continue
		}
		tasks, err := j.prepare(ctx, kube.Page{Items: []*jsontree.Node{object}}, result)
		if err != nil {
			return err
		}
		for _, t := range tasks {
			t.touch = true
			if err := j.carryOut(ctx, t, result); err != nil {
				return err
			}
		}
	}
	return nil
}

// end does what is left once every CRD is the target, and marks the run finished.
func (m *migration) end(ctx context.Context) error {
	if err := m.fixOwnerReferences(ctx); err != nil {
		return err
	}
	if err := errors.Join(m.problems(), m.unexempt(ctx)); err != nil {
		return err
	}
	// A run that only looked must not take the place of the last one that changed something.
	idle := len(m.stopped) == 0 && !slices.ContainsFunc(m.jobs, (*job).changedAnything)
	if !idle {
		if _, err := m.backup.Add(ctx, backup.Part{Kind: backup.KindEnd}); err != nil {
			return err
		}
	}
	err := together(m.active(), func(j *job) error {
		// In a pre-upgrade hook, the webhook may rightly not be there yet.
		if err := j.tryConversion(ctx); err != nil {
			j.tally.warn(&fault{code: "ConversionFailing", cause: "only " + j.version + " can be read until the conversion webhook answers: " + err.Error()})
		}
		return j.markFinished(ctx, idle)
	})
	if err != nil {
		return err
	}
	if idle {
		err, m.backup, m.idle = m.backup.Discard(ctx), nil, true
	} else {
		err = backup.Prune(ctx, m.store)
	}
	if err != nil {
		m.tally.warn(&fault{code: "BackupLeft", cause: fmt.Sprintf("backups that are no longer needed could not be deleted: %v", err)})
	}
	return nil
}

func (j *job) changedAnything() bool {
	return j.record != nil && (j.old == nil || j.altered.Load() || len(j.lost) > 0 || !sameButCA(j.old.Spec, j.target.Spec) ||
		!slices.Equal(j.old.Status.StoredVersions, []string{j.version}))
}

func (j *job) markFinished(ctx context.Context, idle bool) error {
	mark := j.m.newMark(marks.Finished)
	var earlier []metav1.ManagedFieldsEntry
	if j.old != nil {
		earlier = j.old.ManagedFields
	}
	if idle {
		mark = &marks.Run{Format: marks.RunFormat, State: marks.Finished}
		if before, _ := marks.ReadRun(j.old.Annotations); before != nil { // load has read it once
			mark = before
		}
	}
	if mark.Generation, mark.StoredAs = j.live.Generation, j.version; j.m.set != nil {
		mark.Migrations = j.m.set.Digest()
	}
	return j.setMark(ctx, mark, true, earlier)
}
