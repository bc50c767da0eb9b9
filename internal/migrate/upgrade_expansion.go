package migrate

import (
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/migrate/webhookconfig"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/webhook/expansion"
)

// admissionChange is what a run does to the configuration that sends old-shaped writes to the webhook.
type admissionChange struct {
	*webhookconfig.Configuration
	// found is the one from before the run, and wanted the one to end with. Either may be nil.
	found, wanted *admissionv1.MutatingWebhookConfiguration
	// changes is false if wanted was there to begin with.
	changes bool
}

// expand gives each target its stubs, if old writes are to be accepted, and finds the configuration to end with.
func (m *upgrade) expand(ctx context.Context) error {
	err := kube.EachCRD(only(m.upgrades, isUpgraded), func(u *crdUpgrade) (err error) {
		m.forwards[u].admission.Configuration, err = webhookconfig.Load(ctx, m.run.Client, u.crd.Name, u.crd.Live())
		return err
	})
	if err != nil {
		return err
	}
	expandsAny := false
	for _, u := range only(m.upgrades, isUpgraded) {
		f := m.forwards[u]
		o := &f.admission
		if o.found = o.Live(); f.recorded != nil && f.recorded.Origin != nil {
			o.found = f.recorded.Origin.Admission
		}
		switch {
		case m.request.AcceptOldWrites:
			m.expandTarget(u)
		case crd.IsExpanded(f.facts.Target): // whoever has expanded it sees to the configuration too
			o.wanted = o.Live()
		}
		expandsAny = expandsAny || o.wanted != nil
		if m.request.Hook == PreHook && o.wanted != nil { // Helm would not adopt one that the hook has made
			o.wanted = o.Live()
		}
		o.changes, f.origin.Admission = !o.Is(o.wanted) || !o.Is(o.found), o.found
	}
	if m.request.AcceptOldWrites && !expandsAny && m.problems() == nil {
		m.notes.Warn(problem.New(problem.NotExpanded, "no Migration within a version leaves an old shape to accept").
			WithCure("manifests at an older version need that to stay served, with the conversion webhook"))
	}
	return m.problems()
}

func (m *upgrade) expandTarget(u *crdUpgrade) {
	f := m.forwards[u]
	e, err := expansion.Expand(f.facts.Kind(), f.facts.Old, f.facts.Target)
	if err != nil {
		u.notes.Fail(problem.New(problem.NotExpanded, "%v", err).WithCure("or leave out --accept-old-writes, and convert the manifests first"))
		return
	}
	for _, note := range e.Notes {
		u.notes.Warn(problem.New(problem.NotExpanded, "%s", note))
	}
	f.facts.Target, f.admission.wanted = e.CRD, e.Configuration(m.request.Webhook)
}

// tryConfigurations reports those that the API server would not take, or would not let go.
func (m *upgrade) tryConfigurations(ctx context.Context) error {
	return kube.EachCRD(only(m.active(), isUpgraded), func(u *crdUpgrade) error {
		o := m.forwards[u].admission
		err := o.Try(ctx, o.wanted)
		if !kube.Refused(err) {
			return err
		}
		u.notes.Fail(problem.New(problem.AdmissionFailing, "%v", err).WithCure("run as a user who may do that: crdshift manifests job prints the roles"))
		return nil
	})
}

// admitOldWrites leaves each CRD's configuration as it is to be. In a pre-upgrade hook, the webhook may rightly not be there yet.
func (m *upgrade) admitOldWrites(ctx context.Context) error {
	if err := m.problems(); err != nil {
		return err
	}
	return kube.EachCRD(only(m.upgrades, isUpgraded), func(u *crdUpgrade) error {
		o := m.forwards[u].admission
		if u.crd.Live() == nil {
			return nil
		}
		if err := o.Set(ctx, o.wanted); err != nil || !m.request.AcceptOldWrites || o.wanted == nil {
			return err
		}
		answer, err := o.Await(ctx, u.crd.Live(), u.predictions.first)
		if u.compareParams(m.forwards[u].facts.Kind(), answer); err != nil {
			u.notes.Warn(problem.New(problem.AdmissionFailing, "writes in an old shape fail until the webhook answers: %v", err).
				WithCure("run crdshift serve there, with these Migrations; crdshift doctor says what is wrong with it"))
		}
		return context.Cause(ctx)
	})
}
