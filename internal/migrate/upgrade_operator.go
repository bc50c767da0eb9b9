package migrate

import (
	"context"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// findOperators looks up those to stop. It comes before the strategies, which depend on them.
func (m *upgrade) findOperators(ctx context.Context, notes *problem.List) error {
	if m.defers() {
		return nil // the release's webhook keeps the old shape for the old operator
	}
	if err := m.findToStop(ctx, notes); err != nil {
		return err
	}
	for _, f := range m.forwards {
		if f.facts.Old == nil || !f.facts.CanReplaceWebhook() {
			continue
		}
		server, err := operator.Behind(ctx, m.run.Client, m.toStop, f.facts.Old.Spec.Conversion)
		if err != nil && !kube.Refused(err) {
			return err
		}
		f.facts.WebhookStops = server != nil
	}
	return nil
}

// changesShape reports whether steps do more to some object than drop fields, with no webhook to keep the old shape.
func (u *crdUpgrade) changesShape() bool {
	return isUpgraded(u) && u.predictions.reshapes && len(u.strategy.Steps.Written) > 0
}

// checkOperators refuses to change the objects under the old operator. Where the release's CRD was applied
// first, its operator came with that.
func (m *upgrade) checkOperators(ctx context.Context) error {
	reshaped := only(m.active(), func(u *crdUpgrade) bool {
		cameFirst := u.strategy.TargetApplied && u.strategy.Steps.HidesData
		return u.changesShape() && !cameFirst
	})
	return m.stopOrRefuseOperators(ctx, reshaped, func(operator.Operator) bool { return false })
}

// oldOperators returns the stopped ones that have not been upgraded, if the objects have changed their shape.
func (m *upgrade) oldOperators(ctx context.Context) (old []marks.Workload, _ error) {
	if len(only(m.active(), (*crdUpgrade).changesShape)) == 0 && m.resumed == nil {
		return nil, nil
	}
	live, err := m.run.Stopped.Live(ctx)
	for _, o := range live {
		if m.run.Stopped.RunsAsStopped(o) {
			old = append(old, m.run.Stopped.Sized(o))
		}
	}
	return old, err
}
