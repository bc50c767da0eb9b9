package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/phrase"
)

func (e *exam) checkWebhooks(ctx context.Context) {
	relevant := slices.DeleteFunc(slices.Clone(e.hooks), func(h hazard.Hook) bool { return !e.concerns(h) })
	outages, err := e.cluster.Outages(ctx, relevant)
	e.skip(err, WebhookUnreachable)
	for _, o := range append(outages, e.probe(ctx, outages)...) {
		e.checkDeadlock(ctx, o)
		e.addHazards(e.cluster.Unreachable(o))
	}
}

// concerns reports whether h matters to the CRDs that the user chose: to their
// objects, or to what an operator consists of and creates.
func (e *exam) concerns(h hazard.Hook) bool {
	matches := func(resource schema.GroupResource) bool {
		return h.SeesUpdates(resource) || hazard.RulesMatch(h.Rules, admissionv1.Create, resource, "") || hazard.RulesMatch(h.Rules, admissionv1.Delete, resource, "")
	}
	return !e.chosen() || matches(replicaSetResource) ||
		slices.ContainsFunc(e.kinds, func(k *kind) bool { return matches(k.resource()) }) ||
		slices.ContainsFunc(commonDependents, func(d builtIn) bool { return matches(d.resource.GroupResource()) })
}

// probe has the API server call the webhooks, by a dry run on one object of each
// kind. That shows what their configuration cannot: a dead URL, or the wrong CA.
func (e *exam) probe(ctx context.Context, known []*hazard.Outage) (found []*hazard.Outage) {
	for _, k := range e.kinds {
		suspects := slices.DeleteFunc(slices.Clone(e.hooks), func(h hazard.Hook) bool {
			return !h.Blocks() || !hazard.RulesMatch(h.Rules, admissionv1.Update, k.resource(), "") ||
				slices.ContainsFunc(slices.Concat(known, found), func(o *hazard.Outage) bool { return o.Has(h) })
		})
		if k.sample == nil || len(suspects) == 0 {
			continue
		}
		err := e.dryRun(ctx, *k.sample, nil)
		if denied(err) {
			e.skip(err, WebhookUnreachable)
		}
		for _, h := range suspects {
			if err != nil && strings.Contains(err.Error(), fmt.Sprintf("failed calling webhook %q", h.Name)) {
				found = append(found, &hazard.Outage{Hooks: []hazard.Hook{h}, Fault: &hazard.Fault{
					Cause:    "the API server cannot call it",
					Evidence: []string{fmt.Sprintf("a dry run on %s: %v", phrase.Object(k.Kind, k.sample.namespace, k.sample.name), err)},
					Advice:   "Check that it runs, that its caBundle signed its certificate, and that the network lets the API server reach it.",
				}})
			}
		}
	}
	return found
}
