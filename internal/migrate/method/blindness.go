package method

import (
	"slices"

	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// blindness says where a check without the bridge may see something other than etcd holds,
// because it reads objects at another version than that in which they are stored.
type blindness struct {
	// everywhere is true if nothing is known of the stored shapes.
	everywhere bool
	// stored holds the schemas of those shapes, unless they are all alike.
	stored []*crd.Schema
	target *crd.Schema
}

func (f Facts) blindness(s Strategy) blindness {
	if !s.ReadsArePruned || len(f.LostVersions) > 0 {
		return blindness{everywhere: s.ReadsArePruned}
	}
	b, storage, alike := blindness{target: f.TargetSchema}, crd.Version(f.Old, crd.StorageVersion(f.Old)), true
	for _, v := range f.Old.Spec.Versions {
		b.stored = append(b.stored, f.OldSchemas.Get(crd.GroupKind(f.Old).WithVersion(v.Name)))
		alike = alike && bridge.SameSchema(&v, storage) && !s.hasSteps(v.Name, storage.Name)
	}
	if alike {
		return blindness{}
	}
	return b
}

func (s Strategy) hasSteps(from, to string) bool {
	if s.kind == nil {
		return false
	}
	route, _ := s.kind.Conversion(from, to) // no route has no steps
	return len(effectsOf(route...)) > 0
}

// covers reports whether a value may be other than it looks. One that no step changes, that
// every stored shape has a place for and that holds no others is in plain sight.
func (b blindness) covers(path objpath.Path, changed []objpath.Path) bool {
	if b.everywhere || b.stored == nil {
		return b.everywhere
	}
	node, _ := b.target.At(path)
	isScalar := node != nil && node.Type != "object" && node.Type != "array"
	hides := func(schema *crd.Schema) bool { return !schema.Keeps(path) }
	return !isScalar || slices.ContainsFunc(changed, path.Overlaps) || slices.ContainsFunc(b.stored, hides)
}

// MayBeHidden reports whether a fault may come only from what the live CRD hides.
func (s Strategy) MayBeHidden(f *problem.Fault) bool {
	switch {
	case f.Code == problem.UnaccountedField, f.Code == problem.NotIdempotent, f.Code == problem.NamespaceGone, f.Code == problem.WebhookUnreachable:
		return false
	case s.blindness.covers(f.Path, s.Steps.Changed):
		return true
	}
	return len(s.Steps.BlindWrites) > 0 && (len(f.Path) == 0 || slices.ContainsFunc(s.Steps.BlindWrites, f.Path.Overlaps))
}
