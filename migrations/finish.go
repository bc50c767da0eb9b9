package migrations

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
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
		var (
			done bool
			err  error
		)
		if done, culprits, err = j.round(ctx); done || err != nil || j.tally.hasProblems() {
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

// round is one try at that. If it is not done, it returns who wrote the old shape, by object.
func (j *job) round(ctx context.Context) (done bool, culprits map[string]*fault, err error) {
	late, spec := newLateWrites(), j.finalSpec()
	defer func() { late.watch.Stop() }()
	pass, err := j.pass(ctx, "verify", func(resourceVersion string) {
		if !j.has(spec) {
			j.watchFrom(ctx, resourceVersion, late)
		}
	})
	switch {
	case err != nil || j.tally.hasProblems() || pass.oldWrites.any() || pass.again.Load():
		return false, pass.oldWrites.faults, err
	case !j.has(spec) && !late.isOpen() || late.old.any():
		late.watch.Stop()
		return false, late.old.faults, nil
	}
	// From here on others can write the objects under the target, so that a difference
	// from the backup no longer means a change half made.
	if _, err := j.m.backup.Add(ctx, backup.Part{Kind: backup.KindVerified, CRD: j.name}); err != nil {
		return false, nil, err
	}
	generation := j.live.Generation
	sent, err := j.installTarget(ctx, spec)
	complete := late.watch == nil || j.live.Generation == generation
	if err == nil && !complete {
		complete, err = j.await(ctx, late.watch, sent)
	}
	switch late.watch.Stop(); {
	case err != nil:
		return false, nil, err
	case complete && !late.old.any():
		return true, nil, j.sweep(ctx, late.untidy)
	}
	j.loose = true
	if err := j.installBridge(ctx, j.version); err != nil {
		return false, nil, err
	}
	return false, late.old.faults, j.rescue(ctx, late.oldShaped)
}

// installTarget trims storedVersions, and returns when it sent the target.
func (j *job) installTarget(ctx context.Context, spec crdSpec) (time.Time, error) {
	j.m.progress("finish", j.name, 0, 0)
	if err := j.setStored(ctx, []string{j.version}); err != nil {
		return time.Time{}, err
	}
	sent := time.Now()
	return sent, j.update(ctx, spec, func(meta *metav1.ObjectMeta) {
		for key, value := range j.target.Labels {
			metav1.SetMetaDataLabel(meta, key, value)
		}
		for key, value := range j.target.Annotations {
			metav1.SetMetaDataAnnotation(meta, key, value)
		}
	})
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
