package hazard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
)

// Outage is the admission webhooks of one configuration that fail for one reason.
type Outage struct {
	*Fault
	Hooks []Hook
}

// Admission returns the admission webhooks that match updates of a CRD, its objects or their
// status, and cannot be called. They block where those updates would fail. What it may not
// read it leaves out.
func (c *Cluster) Admission(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) (hazards []Hazard) {
	resource := schema.GroupResource{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural}
	hooks, _ := c.Hooks(ctx)
	outages, _ := c.Outages(ctx, slices.DeleteFunc(hooks, func(h Hook) bool { return !h.SeesUpdates(resource) || h.IsForOldWrites() }))
	for _, o := range outages {
		h := c.Unreachable(o)
		h.CRD, h.Cause = crd.Name, h.Object+": "+h.Cause
		hazards = append(hazards, h)
	}
	return hazards
}

// Outages diagnoses hooks, and groups those that cannot be called.
func (c *Cluster) Outages(ctx context.Context, hooks []Hook) (outages []*Outage, unchecked error) {
	faults := map[string]*Fault{} // many webhooks share one Service
	for _, h := range hooks {
		if len(h.Rules) == 0 {
			continue
		}
		key := fmt.Sprint(h.Call())
		f, known := faults[key]
		if !known {
			var err error
			f, err = c.Diagnose(ctx, h.Call())
			faults[key], unchecked = f, errors.Join(unchecked, err)
		}
		if f == nil {
			continue
		}
		i := slices.IndexFunc(outages, func(o *Outage) bool { return o.Cause == f.Cause && o.Hooks[0].Object() == h.Object() })
		if i < 0 {
			i, outages = len(outages), append(outages, &Outage{Fault: f})
		}
		outages[i].Hooks = append(outages[i].Hooks, h)
	}
	return outages, unchecked
}

// Has reports whether h is among the outage's webhooks.
func (o *Outage) Has(h Hook) bool {
	return slices.ContainsFunc(o.Hooks, func(own Hook) bool { return own.Object() == h.Object() && own.index == h.index })
}

// Unreachable describes an outage.
func (c *Cluster) Unreachable(o *Outage) Hazard {
	blocks := slices.ContainsFunc(o.Hooks, Hook.Blocks)
	effect := "the requests that it matches fail"
	if !blocks {
		effect = "the requests that it matches pass unchecked, and may be slow"
	}
	h := Hazard{
		Code: WebhookUnreachable, Blocks: blocks, Failing: blocks, Object: o.Hooks[0].Object(),
		Cause: o.Cause + ", so " + effect, Evidence: slices.Clone(o.Evidence),
	}
	for _, hook := range o.Hooks {
		h.Evidence = append(h.Evidence, fmt.Sprintf("webhook %s matches %s", hook.Name, matched(hook)))
	}
	switch {
	case o.NoService:
		return h.withCure("If its operator was uninstalled, remove the webhook. If not, install its Service again: without the webhook, nothing enforces its checks.", c.RemoveHooks(o.Hooks))
	case o.onlyPort != 0:
		return h.withCure(o.Advice, c.PatchHooks(o.Hooks, func(hook Hook) shell.Operation {
			return shell.Set(hook.Pointer("/clientConfig/service/port"), o.onlyPort)
		}))
	}
	return h.withCure(o.Advice, o.Command)
}

func matched(h Hook) string {
	var rules []string
	for _, rule := range h.Rules {
		rules = append(rules, fmt.Sprintf("%v of %s", rule.Operations, strings.Join(rule.Resources, ", ")))
	}
	return strings.Join(rules, "; ")
}

// RemoveHooks returns the command that removes webhooks of one configuration.
func (c *Cluster) RemoveHooks(hooks []Hook) string {
	if h := hooks[0]; len(hooks) == h.size {
		return c.Shell.Command("kubectl", "delete", h.Resource(), h.Configuration)
	}
	return c.PatchHooks(hooks, func(h Hook) shell.Operation { return shell.Remove(h.Pointer("")) })
}

// PatchHooks returns the command that changes webhooks of one configuration, last first so
// that a removal shifts none of them.
func (c *Cluster) PatchHooks(hooks []Hook, change func(Hook) shell.Operation) string {
	var patch []shell.Operation
	for _, h := range slices.Backward(hooks) {
		patch = append(patch, shell.Test(h.Pointer("/name"), h.Name), change(h))
	}
	return c.Shell.Patch(hooks[0].Resource(), "", hooks[0].Configuration, patch...)
}
