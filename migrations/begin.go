package migrations

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/bridge"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// begin writes down all that it is about to change, first in the backup and then on
// the CRDs, so that whoever comes after a kill can go on or go back.
func (m *migration) begin(ctx context.Context) error {
	if m.backup == nil {
		m.backup = backup.NewRun(m.store)
	}
	m.noteStops()
	m.exempts = m.exempts || m.BypassWebhooks
	for _, j := range m.active() {
		if err := j.saveRecord(ctx); err != nil {
			return err
		}
	}
	m.dirty = true
	err := together(m.active(), func(j *job) error {
		if j.live == nil {
			return j.create(ctx, false)
		}
		return j.setMark(ctx, m.newMark(marks.Running), false, nil)
	})
	if err == nil && m.BypassWebhooks {
		err = m.exempt(ctx, m.CRDs)
	}
	if err != nil || len(m.toStop) == 0 {
		return err
	}
	if err := together(m.toStop, func(w marks.Workload) error { return m.stop(ctx, w) }); err != nil {
		return err
	}
	// Its admission webhooks may have gone down with it.
	for _, j := range m.active() {
		if err := j.checkAdmission(ctx); err != nil {
			return err
		}
	}
	return m.retreatIfProblems(ctx)
}

func (j *job) saveRecord(ctx context.Context) error {
	record := &backup.Record{Old: j.old, Target: j.target, Since: j.since, Private: j.method == methodPrivate, Loose: j.loose, Versions: j.others}
	for _, path := range j.steps.written {
		record.Written = append(record.Written, path.String())
	}
	if j.index == nil {
		j.index = backup.NewIndex(j.m.backup, j.name)
	}
	if was := j.record; was != nil && was.Private == record.Private && was.Loose == record.Loose && was.Since == record.Since && slices.Equal(was.Versions, record.Versions) &&
		slices.Equal(was.Written, record.Written) && bridge.SameSpec(was.Target.Spec, j.target.Spec) {
		return nil
	}
	j.record = record
	_, err := j.m.backup.Add(ctx, backup.Part{Kind: backup.KindCRD, CRD: j.name, Record: record})
	return err
}

// create installs a CRD that is not there yet, and waits until it serves.
func (j *job) create(ctx context.Context, dryRun bool) error {
	c := *j.target
	c.Spec, c.Annotations = withCA(c.Spec, crdSpec{}), maps.Clone(c.Annotations)
	if !dryRun {
		j.mark, j.created = j.m.newMark(marks.Running), true
		c.Annotations[marks.RunAnnotation] = *encodeMark(j.mark)
	}
	body := map[string]any{"apiVersion": c.APIVersion, "kind": c.Kind, "metadata": c.ObjectMeta, "spec": c.Spec}
	reply := new(definition)
	err := j.client.Call(ctx, kube.Request{Method: http.MethodPatch, Path: j.path(), ContentType: kube.ApplyPatch, DryRun: dryRun}, body, reply)
	if err != nil || dryRun {
		return j.wrap(err)
	}
	j.live = reply
	return j.awaitServing(ctx)
}

func (j *job) awaitServing(ctx context.Context) error {
	version := readableVersion(j.live)
	for deadline := time.Now().Add(time.Minute); version != ""; {
		_, err := newEndpoint(j.client, j.live, version).now(ctx)
		if err == nil {
			break
		}
		if !kube.Refused(err) || time.Now().After(deadline) {
			return j.wrap(fmt.Errorf("it was created, and is not served: %w", err))
		}
		if err := kube.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return kube.Sleep(ctx, j.settle)
}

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
