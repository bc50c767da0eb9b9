package migrate

import (
	"context"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// findOperators looks up those to stop. It keeps none if one serves a conversion webhook that the rollback needs.
func (r *rollback) findOperators(ctx context.Context) error {
	if r.step.isOwn {
		return nil // the upgrade has stopped them
	}
	notes := &r.notes
	if r.step.keepsStopped { // the flags are those of an upgrade, which reports on them
		notes = new(problem.List)
	}
	if err := r.findToStop(ctx, notes); err != nil {
		return err
	}
	// Until an upgrade has finished, the operator is still the old one, unless the run has waited for its release.
	reshaped := only(r.active(), func(u *crdUpgrade) bool { return r.backwards[u].mayHaveNewOperator() && r.restoresFields(u) })
	if err := r.stopOrRefuseOperators(ctx, reshaped, r.run.Stopped.RunsAsStopped); err != nil {
		return err
	}
	for _, u := range only(r.active(), func(u *crdUpgrade) bool { return u.strategy.Method == method.InPlace }) {
		server, err := operator.Behind(ctx, r.run.Client, r.toStop, u.strategy.Conversion)
		if err != nil && !kube.Refused(err) {
			return err
		}
		if server != nil {
			r.notes.Warn(problem.New(problem.NotStopped, "%s serves the conversion webhook of %s, which the rollback needs", operator.Describe(server.Workload), u.crd.Name))
			r.toStop = nil
			return nil
		}
	}
	return nil
}

func (b *backward) mayHaveNewOperator() bool {
	origin := b.facts.Record.Origin
	return b.finished || origin != nil && origin.Deferred
}

// restoresFields reports whether the rollback changes the shape of some object, which a client at the new version would see.
func (r *rollback) restoresFields(u *crdUpgrade) bool {
	return isUpgraded(u) && u.strategy.Target != nil && u.predictions.reshapes
}

// noteToStop adds those to the stopped operators, before they are stopped.
func (r *rollback) noteToStop() {
	for _, w := range workloadsOf(r.toStop) {
		w.ByRollback = r.run.Backup().Has(journal.KindEnd, "")
		r.run.Stopped.Add([]marks.Workload{w}, nil)
	}
}

// newOperators returns the stopped ones that have been upgraded since the run.
func (r *rollback) newOperators(ctx context.Context) (newer []marks.Workload, _ error) {
	live, err := r.run.Stopped.Live(ctx)
	for _, o := range live {
		if !r.run.Stopped.RunsAsStopped(o) {
			newer = append(newer, r.run.Stopped.Sized(o))
		}
	}
	return newer, err
}

// startOldOperators starts the stopped ones, except those that do not know the old shape.
func (r *rollback) startOldOperators(ctx context.Context) error {
	if r.step.keepsStopped {
		return nil
	}
	newer, err := r.newOperators(ctx)
	if err != nil {
		return err
	}
	for _, w := range newer {
		r.notes.Warn(problem.New(problem.NotStarted, "%s is not known to have the release from before the run, so it is not started over the old shape", operator.Describe(w)).
			WithCure("put its earlier image back, and then: %s", w.StartCommand()))
	}
	return r.run.Stopped.RestartExcept(ctx, newer)
}

// warnOfNewerWebhook is for a webhook that cannot tell from its path that the old CRD is back.
func (r *rollback) warnOfNewerWebhook(u *crdUpgrade) {
	b := r.backwards[u]
	if b.inverse == nil || b.inverse.Kind == nil {
		return
	}
	record := b.facts.Record
	if history.WebhookAge(b.inverse.Kind.Including(b.inverse.OldAge), record.Old) > 0 && history.SharesWebhook(record.Old, record.Target) {
		u.notes.Warn(problem.New(problem.WebhookAge, "the conversion webhook converts to the new shape, which the old CRD prunes").
			WithCure("roll the webhook back too, before any client writes at another version than %s", u.strategy.Version))
	}
}
