// Package guard keeps an older CRD from coming back after a run, by an admission policy.
package guard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/internal/objpath"
)

type definition = apiextensionsv1.CustomResourceDefinition

// forceTime is how long the API server gets to take up a policy.
const forceTime = 30 * time.Second

// Available returns an error unless the cluster has admission policies.
func Available(ctx context.Context, client *kube.Client) error {
	_, err := client.ResourceFor(ctx, admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy"))
	return err
}

// Leave installs the policy that refuses a CRD with no place for some fields, which are by
// version, and waits until it does. The policy goes when the CRD does.
func Leave(ctx context.Context, client *kube.Client, c *definition, fields map[string][]string) error {
	meta := metav1.ObjectMeta{Name: marks.GuardName(c.Name), OwnerReferences: []metav1.OwnerReference{{
		APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition", Name: c.Name, UID: c.UID,
	}}}
	policy, err := newPolicy(c.Name, fields)
	if err != nil {
		return err
	}
	binding := admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}}
	apply := func(kind, resource string, spec any) error {
		return client.Call(ctx, kube.Request{
			Method: http.MethodPatch, Path: kube.Path(admissionv1.SchemeGroupVersion.WithResource(resource), "", meta.Name),
			ContentType: kube.ApplyPatch, Query: url.Values{"force": {"true"}},
		}, map[string]any{"apiVersion": admissionv1.SchemeGroupVersion.String(), "kind": kind, "metadata": meta, "spec": spec}, nil)
	}
	if err := apply("ValidatingAdmissionPolicy", "validatingadmissionpolicies", policy); err != nil {
		return err
	}
	if err := apply("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", binding); err != nil {
		return err
	}
	return awaitForce(ctx, client, c.Name, policy.Validations[0].Message)
}

// newPolicy returns one that answers 403 or nothing. `kubectl apply --force` and Flux take a 422, which is
// also the answer to an expression that fails, as a reason to delete the CRD.
func newPolicy(name string, fields map[string][]string) (spec admissionv1.ValidatingAdmissionPolicySpec, _ error) {
	spec.FailurePolicy = new(admissionv1.Ignore)
	spec.MatchConstraints = &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
		ResourceNames: []string{name},
		RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{apiextensionsv1.GroupName}, APIVersions: []string{"v1"}, Resources: []string{"customresourcedefinitions"}},
		},
	}}}
	// It is there for mistakes. Whoever may write the CRD may also delete it.
	spec.MatchConditions = []admissionv1.MatchCondition{{
		Name: "not-crdshift", Expression: fmt.Sprintf("!has(request.options.fieldManager) || request.options.fieldManager != %q", marks.FieldManager),
	}}
	var rules, names []string
	for _, version := range slices.Sorted(maps.Keys(fields)) {
		for _, text := range fields[version] {
			path, err := objpath.Parse(text)
			if err != nil {
				return spec, err
			}
			holds := fmt.Sprintf(".spec.versions.all(v, v.name != %q || %s)", version, keeps("v.schema.openAPIV3Schema", path))
			// A field that has left the CRD with a later run, or with a rollback, is no longer guarded.
			rules, names = append(rules, "object"+holds+" || !oldObject"+holds), append(names, text+" of "+version)
		}
	}
	digest := sha256.Sum256([]byte(strings.Join(rules, "\n")))
	for i, rule := range rules {
		spec.Validations = append(spec.Validations, admissionv1.Validation{Expression: rule, Reason: new(metav1.StatusReasonForbidden), Message: fmt.Sprintf(
			"this CRD has no place for %s, so every write would prune it: to go back, run `crdshift rollback %s`; to go on, `crdshift migrate` (guard %x)",
			strings.Join(strings.Fields(names[i]), " "), name, digest[:4])})
	}
	return spec, nil
}

// keeps returns the CEL that tells whether the schema at an expression has a place for a path.
func keeps(schema string, path objpath.Path) string {
	if len(path) == 0 {
		return "true"
	}
	child := func(key string) (has, value string) {
		return fmt.Sprintf("%q in %s", key, schema), fmt.Sprintf("%s[%q]", schema, key)
	}
	hasUnknown, unknown := child("x-kubernetes-preserve-unknown-fields")
	hasMap, _ := child("additionalProperties")
	otherwise := fmt.Sprintf("%s || %s && %s == true", hasMap, hasUnknown, unknown)
	has, next := child("items")
	if path[0].Kind == objpath.Field {
		has, next = child("properties")
		key := strconv.Quote(path[0].Name)
		has, next = fmt.Sprintf("%s && %s in %s", has, key, next), next+"["+key+"]"
	}
	return fmt.Sprintf("(%s ? %s : %s)", has, keeps(next, path[1:]), otherwise)
}

// awaitForce sends a CRD with empty schemas as a dry run, until the policy refuses it with a message.
func awaitForce(ctx context.Context, client *kube.Client, name, message string) error {
	for deadline := time.Now().Add(forceTime); ; {
		var c definition
		if err := client.Get(ctx, kube.CRDPath(name), &c); err != nil {
			return err
		}
		for i := range c.Spec.Versions {
			v := &c.Spec.Versions[i]
			v.Schema, v.SelectableFields = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}}, nil
		}
		err := client.Call(ctx, kube.Request{Method: http.MethodPut, Path: kube.CRDPath(name), Manager: "crdshift-guard", DryRun: true}, c, nil)
		if err != nil && strings.Contains(err.Error(), message) {
			return nil
		}
		if time.Now().After(deadline) {
			return errors.Join(errors.New("the API server does not enforce it"), err)
		}
		if err := kube.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}
