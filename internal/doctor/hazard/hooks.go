package hazard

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
	"k8s.io/utils/ptr"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

var crdResource = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}

// Hook is an admission webhook of either type. They share the fields that matter here.
type Hook struct {
	admissionv1.ValidatingWebhook
	Kind, Configuration string
	// index is its place among the size webhooks of its configuration.
	index, size int
}

// Hooks lists the admission webhooks. It may return some beside an error.
func (c *Cluster) Hooks(ctx context.Context) (hooks []Hook, _ error) {
	client := c.Client.AdmissionregistrationV1()
	mutatingErr := kube.EachTyped(ctx, client.MutatingWebhookConfigurations().List, metav1.ListOptions{}, func(config *admissionv1.MutatingWebhookConfiguration) {
		for i, w := range config.Webhooks {
			hooks = append(hooks, Hook{admissionv1.ValidatingWebhook{
				Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy,
				NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchConditions: w.MatchConditions,
			}, "MutatingWebhookConfiguration", config.Name, i, len(config.Webhooks)})
		}
	})
	validatingErr := kube.EachTyped(ctx, client.ValidatingWebhookConfigurations().List, metav1.ListOptions{}, func(config *admissionv1.ValidatingWebhookConfiguration) {
		for i, w := range config.Webhooks {
			hooks = append(hooks, Hook{w, "ValidatingWebhookConfiguration", config.Name, i, len(config.Webhooks)})
		}
	})
	return hooks, errors.Join(mutatingErr, validatingErr)
}

// Object names its configuration.
func (h Hook) Object() string { return h.Kind + " " + h.Configuration }

// Resource is what kubectl calls its configuration.
func (h Hook) Resource() string { return strings.ToLower(h.Kind) }

// Pointer is the JSON pointer to a part of h in its configuration.
func (h Hook) Pointer(part string) string { return fmt.Sprintf("/webhooks/%d%s", h.index, part) }

// Blocks reports whether requests fail while h cannot be called.
func (h Hook) Blocks() bool { return h.FailurePolicy == nil || *h.FailurePolicy == admissionv1.Fail }

// IsForOldWrites reports whether h is crdshift's own, which sees only writes in an old shape, and none of the migrator's.
func (h Hook) IsForOldWrites() bool { return strings.HasSuffix(h.Name, marks.AdmissionSuffix) }

// Call is how the API server reaches h.
func (h Hook) Call() Call {
	c := Call{CABundle: h.ClientConfig.CABundle}
	if service := h.ClientConfig.Service; service != nil {
		c.Service, c.Port = types.NamespacedName{Namespace: service.Namespace, Name: service.Name}, ptr.Deref(service.Port, defaultPort)
	}
	return c
}

// SeesUpdates reports whether h matches updates of a custom resource, its status or its CRD.
func (h Hook) SeesUpdates(resource schema.GroupResource) bool {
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
