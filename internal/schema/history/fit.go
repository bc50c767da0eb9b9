package history

import (
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// Fields tells for each version of a CRD whether pruning keeps a path.
func Fields(c *definition) map[string]func(objpath.Path) bool {
	fields := map[string]func(objpath.Path) bool{}
	for _, version := range crd.VersionNames(c) {
		s, _ := crd.NewSchema(c, version) // whoever needs the schema reports a bad one
		fields[version] = s.Keeps
	}
	return fields
}

// Misfits counts the values of an object that a schema would prune or refuse.
func Misfits(s *crd.Schema, object *jsontree.Node) int {
	return len(schemacheck.Lost(s, object)) + len(schemacheck.Judge(s, object.Map(), schemacheck.Create).Errors)
}

// Reused returns the fields that a CRD declares although a pending Migration gives up their
// names, and that a later run would therefore take for old ones.
func Reused(kind *engine.Kind, c *definition) (all []engine.Reuse) {
	if kind == nil {
		return nil
	}
	for _, version := range crd.VersionNames(c) {
		s, err := crd.NewSchema(c, version)
		if err != nil {
			continue // whoever needs the schema reports that
		}
		all = append(all, kind.Reused(version, func(path objpath.Path) bool {
			node, _ := s.At(path)
			return node != nil
		})...)
	}
	return all
}

// Upgrade is the way of a kind's objects from one schema to another.
type Upgrade struct {
	// Kind is as it is for the objects of Old.
	Kind *engine.Kind
	// Old is that of the object's version. Either schema may be nil.
	Old, Target *crd.Schema
}

// For returns the kind as it is for one object, which may be older than the old schema, or as
// new as the target. doubt is a value whose name may be meant in another sense than it is taken in.
func (u Upgrade) For(object *jsontree.Node, to string, options engine.Options) (_ *engine.Kind, doubt *jsontree.Change) {
	kind := u.Kind.Settled()
	if kind.Included() == 0 {
		return u.forOld(), nil
	}
	if u.Old != nil {
		misfits := Misfits(u.Old, object)
		if misfits == 0 {
			return u.forOld(), nil
		}
		if u.Target != nil && misfits <= Misfits(u.Target, object) {
			kind = u.Kind
		}
	}
	if u.Target == nil {
		return u.Kind.OrSettled(object.Bytes(), to, options)
	}
	return kind.IncludingFor(object.Bytes(), to, options, func(result *jsontree.Node) int { return Misfits(u.Target, result) })
}

// forOld returns the kind for an object of the old schema. With no record, the fields of that tell its age.
func (u Upgrade) forOld() *engine.Kind {
	if u.Old == nil || u.Target == nil || u.Old.GroupVersionKind() == u.Target.GroupVersionKind() {
		return u.Kind
	}
	if u.Kind.Included() > 0 {
		return u.Kind.Before(u.Kind.Included())
	}
	return u.Kind.Before(u.Kind.AgeAllowedBy(u.Old.GroupVersionKind().Version, u.Old.Keeps))
}
