// Package hold owns the admission policy that keeps others from changing a CRD, and the fields
// that a run is moving, until the run is confirmed.
package hold

import (
	"context"
	"crypto/rand"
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
	"github.com/crdshift/crdshift/internal/marks"
)

type definition = apiextensionsv1.CustomResourceDefinition

const (
	policies = "validatingadmissionpolicies"
	bindings = "validatingadmissionpolicybindings"
	// uptakeTime is how long an API server gets to go by a changed policy.
	uptakeTime = time.Minute
)

// Hold is that of one CRD.
type Hold struct {
	client *kube.Client
	settle kube.Settle
	crd    string
	// stands is true if the policy may be installed, and wasBound if Load has found it with its binding.
	stands, wasBound bool
	// probe is the field manager that only the policy as last written refuses.
	probe string
}

// New returns the Hold of a CRD. Load tells whether it stands.
func New(client *kube.Client, settle kube.Settle, crdName string) *Hold {
	return &Hold{client: client, settle: settle, crd: crdName}
}

func (h *Hold) path(resource string) string {
	return kube.Path(admissionv1.SchemeGroupVersion.WithResource(resource), "", marks.HoldName(h.crd))
}

// Load looks for a hold that an earlier process has left. A user who may not look finds none.
func (h *Hold) Load(ctx context.Context) error {
	// The policy is the first to come and the last to go.
	err := h.client.Get(ctx, h.path(policies), nil)
	if h.stands = err == nil; h.stands {
		err = h.client.Get(ctx, h.path(bindings), nil)
	}
	if h.wasBound = err == nil; kube.Refused(err) {
		return nil
	}
	return err
}

// Stands reports whether the policy may be installed.
func (h *Hold) Stands() bool { return h.stands }

// WasBound reports whether the hold was in force when Load looked.
func (h *Hold) WasBound() bool { return h.wasBound }

// Try is Install and Release as dry runs. Its error says why the cluster or the user can have no hold.
func (h *Hold) Try(ctx context.Context, c *definition, terms Terms) error {
	if err := h.apply(ctx, c, terms, true); err != nil {
		return err
	}
	return h.delete(ctx, true)
}

// Install writes the policy and its binding. They go when the CRD does. Await tells when they are in force.
func (h *Hold) Install(ctx context.Context, c *definition, terms Terms) error {
	h.stands = true
	return h.wrap(h.apply(ctx, c, terms, false))
}

func (h *Hold) apply(ctx context.Context, c *definition, terms Terms, dryRun bool) error {
	meta := metav1.ObjectMeta{Name: marks.HoldName(h.crd), OwnerReferences: []metav1.OwnerReference{{
		APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition", Name: c.Name, UID: c.UID,
	}}}
	apply := func(kind, resource string, spec any) error {
		request := kube.Request{Method: http.MethodPatch, Path: h.path(resource), ContentType: kube.ApplyPatch, Query: url.Values{"force": {"true"}}, DryRun: dryRun}
		return h.client.Call(ctx, request, map[string]any{"apiVersion": admissionv1.SchemeGroupVersion.String(), "kind": kind, "metadata": meta, "spec": spec}, nil)
	}
	policy := terms.policy(c)
	policy.MatchConditions = h.conditions(terms.Exceptions)
	if err := apply("ValidatingAdmissionPolicy", policies, policy); err != nil {
		return err
	}
	return apply("ValidatingAdmissionPolicyBinding", bindings, admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	})
}

// Except changes whom a hold that stands lets pass.
func (h *Hold) Except(ctx context.Context, exceptions Exceptions) error {
	patch := map[string]any{"spec": map[string]any{"matchConditions": h.conditions(exceptions)}}
	return h.wrap(h.client.Call(ctx, kube.Request{Method: http.MethodPatch, Path: h.path(policies), ContentType: kube.MergePatch}, patch, nil))
}

func (h *Hold) conditions(exceptions Exceptions) []admissionv1.MatchCondition {
	h.probe = probeManager + "-" + rand.Text()[:8]
	return exceptions.conditions(h.probe)
}

// Await returns once the policy as last written is in force.
func (h *Hold) Await(ctx context.Context) error { return h.await(ctx, h.probe, true) }

// Release deletes the hold, if it stands, and waits until others' writes pass again.
func (h *Hold) Release(ctx context.Context) error {
	if !h.stands {
		return nil
	}
	if err := h.delete(ctx, false); err != nil {
		return h.wrap(err)
	}
	h.stands = false
	return h.await(ctx, probeManager, false)
}

func (h *Hold) delete(ctx context.Context, dryRun bool) error {
	for _, resource := range []string{bindings, policies} {
		if _, err := h.client.Do(ctx, kube.Request{Method: http.MethodDelete, Path: h.path(resource), DryRun: dryRun}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// await sends an empty patch of the CRD as a dry run, to each API server that it can reach, until the answer is as wanted.
func (h *Hold) await(ctx context.Context, manager string, wantsRefusal bool) error {
	probe := kube.Request{
		Method: http.MethodPatch, Path: kube.CRDPath(h.crd), ContentType: kube.MergePatch, Accept: kube.MetadataOnly,
		Body: []byte("{}"), Manager: manager, DryRun: true,
	}
	deadline := time.Now().Add(uptakeTime)
	for _, client := range slices.Concat([]*kube.Client{h.client}, h.settle.Others(ctx, h.client)) {
		for pause := 40 * time.Millisecond; ; pause += pause / 8 {
			_, err := client.Do(ctx, probe)
			if isRefused := kube.IsDenial(err) && strings.Contains(err.Error(), marks.HoldName(h.crd)); isRefused == wantsRefusal {
				break
			}
			if time.Now().After(deadline) {
				return h.wrap(errors.Join(errors.New("the API server has not taken up its last change"), err))
			}
			if err := kube.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

func (h *Hold) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("ValidatingAdmissionPolicy %s: %w", marks.HoldName(h.crd), err)
}
