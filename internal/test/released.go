package test

import (
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// noteReleased finds the Migrations of a kind that need no test against the old CRD, which may be nil.
// It returns the kind as it is for the objects of that CRD.
func (p *plan) noteReleased(kind *engine.Kind, old, latest *apiextensionsv1.CustomResourceDefinition) (*engine.Kind, error) {
	if old == nil && p.lastRelease != nil {
		// The kind has never been released, so no object has an earlier shape of its version.
		for _, m := range kind.Migrations {
			p.released[m] = m.Within()
		}
		return kind.Including(len(kind.Migrations)), nil
	}
	kind, assumed, err := acceptance.ForOldCRD(kind, old, latest, p.lastRelease)
	if err != nil {
		return nil, err
	}
	if assumed != nil {
		p.note(Warning, "AssumedReleased", assumed.Position.String(),
			fmt.Sprintf("the old CRD does not say which Migrations it includes; it has the shape that %q leads to, so that one counts as released and was not tested", assumed.Name),
			"if it is new, correct its paths")
	}
	for _, m := range kind.Migrations {
		isSourceGone := old != nil && crd.Version(old, m.From) == nil && crd.Version(latest, m.From) == nil && crd.Version(old, kind.Latest()) != nil
		p.released[m] = m.Age() <= kind.Included() || isSourceGone
	}
	return kind, nil
}
