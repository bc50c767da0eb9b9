// Package guard owns the admission policy that a run leaves behind. It refuses the changes which would lose
// the migrated values: another release's CRD, an unconverted manifest, and the earlier operator.
package guard

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/policy"
)

type definition = apiextensionsv1.CustomResourceDefinition

// probeManager starts the name of the field manager that only the guard as last written refuses.
const probeManager = "crdshift-guard-probe-"

// Guard is that of one CRD.
type Guard struct {
	policy policy.Policy
	// installed is true if the policy is there, and isBound if its binding is too.
	installed, isBound bool
	// record is the policy's annotation. It is "" for the guard of a release that wrote none.
	record string
}

// Load looks for a CRD's guard. A user who may not look finds none.
func Load(ctx context.Context, client *kube.Client, settle kube.Settle, crdName string) (*Guard, error) {
	g := &Guard{policy: policy.Policy{Client: client, Settle: settle, Name: marks.GuardName(crdName), CRD: crdName}}
	found, err := g.policy.Look(ctx)
	g.installed, g.isBound, g.record = found.Exists, found.IsBound, found.Annotations[marks.GuardAnnotation]
	return g, err
}

// Installed reports whether the policy is there.
func (g *Guard) Installed() bool { return g.installed }

// InForce reports whether it is there with its binding.
func (g *Guard) InForce() bool { return g.isBound }

// Terms returns what the installed guard protects on a CRD. They are empty if it is not that CRD's.
func (g *Guard) Terms(c *definition) (Terms, error) {
	var terms Terms
	if g.record == "" {
		return terms, nil
	}
	if err := json.Unmarshal([]byte(g.record), &terms); err != nil || terms.Format != format {
		return Terms{}, fmt.Errorf("the annotation %s of ValidatingAdmissionPolicy %s is damaged, or from a newer crdshift", marks.GuardAnnotation, g.policy.Name)
	}
	if terms.UID != c.UID {
		return Terms{}, nil
	}
	return terms, nil
}

// Try is Install as a dry run. Its error says why the cluster or the user can have no guard.
func (g *Guard) Try(ctx context.Context, c *definition) error {
	return g.policy.Apply(ctx, c, nil, Terms{UID: c.UID}.policy(c, probeManager), true)
}

// Install writes the guard, unless it has these terms. Await tells when they are in force.
func (g *Guard) Install(ctx context.Context, c *definition, terms Terms) (changed bool, _ error) {
	record, err := json.Marshal(terms)
	if err != nil || g.isBound && g.record == string(record) {
		return false, err
	}
	g.record = string(record)
	err = g.policy.Apply(ctx, c, map[string]string{marks.GuardAnnotation: g.record}, terms.policy(c, g.probe()), false)
	g.installed, g.isBound = true, err == nil
	return true, g.policy.Wrap(err)
}

func (g *Guard) probe() string {
	return fmt.Sprintf("%s%.4x", probeManager, sha256.Sum256([]byte(g.record)))
}

// Await returns once the guard as last written is in force.
func (g *Guard) Await(ctx context.Context) error { return g.policy.Await(ctx, g.probe(), true) }

// Remove deletes the guard, if it is there, and waits until it refuses nothing.
func (g *Guard) Remove(ctx context.Context) error {
	if !g.installed {
		return nil
	}
	if err := g.policy.Delete(ctx, false); err != nil {
		return g.policy.Wrap(err)
	}
	g.installed, g.isBound = false, false
	return g.policy.Await(ctx, g.probe(), false)
}
