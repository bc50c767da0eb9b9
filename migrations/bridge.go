package migrations

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// bridge installs the bridges. Where one shows more than the old CRD did, it first
// goes in without a change of the storage version, so that the objects can be checked
// again while the old CRD can still be put back.
func (m *migration) bridge(ctx context.Context) error {
	if m.resumed { // the killed run may have changed a CRD just now
		if err := kube.Sleep(ctx, teardown+m.Settle); err != nil {
			return err
		}
	}
	if err := together(m.active(), func(j *job) error { return j.recheckUnderBridge(ctx) }); err != nil {
		return err
	}
	if err := m.retreatIfProblems(ctx); err != nil {
		return err
	}
	return together(m.active(), func(j *job) error {
		if j.method == methodCreate && !j.created {
			return errors.Join(j.install(ctx, j.target.Spec, nil), j.awaitServing(ctx))
		}
		if !j.needsBridge() {
			return nil
		}
		return j.installBridge(ctx, j.version)
	})
}

func (j *job) installBridge(ctx context.Context, storage string) error {
	j.m.progress("bridge", j.name, 0, 0)
	spec := j.bridgeSpec(storage)
	if !hasWebhook(j.live.Spec) {
		spec = withCA(spec, j.old.Spec)
	}
	if err := j.saveRecord(ctx); err != nil {
		return err
	}
	err := j.install(ctx, spec, nil)
	j.bridged, j.unreadable = err == nil && j.acceptsBothShapes(), false
	return err
}

// webhookTime is how long a webhook that was only just named gets to inject its CA.
const webhookTime = 30 * time.Second

func (j *job) recheckUnderBridge(ctx context.Context) error {
	if !j.recheck || j.method == methodCreate {
		return nil
	}
	for deadline := time.Now().Add(webhookTime); ; {
		if err := j.installBridge(ctx, crd.StorageVersion(j.live)); err != nil {
			return err
		}
		j.tally = newTally()
		needs, err := j.survey(ctx, true)
		j.loose, j.unreadable = j.loose || needs.content, err != nil
		switch lost := lostVersion(err); {
		case lost != "" && !slices.Contains(j.lost, lost):
			j.lost = append(j.lost, lost)
			if err := j.decide(); err != nil {
				return err
			}
		case isConversionFailure(err) && j.serviceConversion() != nil && time.Now().Before(deadline):
		case isConversionFailure(err):
			j.tally.fail(j.conversionFault(err))
			return nil
		default:
			return err
		}
	}
}

// retreatIfProblems undoes what a new run has done so far, which is to no object yet.
func (m *migration) retreatIfProblems(ctx context.Context) error {
	if m.problems() == nil || m.resumed {
		return m.problems()
	}
	if err := m.unexempt(ctx); err != nil {
		return err
	}
	err := together(m.active(), func(j *job) error {
		if j.old == nil {
			return j.deleteIfEmpty(ctx)
		}
		return j.install(ctx, j.old.Spec, nil)
	})
	if err == nil {
		err = m.restart(ctx)
	}
	for _, j := range m.active() {
		if err == nil && j.old != nil {
			err = j.setMark(ctx, j.finished, true, j.old.ManagedFields)
		}
	}
	if err != nil {
		return err
	}
	run := m.backup
	m.dirty, m.backup = false, nil
	return errors.Join(errProblems, run.Discard(ctx))
}
