// Package hold owns the admission policy that keeps others from changing a CRD, and the fields
// that a run is moving, until the run is confirmed.
package hold

import (
	"context"
	"crypto/rand"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/policy"
)

type definition = apiextensionsv1.CustomResourceDefinition

// Hold is that of one CRD.
type Hold struct {
	policy policy.Policy
	// stands is true if the policy may be installed, and wasBound if Load has found it with its binding.
	stands, wasBound bool
	// probe is the field manager that only the policy as last written refuses.
	probe string
}

// New returns the Hold of a CRD. Load tells whether it stands.
func New(client *kube.Client, settle kube.Settle, crdName string) *Hold {
	return &Hold{policy: policy.Policy{Client: client, Settle: settle, Name: marks.HoldName(crdName), CRD: crdName}}
}

// Load looks for a hold that an earlier process has left. A user who may not look finds none.
func (h *Hold) Load(ctx context.Context) error {
	found, err := h.policy.Look(ctx)
	h.stands, h.wasBound = found.Exists, found.IsBound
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
	return h.policy.Delete(ctx, true)
}

// Install writes the policy and its binding. Await tells when they are in force.
func (h *Hold) Install(ctx context.Context, c *definition, terms Terms) error {
	h.stands = true
	return h.policy.Wrap(h.apply(ctx, c, terms, false))
}

func (h *Hold) apply(ctx context.Context, c *definition, terms Terms, dryRun bool) error {
	spec := terms.policy(c)
	spec.MatchConditions = h.conditions(terms.Exceptions)
	return h.policy.Apply(ctx, c, nil, spec, dryRun)
}

// Except changes whom a hold that stands lets pass.
func (h *Hold) Except(ctx context.Context, exceptions Exceptions) error {
	return h.policy.Wrap(h.policy.SetConditions(ctx, h.conditions(exceptions)))
}

func (h *Hold) conditions(exceptions Exceptions) []admissionv1.MatchCondition {
	h.probe = probeManager + "-" + rand.Text()[:8]
	return exceptions.conditions(h.probe)
}

// Await returns once the policy as last written is in force.
func (h *Hold) Await(ctx context.Context) error { return h.policy.Await(ctx, h.probe, true) }

// Release deletes the hold, if it stands, and waits until others' writes pass again.
func (h *Hold) Release(ctx context.Context) error {
	if !h.stands {
		return nil
	}
	if err := h.policy.Delete(ctx, false); err != nil {
		return h.policy.Wrap(err)
	}
	h.stands = false
	return h.policy.Await(ctx, probeManager, false)
}
