package migrate

import (
	"context"

	"github.com/crdshift/crdshift/internal/history"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// findOperators notes those to stop, and returns them. It finds none if one serves a webhook that the rollback needs.
func (r *rollback) findOperators(ctx context.Context) (workloads []marks.Workload, _ error) {
	var notes problem.List
	found, err := operator.Find(ctx, r.run.Client, r.step.stop, &notes)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	for _, u := range only(r.active(), func(u *crdUpgrade) bool { return u.strategy.Method == method.InPlace }) {
		server, err := operator.Behind(ctx, r.run.Client, found, u.strategy.Conversion)
		if err != nil && !kube.Refused(err) {
			return nil, err
		}
		if server != nil {
			r.notes.Warn(problem.New(problem.NotStopped, "%s serves the conversion webhook of %s, which the rollback needs", operator.Describe(server.Workload), u.crd.Name))
			return nil, nil
		}
	}
	for _, o := range found {
		workloads = append(workloads, o.Workload)
	}
	r.run.Stopped.Add(workloads, nil)
	return workloads, nil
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
