package acceptance

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// ForOldCRD returns a kind as it is for the objects of the old CRD: it includes the Migrations that have shipped.
// kind and old may be nil. released holds the old release's own Migrations, and is nil where those are not known.
//
// assumed is a Migration that is included although nothing records that: the new CRD says that it includes
// it, and the old CRD has the shape that it leads to. A tag cannot be annotated afterwards.
func ForOldCRD(kind *engine.Kind, old, next *definition, released *engine.Set) (_ *engine.Kind, assumed *engine.Migration, err error) {
	if kind, err = history.Of(kind, old); err != nil || kind == nil || old == nil {
		return kind, nil, err
	}
	if released != nil {
		age := kind.Included()
		for _, m := range kind.Migrations {
			if shipped := released.Kind(kind.GroupKind); shipped != nil && slices.ContainsFunc(shipped.Migrations, func(s *engine.Migration) bool { return IsSameMigration(s, m) }) {
				age = max(age, m.Age())
			}
		}
		return kind.Including(age), nil, nil
	}
	last := kind.Named(next.Annotations[marks.IncludesAnnotation])
	if last == nil || last.Age() <= kind.Included() {
		return kind, nil, nil
	}
	for _, m := range slices.Backward(kind.Migrations[kind.Included():last.Age()]) {
		if m.Within() && hasBeenThrough(m, crd.RootOf(old, m.From), crd.RootOf(next, m.From)) {
			return kind.Including(m.Age()), m, nil
		}
	}
	return kind, nil, nil
}

// IsSameMigration reports whether two Migrations have one name and the same steps.
func IsSameMigration(a, b *engine.Migration) bool { return a.Name == b.Name && a.Digest == b.Digest }

// hasBeenThrough reports whether a Migration changes a schema's shape, and the old schema shows all of that change.
func hasBeenThrough(m *engine.Migration, old, next *props) (isShown bool) {
	if old == nil || next == nil {
		return false
	}
	steps := coverage.Of([]engine.Hop{{Migration: m}})
	for i, e := range steps {
		changesShape := e.Input == engine.Takes || e.Deletes() || e.Output == engine.Reshaped || e.Output == engine.Cast
		if !changesShape {
			continue
		}
		before, after := crd.NodeAt(old, e.Path), crd.NodeAt(next, e.Path)
		if typeOf(before) != typeOf(after) {
			return false
		}
		switch {
		case e.Input == engine.Takes:
			isShown = isShown || crd.NodeAt(old, steps[i+1:].Trace(e.To).Path) != nil && (before == nil || e.To.Under(e.Path))
		case e.Deletes():
			isShown = isShown || before == nil
		default:
			isShown = isShown || before != nil
		}
	}
	return isShown
}

func typeOf(node *props) string {
	if node == nil {
		return "none"
	}
	return node.Type
}
