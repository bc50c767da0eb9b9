package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// ReturnedCRD is one that may have been installed since the run before. Under it, any write to an
// object has pruned what it has no place for.
type ReturnedCRD struct {
	// schemas are those of the versions at which a write could prune.
	schemas  []*crd.Schema
	converts bool
}

// NewReturnedCRD returns the ReturnedCRD for a CRD.
func NewReturnedCRD(c *definition) (ReturnedCRD, error) {
	r := ReturnedCRD{converts: bridge.HasWebhook(c.Spec)}
	for _, v := range c.Spec.Versions {
		if !v.Served && !v.Storage {
			continue
		}
		schema, err := crd.NewSchema(c, v.Name)
		if err != nil {
			return r, err
		}
		r.schemas = append(r.schemas, schema)
	}
	return r, nil
}

// holdsFor asks each version. A webhook takes a value to the version that has a place for it.
func (r ReturnedCRD) holdsFor(prunes func(*crd.Schema) bool) bool {
	if r.converts {
		return !slices.ContainsFunc(r.schemas, func(s *crd.Schema) bool { return !prunes(s) })
	}
	return slices.ContainsFunc(r.schemas, prunes)
}

func (r ReturnedCRD) prunes(path objpath.Path) bool {
	return r.holdsFor(func(s *crd.Schema) bool { return !s.Keeps(path) })
}

type returnedCRDs []ReturnedCRD

func (all returnedCRDs) prune(path objpath.Path) bool {
	return slices.ContainsFunc(all, func(r ReturnedCRD) bool { return r.prunes(path) })
}

// haveDefault reports whether a write under one of them could have stored a value by itself.
func (all returnedCRDs) haveDefault(path objpath.Path, value *jsontree.Node) bool {
	return slices.ContainsFunc(all, func(r ReturnedCRD) bool {
		return slices.ContainsFunc(r.schemas, func(s *crd.Schema) bool { return hasDefault(s, path, value) })
	})
}

func hasDefault(s *crd.Schema, path objpath.Path, value *jsontree.Node) bool {
	if s == nil {
		return false
	}
	node, _ := s.At(path)
	if node == nil || node.Default.Object == nil {
		return false
	}
	own, _ := jsontree.FromAny(node.Default.Object) // it was JSON before
	return jsontree.Equal(own, value)
}
