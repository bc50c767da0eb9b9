// Package expansion makes what lets a cluster take writes in a version's old shapes: a CRD with
// stubs for the old fields, and the configuration that sends such writes to the webhook.
// Package oldwrite converts them, and crd.Contracted takes the stubs out again.
package expansion

import (
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
)

// Span is a stretch of a kind's history. Both ends are Migrations within a version, and belong to it.
type Span struct {
	Kind        *engine.Kind
	First, Last *engine.Migration
}

// SpanAfter returns the span of all that follows an age. ok is false if nothing within a version does. kind may be nil.
func SpanAfter(kind *engine.Kind, age int) (s Span, ok bool) {
	if kind == nil {
		return s, false
	}
	within := slices.DeleteFunc(slices.Clone(kind.Migrations[age:]), func(m *engine.Migration) bool { return !m.Within() })
	if len(within) == 0 {
		return s, false
	}
	return Span{kind, within[0], within[len(within)-1]}, true
}

// Find returns the last Migration within a version that has a digest, or nil.
func Find(kind *engine.Kind, digest string) *engine.Migration {
	for _, m := range slices.Backward(kind.Migrations) {
		if m.Within() && m.Digest == digest {
			return m
		}
	}
	return nil
}

// Shapes is what the steps tell of the shapes that one version has had during a span.
type Shapes struct {
	Hops []engine.Hop
	// Fields are those that the steps give up, the oldest first.
	Fields []Field

	steps coverage.Steps
	// inputs holds, for each of the steps, where its field is in the object as that comes to its Migration.
	inputs [][]objpath.Path
	// starts holds the index of each hop's first step.
	starts []int
}

// Field is one that only an old shape has.
type Field struct {
	Path objpath.Path
	// Hop is the index of the Migration that gives it up.
	Hop int
	// Moved is true if a move takes it elsewhere.
	Moved bool
	// Into, for a move into the field's own child, is the name of that. Its other children may be old.
	Into string
	// Guards are the fields that the steps make, and whose presence keeps this one's step from running again.
	Guards []objpath.Path
}

// Shapes returns those of a version. It has no Hops if the span leaves the version alone.
func (s Span) Shapes(version string) *Shapes {
	shapes := new(Shapes)
	if s.First.Age() <= s.Last.Age() {
		// Within one version there is always a way.
		shapes.Hops, _ = s.Kind.Between(engine.Shape{Version: version, Age: s.First.Age() - 1}, engine.Shape{Version: version, Age: s.Last.Age()})
	}
	for hop := range shapes.Hops {
		steps := coverage.Of(shapes.Hops[hop : hop+1])
		shapes.starts = append(shapes.starts, len(shapes.steps))
		shapes.steps = append(shapes.steps, steps...)
		for i, e := range steps {
			inputs := inputsOf(steps[:i], e.Path)
			shapes.inputs = append(shapes.inputs, inputs)
			for _, path := range inputs {
				shapes.addField(e, Field{Path: path, Hop: hop, Moved: e.Input == engine.Takes, Guards: guardsOf(steps, i)})
			}
		}
	}
	for _, f := range shapes.Fields {
		for i, guard := range f.Guards {
			f.Guards[i] = coverage.Of(shapes.Hops[f.Hop+1:]).Trace(guard).Path
		}
	}
	return shapes
}

func (s *Shapes) addField(e engine.Effect, f Field) {
	if !f.Moved && !e.Deletes() || len(f.Path) == 0 {
		return
	}
	if f.Moved && e.To.Under(e.Path) {
		f.Into = e.To[len(e.Path)].Name
	}
	s.Fields = append(s.Fields, f)
}

// guardsOf returns those of one of a Migration's steps, in the paths after that Migration.
func guardsOf(steps coverage.Steps, step int) (guards []objpath.Path) {
	if !steps[step].Conditional {
		return nil
	}
	for i, e := range steps[:step+1] {
		if i < step && e.Output != engine.Steps {
			continue
		}
		for j, later := range steps[i+1:] {
			if !computes(later) && later.Input != engine.Copies {
				continue
			}
			made := later.Writes()[0]
			if fate := steps[i+j+2:].Trace(made); !fate.Removed && slices.ContainsFunc(e.Reads, func(read objpath.Path) bool { return read.Under(made) }) {
				guards = append(guards, fate.Path)
			}
		}
	}
	return guards
}

