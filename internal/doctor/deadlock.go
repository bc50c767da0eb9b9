package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

var replicaSetResource = schema.GroupResource{Group: "apps", Resource: "replicasets"}

// checkDeadlock reports the webhooks of an outage that stand in the way of their own return.
func (e *exam) checkDeadlock(ctx context.Context, o *hazard.Outage) {
	if !o.NoService && !o.NoEndpoints {
		return
	}
	needed := []schema.GroupResource{{Resource: "pods"}, replicaSetResource}
	if o.NoService {
		needed = append(needed, schema.GroupResource{Group: "apps", Resource: "deployments"}, schema.GroupResource{Resource: "services"})
	}
	namespace := o.Hooks[0].Call().Service.Namespace
	var hooks []hazard.Hook
	f := Finding{Code: WebhookDeadlock, Severity: Error, Object: o.Hooks[0].Object(), Evidence: []string{o.Cause}}
	for _, h := range o.Hooks {
		i := slices.IndexFunc(needed, func(r schema.GroupResource) bool { return hazard.RulesMatch(h.Rules, admissionv1.Create, r, "") })
		if i < 0 || !h.Blocks() || !selects(h.ObjectSelector, o.PodLabels) || !selects(h.NamespaceSelector, e.namespaceLabels(ctx, namespace)) {
			continue
		}
		hooks = append(hooks, h)
		f.Evidence = append(f.Evidence, fmt.Sprintf("webhook %s has failurePolicy Fail, and matches the creation of %s in namespace %s", h.Name, needed[i].Resource, namespace))
		if slices.ContainsFunc(h.MatchConditions, func(c admissionv1.MatchCondition) bool { return !strings.HasPrefix(c.Name, marks.ExemptionPrefix) }) {
			f.Severity = Warning
			f.Evidence = append(f.Evidence, "its matchConditions, which were not evaluated, may let them through")
		}
	}
	if len(hooks) == 0 {
		return
	}
	f.Cause = "the webhook is down and blocks the creation of its own pods, so it cannot come back"
	if o.NoService {
		f.Advice = "An uninstall seems to have left it behind. A reinstall creates it again."
		f.Cure = e.cluster.RemoveHooks(o.Hooks)
	} else {
		f.Advice = "This takes its own namespace out of its reach. Make the same change in its chart."
		f.Cure = e.cluster.PatchHooks(hooks, func(h hazard.Hook) shell.Operation {
			selector := &metav1.LabelSelector{}
			if h.NamespaceSelector != nil {
				selector = h.NamespaceSelector.DeepCopy()
			}
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{namespace}})
			return shell.Set(h.Pointer("/namespaceSelector"), selector)
		})
	}
	e.add(f)
}

// namespaceLabels returns the labels that a namespace has, or would have if it were created.
func (e *exam) namespaceLabels(ctx context.Context, name string) map[string]string {
	namespace, err := e.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		return namespace.Labels
	}
	if !apierrors.IsNotFound(err) {
		e.skip(err, WebhookDeadlock)
	}
	return map[string]string{corev1.LabelMetadataName: name}
}

func selects(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && parsed.Matches(labels.Set(set))
}
