package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// outage is the webhooks of one configuration that fail for one reason.
type outage struct {
	*fault
	hooks []hook
}

// AdmissionFindings returns the WebhookUnreachable findings for the admission
// webhooks that match updates of a CRD, its objects or their status. Their
// severity is Error where the updates would fail. It goes by Services,
// endpoints and CA bundles, as far as it may read them, and fails only if it
// cannot list the webhooks.
func AdmissionFindings(ctx context.Context, config *rest.Config, c *apiextensionsv1.CustomResourceDefinition) ([]Finding, error) {
	e, err := newExam(config, Options{})
	if err != nil {
		return nil, err
	}
	if err := e.loadHooks(ctx); err != nil {
		return nil, err
	}
	resource := newKind(c, nil).resource()
	for _, o := range e.outages(ctx, func(h hook) bool { return h.seesUpdates(resource) }) {
		e.add(e.unreachable(o))
	}
	return slices.Clip(e.report.Findings), nil
}

func (e *exam) checkWebhooks(ctx context.Context) {
	outages := e.outages(ctx, e.concerns)
	for _, o := range append(outages, e.probe(ctx, outages)...) {
		e.checkDeadlock(ctx, o)
		e.add(e.unreachable(o))
	}
}

// concerns reports whether h matters to the CRDs that the user chose: to their
// objects, or to what an operator consists of and creates.
func (e *exam) concerns(h hook) bool {
	matches := func(resource schema.GroupResource) bool {
		return h.seesUpdates(resource) || RulesMatch(h.Rules, admissionv1.Create, resource, "") || RulesMatch(h.Rules, admissionv1.Delete, resource, "")
	}
	return !e.chosen() || matches(replicaSetResource) ||
		slices.ContainsFunc(e.kinds, func(k *kind) bool { return matches(k.resource()) }) ||
		slices.ContainsFunc(commonDependents, func(d builtIn) bool { return matches(d.resource.GroupResource()) })
}

func (e *exam) outages(ctx context.Context, wanted func(hook) bool) []*outage {
	var outages []*outage
	for _, h := range e.hooks {
		if len(h.Rules) == 0 || !wanted(h) {
			continue
		}
		f := e.diagnose(ctx, h.call(), WebhookUnreachable)
		if f == nil {
			continue
		}
		i := slices.IndexFunc(outages, func(o *outage) bool { return o.cause == f.cause && o.hooks[0].object() == h.object() })
		if i < 0 {
			i, outages = len(outages), append(outages, &outage{fault: f})
		}
		outages[i].hooks = append(outages[i].hooks, h)
	}
	return outages
}

// probe has the API server call the webhooks, by a dry run on one object of each
// kind. That shows what their configuration cannot: a dead URL, or the wrong CA.
func (e *exam) probe(ctx context.Context, known []*outage) (found []*outage) {
	for _, k := range e.kinds {
		suspects := slices.DeleteFunc(slices.Clone(e.hooks), func(h hook) bool {
			return !h.blocks() || !RulesMatch(h.Rules, admissionv1.Update, k.resource(), "") ||
				slices.ContainsFunc(slices.Concat(known, found), func(o *outage) bool { return o.has(h) })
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
				found = append(found, &outage{hooks: []hook{h}, fault: &fault{
					cause:    "the API server cannot call it",
					evidence: []string{fmt.Sprintf("a dry run on %s: %v", describe(k.Kind, k.sample.namespace, k.sample.name), err)},
					advice:   "Check that it runs, that its caBundle signed its certificate, and that the network lets the API server reach it.",
				}})
			}
		}
	}
	return found
}

func (o *outage) has(h hook) bool {
	return slices.ContainsFunc(o.hooks, func(own hook) bool { return own.object() == h.object() && own.index == h.index })
}

func (e *exam) unreachable(o *outage) Finding {
	blocks := slices.ContainsFunc(o.hooks, hook.blocks)
	effect := "the requests that it matches fail"
	if !blocks {
		effect = "the requests that it matches pass unchecked, and may be slow"
	}
	f := Finding{
		Code: WebhookUnreachable, Severity: errorIf(blocks), Object: o.hooks[0].object(),
		Cause: o.cause + ", so " + effect, Evidence: slices.Clone(o.evidence), Advice: o.advice, Cure: o.cure,
	}
	for _, h := range o.hooks {
		f.Evidence = append(f.Evidence, fmt.Sprintf("webhook %s matches %s", h.Name, matched(h)))
	}
	switch {
	case o.noService:
		f.Advice = "If its operator was uninstalled, remove the webhook as below. If not, install its Service again: without the webhook, nothing enforces its checks."
		f.Cure = e.removeHooks(o.hooks)
	case o.onlyPort != 0:
		f.Cure = e.patchHooks(o.hooks, func(h hook) operation {
			return operation{"add", h.pointer("/clientConfig/service/port"), o.onlyPort}
		})
	}
	return f
}

func matched(h hook) string {
	var rules []string
	for _, rule := range h.Rules {
		rules = append(rules, fmt.Sprintf("%v of %s", rule.Operations, strings.Join(rule.Resources, ", ")))
	}
	return strings.Join(rules, "; ")
}

func (e *exam) removeHooks(hooks []hook) string {
	if h := hooks[0]; len(hooks) == h.size {
		return e.command("kubectl", "delete", h.resource(), h.configuration)
	}
	return e.patchHooks(hooks, func(h hook) operation { return operation{Op: "remove", Path: h.pointer("")} })
}

// patchHooks changes webhooks of one configuration, last first so that a removal shifts none of them.
func (e *exam) patchHooks(hooks []hook, change func(hook) operation) string {
	var patch []operation
	for _, h := range slices.Backward(hooks) {
		patch = append(patch, operation{"test", h.pointer("/name"), h.Name}, change(h))
	}
	return e.patchCommand(hooks[0].resource(), "", hooks[0].configuration, patch...)
}
