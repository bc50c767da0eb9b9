// Package policy installs the ValidatingAdmissionPolicies of a CRD: its hold and its guard.
package policy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
)

const (
	policies = "validatingadmissionpolicies"
	bindings = "validatingadmissionpolicybindings"
	// uptakeTime is how long an API server gets to go by a changed policy.
	uptakeTime = time.Minute
)

// Policy is one policy and its binding, which have the same name.
type Policy struct {
	Client    *kube.Client
	Settle    kube.Settle
	Name, CRD string
}

// Found is what Look has seen.
type Found struct {
	// Exists is true if the policy is there, and IsBound if its binding is too.
	Exists, IsBound bool
	Annotations     map[string]string
}

func (p Policy) path(resource string) string {
	return kube.Path(admissionv1.SchemeGroupVersion.WithResource(resource), "", p.Name)
}

// Look reads both. A user who may not look finds neither.
func (p Policy) Look(ctx context.Context) (Found, error) {
	// The policy is the first to come and the last to go.
	var object metav1.PartialObjectMetadata
	err := p.Client.Get(ctx, p.path(policies), &object)
	found := Found{Exists: err == nil, Annotations: object.Annotations}
	if found.Exists {
		err = p.Client.Get(ctx, p.path(bindings), nil)
	}
	if found.IsBound = err == nil; kube.Refused(err) {
		return found, nil
	}
	return found, err
}

// Apply writes both. They go when the CRD does.
func (p Policy) Apply(ctx context.Context, c *apiextensionsv1.CustomResourceDefinition, annotations map[string]string, spec admissionv1.ValidatingAdmissionPolicySpec, dryRun bool) error {
	owner := metav1.OwnerReference{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition", Name: c.Name, UID: c.UID}
	apply := func(kind, resource string, annotations map[string]string, spec any) error {
		meta := metav1.ObjectMeta{Name: p.Name, Annotations: annotations, OwnerReferences: []metav1.OwnerReference{owner}}
		request := kube.Request{Method: http.MethodPatch, Path: p.path(resource), ContentType: kube.ApplyPatch, Query: url.Values{"force": {"true"}}, DryRun: dryRun}
		return p.Client.Call(ctx, request, map[string]any{"apiVersion": admissionv1.SchemeGroupVersion.String(), "kind": kind, "metadata": meta, "spec": spec}, nil)
	}
	if err := apply("ValidatingAdmissionPolicy", policies, annotations, spec); err != nil {
		return err
	}
	return apply("ValidatingAdmissionPolicyBinding", bindings, nil, admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: p.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	})
}

// SetConditions replaces the policy's match conditions.
func (p Policy) SetConditions(ctx context.Context, conditions []admissionv1.MatchCondition) error {
	patch := map[string]any{"spec": map[string]any{"matchConditions": conditions}}
	return p.Client.Call(ctx, kube.Request{Method: http.MethodPatch, Path: p.path(policies), ContentType: kube.MergePatch}, patch, nil)
}

// Delete deletes both, as far as they are there.
func (p Policy) Delete(ctx context.Context, dryRun bool) error {
	for _, resource := range []string{bindings, policies} {
		if _, err := p.Client.Do(ctx, kube.Request{Method: http.MethodDelete, Path: p.path(resource), DryRun: dryRun}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// Await sends an empty patch of the CRD as a dry run by a field manager, to each API server that it can reach, until the answer is as wanted.
func (p Policy) Await(ctx context.Context, manager string, wantsRefusal bool) error {
	probe := kube.Request{
		Method: http.MethodPatch, Path: kube.CRDPath(p.CRD), ContentType: kube.MergePatch, Accept: kube.MetadataOnly,
		Body: []byte("{}"), Manager: manager, DryRun: true,
	}
	deadline := time.Now().Add(uptakeTime)
	for _, client := range slices.Concat([]*kube.Client{p.Client}, p.Settle.Others(ctx, p.Client)) {
		for pause := 40 * time.Millisecond; ; pause += pause / 8 {
			_, err := client.Do(ctx, probe)
			if isRefused := kube.IsDenial(err) && strings.Contains(err.Error(), "'"+p.Name+"'"); isRefused == wantsRefusal {
				break
			}
			if time.Now().After(deadline) {
				return p.Wrap(errors.Join(errors.New("the API server has not taken up its last change"), err))
			}
			if err := kube.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

// Wrap puts the policy's name in front of an error, which may be nil.
func (p Policy) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("ValidatingAdmissionPolicy %s: %w", p.Name, err)
}
