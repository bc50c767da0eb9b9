package migrations

import (
	"context"
	"slices"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/bridge"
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
