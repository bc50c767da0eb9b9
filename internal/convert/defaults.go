package convert

import (
	"fmt"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// migrateWithDefaults migrates a manifest so that it goes on meaning what it
// did. A cluster holds it with the old defaults filled in: wherever that object,
// migrated, differs from the migrated manifest under the new defaults, the
// value is written out.
func (o *object) migrateWithDefaults() (migrated, error) {
	plain, err := o.migrate(o.before, false)
	old, target := o.oldSchemas.Get(o.gvk), o.targetSchema(o.gvk)
	if old == nil || target == nil || o.hasNewShape(old, target) {
		return plain, err
	}
	steps := o.steps[o.gvk]
	// A default must not compete with a value that is already where it would move to.
	unopposed := func(path objpath.Path) bool {
		fate := steps.Trace(path)
		return fate.Removed || o.before.Find(fate.Path) == nil || path.Under(fate.Path)
	}
	if err != nil {
		// A step may count on a field that the API server always fills.
		read := withDefaults(old, o.before, func(path objpath.Path) bool { return unopposed(path) && o.stepThatInspects(path) != nil })
		if plain, err = o.migrate(read, false); err != nil {
			return plain, err
		}
		for _, change := range jsontree.Diff(o.before, read) {
			o.note(Pinned, change.Path, "%s, the old default, which a step reads", brief(read.Find(change.Path).Bytes()))
		}
	}
	stored, err := o.migrate(withDefaults(old, o.before, unopposed), false)
	if err != nil {
		return plain, fmt.Errorf("with the old CRD's defaults: %w", err)
	}
	all := func(objpath.Path) bool { return true }
	p := pinning{object: o, plain: plain, stored: stored.value, target: target}
	p.pin(nil, withDefaults(target, plain.value, all), withDefaults(target, stored.value, all))
	return plain, nil
}

// hasNewShape reports whether a manifest has a field that only the new schema
// of its version knows. It was written for the new defaults, or is converted already.
func (o *object) hasNewShape(old, target *crd.Schema) bool {
	found := false
	if old.GroupVersionKind() == target.GroupVersionKind() {
		o.before.Walk(func(path objpath.Path, _ *jsontree.Node) bool {
			wasKept := old.Keeps(path)
			if target.Keeps(path) && !wasKept {
				found = true
			}
			return wasKept && !found
		})
	}
	return found
}

// withDefaults returns value with those defaults of s that are wanted, outside status.
func withDefaults(s *crd.Schema, value *jsontree.Node, wanted func(objpath.Path) bool) *jsontree.Node {
	filled := value.Map()
	s.Default(filled)
	full, err := jsontree.FromAny(filled)
	if value = value.Clone(); err != nil {
		return value // it cannot be, since all in it came from JSON
	}
	full.Walk(func(path objpath.Path, n *jsontree.Node) bool {
		if len(path) == 0 {
			return true
		}
		own, last := value.Find(path), path[len(path)-1]
		if path[0].Name == "status" || own != nil && (!own.Is(jsontree.Null) || n.Is(jsontree.Null)) {
			return path[0].Name != "status"
		}
		if last.Kind == objpath.Field && wanted(path) {
			value.Find(path[:len(path)-1]).Set(last.Name, n)
		}
		return false
	})
	return value
}

type pinning struct {
	*object
	plain  migrated
	stored *jsontree.Node
	target *crd.Schema
}

// pin compares, at a path, what the manifest would now mean with what it meant.
func (p pinning) pin(path objpath.Path, now, meant *jsontree.Node) {
	own, stored := p.plain.value.Find(path), p.stored.Find(path)
	if !p.target.Keeps(path) || stored == nil || now != nil && jsontree.Equal(now, meant) {
		return
	}
	if own.IsContainer() && stored.Is(own.Kind()) && (own.Is(jsontree.Object) || own.Len() == stored.Len()) {
		for i := range stored.Members() {
			step := objpath.Path{stored.Segment(i)}
			p.pin(path.Join(step...), now.Find(step), meant.Find(step))
		}
		return
	}
	if last := path[len(path)-1]; last.Kind == objpath.Field && (own == nil || own.Is(jsontree.Null) || !p.wasWritten(path)) {
		p.plain.value.Find(path[:len(path)-1]).Set(last.Name, stored)
		instead := "the new CRD has none"
		if now != nil {
			instead = "it would now be " + brief(now.Bytes())
		}
		p.note(Pinned, path, "%s, the old default; %s", brief(stored.Bytes()), instead)
	}
}

// wasWritten reports whether the value at a path is the manifest's own, and no step's.
func (p pinning) wasWritten(path objpath.Path) bool {
	if p.plain.result == nil {
		return true
	}
	sources, derived := p.plain.result.Origin(path)
	return len(sources) > 0 && !derived
}
