package migrate

import (
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/migrate/webhookconfig"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// oldConfiguration returns the one that goes with the CRD from before the run, or nil.
func (b *backward) oldConfiguration() *admissionv1.MutatingWebhookConfiguration {
	if record := b.facts.Record; record.Origin != nil && crd.IsExpanded(record.Old) {
		return record.Origin.Admission
	}
	return nil
}

// checkConfigurations refuses a rollback that could not take the webhook for old writes away.
func (r *rollback) checkConfigurations(ctx context.Context) error {
	return kube.Together(only(r.active(), isUpgraded), func(u *crdUpgrade) (err error) {
		b := r.backwards[u]
		if b.admission, err = webhookconfig.Load(ctx, r.run.Client, u.crd.Name, u.crd.Live()); err == nil && !b.admission.Is(b.oldConfiguration()) {
			err = b.admission.Try(ctx, nil)
		}
		if !kube.Refused(err) {
			return err
		}
		u.notes.Fail(problem.New(problem.AdmissionFailing, "%v", err).WithCure("run as a user who may get and delete it"))
		return nil
	})
}

// stopConverting comes before any object goes back. The webhook would turn old-shaped writes into ones that the old CRD prunes.
func (r *rollback) stopConverting(ctx context.Context) error {
	return kube.EachCRD(only(r.active(), isUpgraded), func(u *crdUpgrade) error {
		b := r.backwards[u]
		if b.admission.Is(nil) || b.admission.Is(b.oldConfiguration()) {
			return nil
		}
		if err := b.admission.Set(ctx, nil); err != nil {
			return err
		}
		return kube.Sleep(ctx, webhookconfig.Uptake+r.run.Settle.Time())
	})
}

// restoreConfigurations is for the CRDs that were expanded before the run. Without one, old writes fail, and lose nothing.
func (r *rollback) restoreConfigurations(ctx context.Context) error {
	isLeftToRelease := r.step.keepsStopped && r.request.Hook == PreHook
	if err := r.problems(); err != nil || isLeftToRelease {
		return err
	}
	return kube.EachCRD(only(r.active(), isUpgraded), func(u *crdUpgrade) error {
		b := r.backwards[u]
		if b.admission.Is(b.oldConfiguration()) {
			return nil
		}
		err := b.admission.Set(ctx, b.oldConfiguration())
		if kube.Refused(err) {
			u.notes.Warn(problem.New(problem.AdmissionFailing, "writes in an old shape fail, since this cannot be put back: %v", err).
				WithCure("run that release's crdshift migrate --accept-old-writes again"))
			return nil
		}
		if err != nil {
			return err
		}
		return kube.Sleep(ctx, webhookconfig.Uptake)
	})
}
