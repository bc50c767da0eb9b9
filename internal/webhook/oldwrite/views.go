package oldwrite

import (
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/webhook/expansion"
)

// findOldFields keeps only the outermost, and none that is stored already.
func (w *write) findOldFields() {
	w.age = len(w.shapes.Hops)
	seen := map[string]bool{}
	add := func(f expansion.Field, path objpath.Path, value *jsontree.Node) {
		if jsontree.Equal(value, w.Stored.Find(path)) {
			return
		}
		w.age = min(w.age, f.Hop)
		for _, guard := range f.Guards {
			w.guards = append(w.guards, beside(guard, path))
		}
		for end := range path {
			if seen[path[:end+1].String()] {
				return
			}
		}
		seen[path.String()] = true
		w.old = append(w.old, path)
	}
	fields := slices.Clone(w.shapes.Fields)
	slices.SortStableFunc(fields, func(a, b expansion.Field) int { return len(a.Path) - len(b.Path) })
	for _, f := range fields {
		w.Object.Each(f.Path, func(path objpath.Path, value *jsontree.Node) {
			if f.Into == "" || !value.Is(jsontree.Object) {
				add(f, path, value)
				return
			}
			if len(w.strangersIn(f, value)) == 0 {
				return
			}
			for _, m := range value.Members() {
				if m.Key != f.Into && !w.Defaults.Has(m.Key, m.Value) {
					add(f, path.Join(objpath.Key(m.Key)), m.Value)
				}
			}
		})
	}
}

// strangersIn returns the children that the new shape does not have, of a field that moves into its own child.
func (w *write) strangersIn(f expansion.Field, value *jsontree.Node) []jsontree.Member {
	return slices.DeleteFunc(slices.Clone(value.Members()), func(m jsontree.Member) bool { return m.Key == f.Into || w.Defaults.IsSibling(m.Key) })
}

// checkConverted refuses a stranger that the steps have left. The schema of such a field may keep anything.
func (w *write) checkConverted(result *jsontree.Node) (err error) {
	for _, f := range w.shapes.Fields {
		if f.Into == "" || !w.Defaults.IsSibling(f.Into) {
			continue
		}
		result.Each(f.Path, func(path objpath.Path, value *jsontree.Node) {
			for _, m := range w.strangersIn(f, value) {
				if stranger := path.Join(objpath.Key(m.Key)); value.Is(jsontree.Object) && w.Stored.Find(stranger) == nil {
					err = fmt.Errorf("%s is no field of the new shape, and the steps do not move it: use %s", stranger, path.Join(objpath.Key(f.Into)))
				}
			}
		})
	}
	return err
}

// views are what the steps run on.
type views struct {
	// rest is the object without its old fields, in the new shape.
	rest *jsontree.Node
	// without is rest in the old shape, and with has the old fields too.
	without, with *jsontree.Node
	// guessed holds the computed fields for which some operand is neither sent nor to be had from rest.
	guessed []guess
}

type guess struct{ output, missing objpath.Path }

func (w *write) views() (v views, _ error) {
	stripped := w.Object.Clone()
	for _, path := range slices.Backward(w.old) {
		remove(stripped, path)
	}
	rest, err := w.run(stripped, partial) // for the values that only change their form
	if err != nil {
		return v, err
	}
	v.rest = rest.value
	if len(w.old) == 0 {
		v.without, v.with = v.rest, w.Object
		return v, nil
	}
	if v.without, err = engine.RunBack(w.shapes.Hops[w.age:], w.withoutGuards(stripped, v.rest)); err != nil {
		return v, err
	}
	v.with = v.without.Clone()
	computed := w.dropOutputs(&v)
	for _, path := range w.old {
		if !overlay(v.with, path, w.Object.Find(path)) {
			return v, fmt.Errorf("%s has no place beside the new fields: send the whole object in one shape", path)
		}
	}
	for _, g := range computed {
		if v.with.Find(g.missing) == nil {
			v.guessed = append(v.guessed, g)
		}
	}
	return v, nil
}

