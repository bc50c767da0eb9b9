package migrate

import (
	"context"
	"errors"
	"slices"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/move"
	"github.com/crdshift/crdshift/internal/migrate/run"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// upgrade is one call of Plan or Migrate.
type upgrade struct {
	pipeline
	schemas *crd.Schemas // of the targets
	// forwards holds the direction of each CRD.
	forwards map[*crdUpgrade]*forward
	// resumed is what the backup tells of the run so far, or nil if this is a new one.
	resumed *resumption
	// staleOwners counts, by CRD, the objects whose owner references the check has found to mend.
	staleOwners map[string]int
	// moving are the moves that have anything to do.
	moving []*move.Move
}

func newUpgrade(r *run.Run, request Request, schemas *crd.Schemas) (*upgrade, error) {
	cluster, err := hazard.NewCluster(r.Client.Config, r.Namespace)
	if err != nil {
		return nil, err
	}
	schemas.ValidateAs(r.Release)
	for _, c := range request.CRDs {
		r.CRD(c.Name)
	}
	m := &upgrade{pipeline: newPipeline(r, request, PhaseRewrite), schemas: schemas, forwards: map[*crdUpgrade]*forward{}, staleOwners: map[string]int{}}
	m.cluster = cluster
	return m, nil
}

// lock also takes a lock that a killed run has left on a CRD with nothing to do, which clears it.
func (m *upgrade) lock(ctx context.Context) error {
	needsLock := func(u *crdUpgrade) bool {
		return u.active || u.crd.Live() != nil && u.crd.Live().Annotations[marks.LockAnnotation] != ""
	}
	if err := m.run.Lock(ctx, crdsOf(only(m.upgrades, needsLock))); !kube.IsDenial(err) {
		return err
	}
	// A policy may refuse any write to a CRD that still has an earlier release's annotations.
	for _, u := range slices.SortedFunc(slices.Values(only(m.upgrades, needsLock)), byName) {
		err := m.run.Lock(ctx, []*install.CRD{u.crd})
		if kube.IsDenial(err) {
			err = errors.Join(u.crd.Label(ctx, u.labelBridge), m.run.Lock(ctx, []*install.CRD{u.crd}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// begin writes down all that it is about to change, first in the backup and then on the CRDs.
func (m *upgrade) begin(ctx context.Context) error {
	m.run.Stopped.Add(workloadsOf(m.toStop), m.stoppedEarlier())
	if m.isExempt {
		m.run.Exemption.Expect(m.run.Backup().ID)
	}
	err := kube.EachCRD(m.active(), func(u *crdUpgrade) error {
		return errors.Join(u.direction.record(ctx, u.strategy, u.run.Since), u.recordReplacement(ctx))
	})
	if err != nil {
		return err
	}
	if err := m.createAndMark(ctx); err != nil {
		return err
	}
	m.announce(ctx, "MigrationStarted")
	if err := m.noteForPostHook(ctx, m.oldOperators); err != nil {
		return err
	}
	return m.stopOperators(ctx, m.targets())
}

// targets returns the run's CRDs as they are to be, the sources of moves among them.
func (m *upgrade) targets() (all []*definition) {
	for _, u := range m.upgrades {
		all = append(all, m.forwards[u].facts.Target)
	}
	return all
}

// stoppedEarlier returns the operators that finished runs have left stopped.
func (m *upgrade) stoppedEarlier() (workloads []marks.Workload) {
	for _, u := range m.upgrades {
		if last := m.forwards[u].facts.LastRun; last != nil {
			workloads = append(workloads, last.Stopped...)
		}
	}
	return workloads
}

func (m *upgrade) createAndMark(ctx context.Context) error {
	// Creating a CRD takes its lock. That comes first, so that a run which gives way has marked nothing.
	missing := only(m.active(), func(u *crdUpgrade) bool { return u.crd.Live() == nil })
	slices.SortFunc(missing, byName)
	create := func(u *crdUpgrade) error { return m.run.Create(ctx, u.strategy.Target) }
	if len(missing) > 0 { // the first decides between two runs of one release
		if err := create(missing[0]); err != nil {
			return m.giveWay(ctx, err)
		}
		missing = missing[1:]
	}
	m.underWay = true
	if err := kube.EachCRD(missing, create); err != nil {
		return err
	}
	return kube.EachCRD(m.active(), func(u *crdUpgrade) error {
		if u.crd.State() == install.Target {
			return u.crd.AwaitServing(ctx)
		}
		if err := u.crd.SetMark(ctx, m.run.Mark(marks.Running)); err != nil || m.resumed == nil {
			return err
		}
		if u.strategy.Method == method.Create { // the killed run has created it
			return errors.Join(u.crd.Install(ctx, install.Target, u.strategy.Target.Spec, u.direction.label), u.crd.AwaitServing(ctx))
		}
		return u.crd.AwaitEarlierChange(ctx)
	})
}

// giveWay leaves no backup behind if another run has created a CRD first.
func (m *upgrade) giveWay(ctx context.Context, err error) error {
	if isHeld(err) && !m.underWay {
		return errors.Join(err, m.run.DiscardBackup(ctx))
	}
	m.underWay = true // the reply may have been lost
	return err
}

// retreatIfProblems undoes what a new run has done so far, which is to no object yet.
func (m *upgrade) retreatIfProblems(ctx context.Context) error {
	if m.problems() == nil || m.resumed != nil || !m.canRetreat() {
		return m.problems()
	}
	if err := inOrder(ctx, m.putBack, m.run.Stopped.Restart, m.putBackMarks); err != nil {
		return err
	}
	m.underWay = false
	return errors.Join(errProblems, m.run.DiscardBackup(ctx))
}

// rollBack undoes a run that has ended with cause. It returns nil if there is nothing of
// this run's to undo.
func (m *upgrade) rollBack(ctx context.Context, cause error) *Report {
	if !m.underWay || isHeld(cause) || m.run.Backup().IsEmpty() {
		return nil
	}
	b := newRollback(m.run, m.request, step{isOwn: true})
	b.namedEarlier = map[string][]string{}
	for _, u := range m.upgrades {
		b.namedEarlier[u.crd.Name] = u.named()
	}
	if lost := m.run.LostLock(); lost != nil {
		return b.report(lost)
	}
	report := b.report(b.exit(ctx, whileLocked(ctx, m.run, b.undoOwn)))
	b.announceEnd(ctx, "Rollback", report)
	return report
}