// inputsOf returns where a value may have been before some steps.
func inputsOf(earlier coverage.Steps, path objpath.Path) []objpath.Path {
	origins, _ := earlier.Origins(path)
	return slices.DeleteFunc(origins, func(origin objpath.Path) bool {
		return slices.ContainsFunc(earlier, func(e engine.Effect) bool {
			return e.Input == engine.Takes && !e.Conditional && !e.To.Overlaps(e.Path) && origin.Under(e.To)
		})
	})
}

// Output is a field that a step fills from others.
type Output struct {
	// Paths are where it is in an object that has gone back, if the step has no inverse.
	Paths []objpath.Path
	// Reads are the fields that decide on the step or on its value, and Operands those that make the value.
	Reads, Operands []objpath.Path
	// Computed is true for CEL, and false for a move or a copy.
	Computed bool
}

// Outputs returns those of the hops from one on, in the paths that the object has before that.
func (s *Shapes) Outputs(hop int) (outputs []Output) {
	steps := s.steps[s.starts[hop]:]
	for i, e := range steps {
		origins := func(paths ...objpath.Path) (all []objpath.Path) {
			for _, path := range paths {
				found, _ := steps[:i].Origins(path)
				all = append(all, found...)
			}
			return all
		}
		switch {
		case e.Output == engine.Carried:
			outputs = append(outputs, Output{Paths: origins(e.To), Reads: origins(e.Path)})
		case computes(e) && !slices.ContainsFunc(e.Operands(), func(p objpath.Path) bool { return p.Under(e.Path) }):
			outputs = append(outputs, Output{Paths: origins(e.Path), Reads: origins(fieldsAmong(e, e.Reads)...), Operands: e.Operands(), Computed: true})
		}
	}
	return outputs
}

func computes(e engine.Effect) bool {
	return e.Assigns() && !e.Deletes()
}

// fieldsAmong leaves out the reads of all that is around a step's own field.
func fieldsAmong(e engine.Effect, reads []objpath.Path) []objpath.Path {
	return slices.DeleteFunc(slices.Clone(reads), e.Path.Under)
}

// Advice says what to write in place of an old field.
func (s *Shapes) Advice(path objpath.Path) string {
	var places []string
	add := func(path objpath.Path) {
		if text := path.String(); !slices.Contains(places, text) {
			places = append(places, text)
		}
	}
	path = path.Pattern()
	for _, p := range append([]objpath.Path{path}, s.fieldsBelow(path)...) {
		if fate := s.steps.Trace(p); !fate.Removed && !slices.Equal(fate.Path, p) {
			add(fate.Path)
			if len(p) == len(path) {
				break
			}
		}
	}
	for i, e := range s.steps {
		at := s.steps[:i].Trace(path)
		isSource := computes(e) && slices.ContainsFunc(fieldsAmong(e, e.Reads), at.Path.Overlaps) || e.Input == engine.Copies && e.Path.Overlaps(at.Path)
		if !isSource || at.Removed {
			continue
		}
		if fate := s.steps[i+1:].Trace(e.Writes()[0]); !fate.Removed {
			add(fate.Path)
		}
	}
	if len(places) == 0 {
		return "leave it out"
	}
	return "use " + strings.Join(places, " and ")
}

func (s *Shapes) fieldsBelow(path objpath.Path) (below []objpath.Path) {
	for _, f := range s.Fields {
		if len(f.Path) > len(path) && f.Path.Under(path) {
			below = append(below, f.Path)
		}
	}
	return below
}

// writes reports whether a step may change what is at a path, or in it.
func (s *Shapes) writes(path objpath.Path) bool { return writesAny(s.steps, path) }

func writesAny(steps coverage.Steps, path objpath.Path) bool {
	return slices.ContainsFunc(steps, func(e engine.Effect) bool { return slices.ContainsFunc(e.Writes(), path.Overlaps) })
}

// destinations returns where the values end up that the steps write.
func (s *Shapes) destinations() (paths []objpath.Path) {
	for i, e := range s.steps {
		written := e.Writes()
		if len(written) == 0 || e.Deletes() {
			continue
		}
		if fate := s.steps[i+1:].Trace(written[len(written)-1]); !fate.Removed {
			paths = append(paths, fate.Path)
		}
	}
	return paths
}
