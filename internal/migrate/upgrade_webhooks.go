package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/host"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// checkWebhooks sees to it, as far as that can be done before a CRD calls them, that the
// conversion webhooks of the run will answer.
func (m *upgrade) checkWebhooks(ctx context.Context) error {
	if m.defers() {
		return nil // the release brings them
	}
	for _, u := range only(m.active(), func(u *crdUpgrade) bool { return u.strategy.NeedsWebhook }) {
		server, err := operator.Behind(ctx, m.run.Client, m.toStop, u.strategy.Conversion)
		switch {
		case err != nil:
			return err
		case server != nil:
			m.notes.Fail(problem.New(problem.StopRefused, "%s serves the conversion webhook of %s, which the run needs", operator.Describe(server.Workload), u.crd.Name).
				WithCure("leave out --stop, or give the Migration and pass --host-webhook or --without-webhook"))
		case u.strategy.Hosts():
			m.checkHosted(ctx, u)
		case u.strategy.NewWebhook() != nil && u.mayHaveObjects() && m.request.Hook != PostHook: // that has seen it answer
			failure, unchecked := m.cluster.TryConversionWebhook(ctx, u.strategy.NewWebhook())
			u.noteWebhook(failure, unchecked)
		}
	}
	for _, u := range m.active() {
		if err := m.checkWebhookAge(ctx, u); err != nil {
			return err
		}
	}
	return errors.Join(m.checkWebhookParams(ctx), m.prepareHost())
}

// checkWebhookParams refuses a webhook that is to stay, and has other values for a Migration's parameters than the run has.
func (m *upgrade) checkWebhookParams(ctx context.Context) error {
	return kube.EachCRD(only(m.active(), isUpgraded), func(u *crdUpgrade) error {
		facts, live := m.forwards[u].facts, u.crd.Live()
		if live == nil || facts.Kind().Params() == "" || u.predictions.first == nil || !history.SharesWebhook(live, facts.Target) {
			return nil
		}
		other := slices.IndexFunc(live.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served && !v.Storage })
		if other < 0 {
			return nil
		}
		params, err := u.crd.Endpoint(live.Spec.Versions[other].Name).AskWebhook(ctx, u.predictions.first, engine.ParamsAnnotation)
		if kube.Refused(err) {
			return nil // the comparison of each object remains
		}
		u.compareParams(facts.Kind(), params)
		return err
	})
}

func (u *crdUpgrade) compareParams(kind *engine.Kind, theirs string) {
	if m := kind.WithOtherParams(theirs); m != nil {
		u.notes.Fail(problem.New(problem.WebhookDiffers, "the webhook has other values for the parameters of the Migration at %s", m.Position).
			WithCure("give crdshift serve and this command the same --param"))
	}
}

// checkWebhookAge refuses a live webhook that does not know the new shape. Once the objects have
// that, it would convert without their fields, and a write at another version would lose them.
func (m *upgrade) checkWebhookAge(ctx context.Context, u *crdUpgrade) error {
	facts, live := m.forwards[u].facts, u.crd.Live()
	if facts.Old == nil || facts.WebhookAge() == 0 || !history.SharesWebhook(live, facts.Old) {
		return nil
	}
	bridged := &definition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{Conversion: u.strategy.Conversion}}
	staysInUse := history.SharesWebhook(facts.Old, bridged) || history.SharesWebhook(facts.Old, facts.Target)
	other := slices.IndexFunc(live.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served && !v.Storage })
	if !staysInUse || other < 0 {
		return nil
	}
	needed := facts.Kind().Migrations[facts.WebhookAge()-1:]
	f := problem.New(problem.WebhookAge, "the Migration at %s changes what the conversion webhook has to answer, and the one in place is not known to have it", needed[0].Position).
		WithCure("end the webhook's path in the new CRD with %s%s, migrate with --host-webhook, and then roll out the new webhook; "+
			"or first bring the new webhook up at another Service, and name that in the new CRD", marks.IncludesPath, cmp.Or(facts.Kind().LastName(), "NAME"))
	if !history.SharesWebhook(facts.Old, facts.Target) {
		f.Cure = "convert here for the time of the run: with --host-webhook, or with --without-webhook"
	}
	if u.predictions.first == nil {
		u.notes.Warn(f) // it takes an object to ask
		return nil
	}
	digest, err := u.crd.Endpoint(live.Spec.Versions[other].Name).AskWebhook(ctx, u.predictions.first, engine.ProbeAnnotation)
	if err != nil && !kube.Refused(err) {
		return err
	}
	if err != nil {
		f.Cause += fmt.Sprintf(" (asking it: %v)", err)
	}
	if !slices.ContainsFunc(needed, func(m *engine.Migration) bool { return m.Digest == digest }) {
		u.notes.Fail(f)
	}
	return nil
}

func (m *upgrade) checkHosted(ctx context.Context, u *crdUpgrade) {
	if err := m.run.Webhook.Listen(); err != nil {
		m.notes.Fail(problem.New(problem.ConversionFailing, "the run cannot host its webhook: %v", err).WithCure("give --host-webhook an address of this machine that is free"))
		return
	}
	var failure *hazard.Hazard
	if service := u.strategy.Conversion.Webhook.ClientConfig.Service; service != nil {
		failure, _ = m.cluster.MissingService(ctx, service) // what it cannot tell is part of what follows
	}
	u.noteWebhook(failure, errors.New("only the API server can show that it reaches the one that the run hosts"))
}

func (u *crdUpgrade) noteWebhook(failure *hazard.Hazard, unchecked error) {
	switch {
	case failure != nil:
		u.notes.Fail(problem.New(problem.ConversionFailing, "%s", failure.Cause).WithCure("%s%s", strings.TrimSuffix(failure.Cure, "."), otherWays(u.strategy)))
	case unchecked != nil:
		u.predictions.notes.Warn(problem.New(problem.Unchecked, "the conversion webhook could not be tried: %v", unchecked).
			WithCure("migrate tries it under the bridge, and puts the live CRD back if it fails"))
	}
}

// prepareHost gives the run's webhook the Migrations, and the schemas of both sides for its stash.
func (m *upgrade) prepareHost() (err error) {
	if m.run.Webhook == nil {
		return nil
	}
	converter := host.Converter{Migrations: m.request.Migrations, Aliases: map[schema.GroupKind]map[string]string{}}
	var crds []*definition
	for _, u := range only(m.active(), func(u *crdUpgrade) bool { return len(u.strategy.OtherVersions) > 0 }) {
		converter.Aliases[u.kind()] = u.strategy.Aliases()
		crds = append(crds, m.forwards[u].facts.Old, u.strategy.Target)
	}
	converter.Schemas, err = crd.NewSchemas(crds)
	m.run.Webhook.Use(converter)
	return err
}