// withoutGuards returns rest without the fields that would keep steps from the old ones: the
// guards, and whatever the steps have made up for the object with no old fields.
func (w *write) withoutGuards(stripped, rest *jsontree.Node) *jsontree.Node {
	paths := slices.Clone(w.guards)
	for _, c := range jsontree.Diff(stripped, rest) {
		if c.Old == nil {
			paths = append(paths, c.Path)
		}
	}
	if len(paths) == 0 {
		return rest
	}
	out := rest.Clone()
	for _, path := range paths {
		if len(path) > 0 && out.Find(path) != nil {
			out.Find(path[:len(path)-1]).Delete(path[len(path)-1].Name)
		}
	}
	return out
}

// dropOutputs takes out what a step without an inverse has made of the old fields before, so that it
// runs again. It returns the computed ones, with each of their operands that is an old field.
func (w *write) dropOutputs(v *views) (computed []guess) {
	for _, o := range w.outputs[w.age]() {
		for _, old := range w.old {
			if !slices.ContainsFunc(o.Reads, old.Overlaps) {
				continue
			}
			for _, pattern := range o.Paths {
				path := beside(pattern, old)
				if v.with.Find(path) == nil {
					continue
				}
				remove(v.with, path)
				if !o.Computed {
					remove(v.without, path) // and so its parts that the write leaves out stay
					continue
				}
				for _, operand := range o.Operands {
					if w.isOldField(operand) {
						computed = append(computed, guess{path, beside(operand, old)})
					}
				}
			}
		}
	}
	return computed
}

func (w *write) isOldField(pattern objpath.Path) bool {
	return slices.ContainsFunc(w.shapes.Fields, func(f expansion.Field) bool { return pattern.Under(f.Path) })
}

// checkOperands refuses a patch of one among several old fields, where no step leads back to the others.
func (w *write) checkOperands(guessed []guess, result *jsontree.Node) error {
	for _, g := range guessed {
		sent := w.Object.Find(g.output)
		isLeftOver := sent != nil && jsontree.Equal(sent, w.Stored.Find(g.output)) && !w.isDefault(g.output, sent)
		if isLeftOver && !w.owners.IsApply() && !jsontree.Equal(sent, result.Find(g.output)) {
			return fmt.Errorf("%s is made from %s too, which this write does not have: send both, or write %[1]s itself", g.output, g.missing)
		}
	}
	return nil
}

// beside returns the match of a pattern that is in the same elements as a path.
func beside(pattern, path objpath.Path) objpath.Path {
	out := slices.Clone(pattern)
	for i := 0; i < min(len(out), len(path)) && path[:i+1].Under(out[:i+1]); i++ {
		out[i] = path[i]
	}
	return out
}

// remove deletes a field, and the objects that this empties.
func remove(object *jsontree.Node, path objpath.Path) {
	for end := len(path); end > 0 && path[end-1].Kind == objpath.Field; end-- {
		parent := object.Find(path[:end-1])
		if parent.Delete(path[end-1].Name) == nil || parent.Len() > 0 {
			return
		}
	}
}

// overlay writes a value as a merge patch would, and reports whether the path leads anywhere.
func overlay(n *jsontree.Node, path objpath.Path, value *jsontree.Node) bool {
	if len(path) == 0 {
		if !n.Is(jsontree.Object) || !value.Is(jsontree.Object) {
			*n = *value.Clone()
			return true
		}
		return !slices.ContainsFunc(value.Members(), func(m jsontree.Member) bool { return !overlay(n, objpath.Of(m.Key), m.Value) })
	}
	next := n.Find(path[:1])
	if next == nil && path[0].Kind == objpath.Field && n.Is(jsontree.Object) {
		next = jsontree.NewObject()
		n.Set(path[0].Name, next)
	}
	return next != nil && overlay(next, path[1:], value)
}
