package migrate

import (
	"context"
	"encoding/json"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// tryTarget sends the target as a dry run, and takes over what the API server makes of
// it. An older server drops what it does not know, and the CRD would never look installed.
func (m *upgrade) tryTarget(ctx context.Context, u *crdUpgrade) error {
	facts := m.forwards[u].facts
	if facts.Live == nil || u.crd.Has(facts.Target.Spec) {
		return nil
	}
	spec := facts.Target.Spec
	if facts.Old != nil && !bridge.HasLastingWebhook(facts.Live.Spec) {
		spec = bridge.WithCA(spec, facts.Old.Spec)
	}
	// The target may drop a version only once storedVersions is trimmed.
	for _, name := range facts.Live.Status.StoredVersions {
		if crd.Version(facts.Target, name) == nil {
			spec.Versions = append(slices.Clip(spec.Versions), apiextensionsv1.CustomResourceDefinitionVersion{
				Name: name, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
			})
		}
	}
	reply, err := u.crd.Try(ctx, spec, u.direction.label)
	if err == nil {
		facts.Target.Spec.Versions = reply.Spec.Versions[:len(facts.Target.Spec.Versions)]
	}
	return err
}

// tryCRDs reports the CRDs that the API server would not take. rejection is its objection
// to the target, if it has one.
func (u *crdUpgrade) tryCRDs(ctx context.Context, rejection error) error {
	if isTooLarge(u.strategy.Target) && !u.stays() && (u.crd.Live() == nil || !isTooLarge(u.crd.Live())) {
		u.notes.Fail(problem.New(problem.TooLarge, "the new CRD is over etcd's limit of 1.5 MiB, which no dry run shows").
			WithCure("ship it without descriptions, as controller-gen's crd:maxDescLen=0 does"))
	}
	what, err := "the new CRD", rejection
	switch s := u.strategy; {
	case err != nil:
	case u.crd.Live() == nil:
		err = u.crd.TryCreate(ctx, s.Target)
	case s.NeedsBridge:
		what = "the bridge"
		_, err = u.crd.Try(ctx, s.BridgeSpec(s.Version, u.crd.Live()), u.labelBridge)
	}
	if !kube.Refused(err) {
		return err
	}
	u.notes.Fail(rejected(what, err))
	return nil
}

func rejected(what string, err error) *problem.Fault {
	f := problem.New(problem.CRDRejected, "the API server rejects %s: %v", what, err)
	if kube.IsDenial(err) || kube.FailedWebhook(err) != "" {
		return f.WithCure("see to that admission webhook or policy; --bypass-webhooks does not lift those on CRDs")
	}
	return f.WithCure("mend the CRD; its scope, group, plural and kind cannot change")
}

// isTooLarge is for etcd's default limit. Where the live CRD is over that, etcd has a higher one.
func isTooLarge(c *definition) bool {
	text, _ := json.Marshal(c.Spec) // it came from JSON
	return len(text) > plan.MaxStoredSize
}
