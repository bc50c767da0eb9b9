package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

var crdResource = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}

// hook is an admission webhook of either type. They share the fields that matter here.
type hook struct {
	admissionv1.ValidatingWebhook
	kind, configuration string
	// index is its place among the size webhooks of its configuration.
	index, size int
}

func (e *exam) loadHooks(ctx context.Context) error {
	client := e.kube.AdmissionregistrationV1()
	mutatingErr := each(ctx, client.MutatingWebhookConfigurations().List, metav1.ListOptions{}, func(c *admissionv1.MutatingWebhookConfiguration) {
		for i, w := range c.Webhooks {
			e.hooks = append(e.hooks, hook{admissionv1.ValidatingWebhook{
				Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy,
				NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchConditions: w.MatchConditions,
			}, "MutatingWebhookConfiguration", c.Name, i, len(c.Webhooks)})
		}
	})
	validatingErr := each(ctx, client.ValidatingWebhookConfigurations().List, metav1.ListOptions{}, func(c *admissionv1.ValidatingWebhookConfiguration) {
		for i, w := range c.Webhooks {
			e.hooks = append(e.hooks, hook{w, "ValidatingWebhookConfiguration", c.Name, i, len(c.Webhooks)})
		}
	})
	return errors.Join(mutatingErr, validatingErr)
}

func (h hook) object() string   { return describe(h.kind, "", h.configuration) }
func (h hook) resource() string { return strings.ToLower(h.kind) }

// pointer is the JSON pointer to a part of h in its configuration.
func (h hook) pointer(part string) string { return fmt.Sprintf("/webhooks/%d%s", h.index, part) }

// blocks reports whether requests fail while h cannot be called.
func (h hook) blocks() bool { return h.FailurePolicy == nil || *h.FailurePolicy == admissionv1.Fail }

func (h hook) call() call {
	c := call{caBundle: h.ClientConfig.CABundle}
	if service := h.ClientConfig.Service; service != nil {
		c.service, c.port = types.NamespacedName{Namespace: service.Namespace, Name: service.Name}, service.Port
	}
	return c
}

// seesUpdates reports whether h matches updates of a custom resource, its status or its CRD.
func (h hook) seesUpdates(resource schema.GroupResource) bool {
	return RulesMatch(h.Rules, admissionv1.Update, resource, "") || RulesMatch(h.Rules, admissionv1.Update, resource, "status") ||
		RulesMatch(h.Rules, admissionv1.Update, crdResource, "")
}

// RulesMatch reports whether a webhook's rules match an operation on a
// resource, or on its subresource, at any version and in any scope.
func RulesMatch(rules []admissionv1.RuleWithOperations, op admissionv1.OperationType, resource schema.GroupResource, subresource string) bool {
	is := func(pattern, value string) bool { return pattern == "*" || pattern == value }
	return slices.ContainsFunc(rules, func(rule admissionv1.RuleWithOperations) bool {
		return slices.ContainsFunc(rule.Operations, func(o admissionv1.OperationType) bool { return is(string(o), string(op)) }) &&
			slices.ContainsFunc(rule.APIGroups, func(group string) bool { return is(group, resource.Group) }) &&
			slices.ContainsFunc(rule.Resources, func(pattern string) bool {
				main, sub, _ := strings.Cut(pattern, "/")
				return is(main, resource.Resource) && is(sub, subresource)
			})
	})
}
