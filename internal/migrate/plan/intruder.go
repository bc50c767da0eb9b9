package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/admit"
	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/objpath"
)

// Intruder is a CRD that has stood in place of a run's bridge. Under it, any write to an
// object has pruned what it has no place for.
type Intruder struct {
	// Part is the number of the part of the backup that tells of it. Later entries are from after its time.
	Part int

	// schemas are those of the versions at which a write could prune.
	schemas  []*crd.Schema
	converts bool
}

// NewIntruder returns the Intruder for a CRD.
func NewIntruder(c *definition, part int) (Intruder, error) {
	in := Intruder{Part: part, converts: bridge.HasWebhook(c.Spec)}
	for _, v := range c.Spec.Versions {
		if !v.Served && !v.Storage {
			continue
		}
		schema, err := crd.NewSchema(c, v.Name)
		if err != nil {
			return in, err
		}
		in.schemas = append(in.schemas, schema)
	}
	return in, nil
}

// holdsFor asks each version. A webhook takes a value to the version that has a place for it.
func (in Intruder) holdsFor(prunes func(*crd.Schema) bool) bool {
	if in.converts {
		return !slices.ContainsFunc(in.schemas, func(s *crd.Schema) bool { return !prunes(s) })
	}
	return slices.ContainsFunc(in.schemas, prunes)
}

func (in Intruder) prunes(path objpath.Path) bool {
	return in.holdsFor(func(s *crd.Schema) bool { return !method.Keeps(s, path) })
}

// wouldPrune reports whether an object has data that it has no place for, but for some paths.
func (in Intruder) wouldPrune(object *jsontree.Node, except []objpath.Path) bool {
	counts := func(path objpath.Path) bool { return !slices.ContainsFunc(except, path.Under) }
	return in.holdsFor(func(s *crd.Schema) bool { return slices.ContainsFunc(admit.Lost(s, object), counts) })
}

type intruders []Intruder

func (all intruders) prune(path objpath.Path) bool {
	return slices.ContainsFunc(all, func(in Intruder) bool { return in.prunes(path) })
}

// haveDefault reports whether a write under one of them could have stored a value by itself.
func (all intruders) haveDefault(path objpath.Path, value *jsontree.Node) bool {
	return slices.ContainsFunc(all, func(in Intruder) bool {
		return slices.ContainsFunc(in.schemas, func(s *crd.Schema) bool { return hasDefault(s, path, value) })
	})
}

func hasDefault(s *crd.Schema, path objpath.Path, value *jsontree.Node) bool {
	node, _ := s.At(path)
	if node == nil || node.Default.Object == nil {
		return false
	}
	own, _ := jsontree.FromAny(node.Default.Object) // it was JSON before
	return jsontree.Equal(own, value)
}

// intrudersSinceBackup returns those that have stood since the object's latest entry was made.
func (o Object) intrudersSinceBackup() intruders {
	latest := o.History.Latest()
	// An entry that restores a spec does not settle the matter until it has been written.
	if latest == nil || latest.Restored && !latest.Made && o.Progress != Done {
		return o.Intruders
	}
	return slices.DeleteFunc(slices.Clone(o.Intruders), func(in Intruder) bool { return in.Part < latest.Number })
}
