package doctor

import (
	"context"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/phrase"
)

// exempter is an admission webhook or policy, from which a run may have exempted itself.
type exempter struct {
	// kind and name are those of its object, and pointer leads to its conditions there.
	kind, name, pointer string
	subject             string
	conditions          []admissionv1.MatchCondition
}

func (e *exam) checkExemptions(ctx context.Context) {
	for _, h := range e.hooks {
		if e.concerns(h) {
			e.checkExempter(exempter{h.Kind, h.Configuration, h.Pointer("/matchConditions"), "webhook " + h.Name, h.MatchConditions})
		}
	}
	e.checkPolicies(ctx, "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
	e.checkPolicies(ctx, "MutatingAdmissionPolicy", "mutatingadmissionpolicies")
}

// checkPolicies tries each version, since clusters differ in which they serve.
func (e *exam) checkPolicies(ctx context.Context, kind, resource string) {
	seen := map[string]bool{}
	for _, version := range []string{"v1", "v1beta1", "v1alpha1"} {
		client := e.client.Dynamic.Resource(schema.GroupVersionResource{Group: admissionv1.GroupName, Version: version, Resource: resource})
		err := kube.EachTyped(ctx, client.List, metav1.ListOptions{}, func(u *unstructured.Unstructured) {
			var policy admissionv1.ValidatingAdmissionPolicy // they all share the fields that matter here
			err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &policy)
			e.skip(err, UnfinishedMigration)
			if err != nil || seen[policy.Name] || policy.Spec.MatchConstraints == nil {
				return
			}
			seen[policy.Name] = true
			var matcher hazard.Hook
			for _, rule := range policy.Spec.MatchConstraints.ResourceRules {
				matcher.Rules = append(matcher.Rules, rule.RuleWithOperations)
			}
			if e.concerns(matcher) {
				e.checkExempter(exempter{kind, policy.Name, "/spec/matchConditions", "the policy", policy.Spec.MatchConditions})
			}
		})
		e.skip(err, UnfinishedMigration)
	}
}

func (e *exam) checkExempter(x exempter) {
	for i, condition := range x.conditions {
		if !strings.HasPrefix(condition.Name, marks.ExemptionPrefix) {
			continue
		}
		at := fmt.Sprintf("%s/%d", x.pointer, i)
		e.add(Finding{
			Code: UnfinishedMigration, Severity: Warning, Object: phrase.Object(x.kind, "", x.name),
			Cause:    x.subject + " still exempts a migrator, whose writes it does not see",
			Evidence: []string{fmt.Sprintf("match condition %s: %s", condition.Name, condition.Expression)},
			Advice:   "Leave it while that migration is at work.",
			Cure:     e.cluster.Shell.Patch(strings.ToLower(x.kind), "", x.name, shell.Test(at+"/name", condition.Name), shell.Remove(at)),
		})
	}
}
