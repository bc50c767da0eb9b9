package test

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// addMove adds the stage from a move's source, as its CRD stores it, to the new release. It reports whether that has the destination.
func (p *plan) addMove(m *engine.Migration, opts Options) (bool, error) {
	if history.Journey(p.set, m.GroupKind.WithVersion(m.From), 0, opts.CRDs) == nil {
		p.note(Warning, "NoCRD", m.GroupKind.Kind, fmt.Sprintf("no CRD was given for %s, so only golden files test the move there", m.Destination), "")
		return false, nil
	}
	source := cmp.Or(crd.Find(opts.OldCRDs, m.GroupKind), crd.Find(opts.CRDs, m.GroupKind))
	isShipped := slices.ContainsFunc(opts.Released.Moves(), func(r *engine.Migration) bool { return acceptance.IsSameMigration(r, m) })
	if source == nil && isShipped {
		return true, nil
	}
	if source == nil {
		// With the release before given, this one's move is history.
		severity := Warning
		if len(opts.OldCRDs) == 0 && len(p.set.Kinds()) == 0 {
			severity = Error
		}
		p.note(severity, "NothingTested", m.GroupKind.Kind, fmt.Sprintf("without the schema of %s, no object could be generated for its move", m.GroupKind), "give its CRD with --old-crd")
		return true, nil
	}
	kind, err := history.Of(p.set.Kind(m.GroupKind), source)
	if err != nil {
		return false, err
	}
	from := m.GroupKind.WithVersion(crd.StorageVersion(source))
	if source.Spec.Conversion != nil && source.Spec.Conversion.Webhook != nil && crd.Version(source, m.From) != nil {
		from.Version = m.From
	}
	journey := history.Journey(p.set, from, kind.Included(), opts.CRDs)
	p.stages = append(p.stages, &stage{
		set: p.set, journey: journey, hops: journey.Hops, steps: coverage.Of(journey.Hops), schemas: p.latest,
		source: cmp.Or(p.old.Get(from), p.latest.Get(from)), target: p.latest.Get(journey.To),
	})
	return true, nil
}

// checkNamespace fits a moved object to the new kind's scope, as migrate does.
func (t *trial) checkNamespace(v *verdict, moved *jsontree.Node) {
	switch {
	case !t.target.Namespaced():
		moved.Get("metadata").Delete("namespace")
	case !t.source.Namespaced() && moved.Get("metadata", "namespace") == nil:
		v.fail("Invalid", "metadata.namespace", "the new kind has namespaces, and the result has none", "add a step that sets metadata.namespace")
	}
}
