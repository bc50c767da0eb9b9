package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Each step states its conduct in its own file: what it does with the value at its path, what it puts out, and,
// by its method pass, where the values below that path go. All other code goes by that, and not by a step's name.

// Input is what a step does with the value at its Path.
type Input uint8

// The inputs.
const (
	// Ignores it, or reads it only through CEL.
	Ignores Input = iota + 1
	// Copies it and leaves it, or Takes it away, to To.
	Copies
	Takes
	// Drops it whole, or Thins it: drops some of it, or all, depending on the value.
	Drops
	Thins
	// Edits it where it is, or Replaces it whatever it was.
	Edits
	Replaces
)

// Output is what a step puts out.
type Output uint8

// The outputs.
const (
	// Nothing new.
	Nothing Output = iota + 1
	// Carried is the input, at To.
	Carried
	// Declared is no value, but says that the field may have one.
	Declared
	// Filler is a value for a field that has none, and Computed one from CEL for any.
	Filler
	Computed
	// Translated is a scalar from Table, Cast a value of another type, and Reshaped the same values in another container.
	Translated
	Cast
	Reshaped
	// Opaque is whatever a Go function makes.
	Opaque
	// Verdict is a refusal of the object, Question a todo, Emitted another object, and Steps what a block holds.
	Verdict
	Question
	Emitted
	Steps
)

// Writes returns the paths whose values the step may change.
func (e Effect) Writes() (paths []objpath.Path) {
	if e.Alters() || e.Output == Filler {
		paths = append(paths, e.Path)
	}
	if e.Output == Carried {
		paths = append(paths, e.To)
	}
	return paths
}

// Alters reports whether the step may change a value that is at its Path.
func (e Effect) Alters() bool { return e.Input != Ignores && e.Input != Copies }

// Deletes reports whether the step always takes its field out: a remove, or a set to optional.none().
func (e Effect) Deletes() bool {
	return e.Input == Drops || e.Output == Computed && e.expression.isNone()
}

// Assigns reports whether the step writes a literal, or a value from CEL.
func (e Effect) Assigns() bool { return e.Output == Filler || e.Output == Computed }

// Obscures reports whether it takes an object to tell what the step leaves at its Path, and below that.
func (e Effect) Obscures() bool {
	return e.Output == Computed || e.Output == Cast || e.Output == Opaque
}

// Places returns the field that the step gives a value which was not there, or declares. It is nil if there is none.
func (e Effect) Places() objpath.Path {
	switch {
	case e.Output == Carried:
		return e.To
	case e.Output == Declared || e.Assigns():
		return e.Path
	}
	return nil
}

// Passage is what one step does to the value at one path.
type Passage struct {
	// Path is where it is afterwards, unless it is Removed: dropped, or turned into a map's key.
	Path    objpath.Path
	Removed bool
	// Reshaped is true if it becomes a list or stops being one.
	Reshaped bool
}

// Pass takes the value at or below the step's Path through it.
func (e Effect) Pass(path objpath.Path) Passage {
	return e.action.pass(e, path[:len(e.Path)], path[len(e.Path):])
}

// Undo returns where the value at a path was before the step, or nil if nowhere else. made is true if the step may have created it.
func (e Effect) Undo(path objpath.Path) (earlier objpath.Path, made bool) {
	if e.Output == Carried && path.Under(e.To) {
		return slices.Concat(path[:len(e.At)], e.Path[len(e.At):], path[len(e.To):]), false
	}
	if r, ok := e.action.(reshaper); ok && path.Under(e.Path) {
		e.action = r.opposite()
		back := e.Pass(path)
		return back.Path, back.Removed || back.Reshaped && len(path) > len(e.Path)
	}
	isParentOf := func(written objpath.Path) bool { return len(path) > len(e.At) && written.Under(path) }
	if e.Output == Carried {
		return nil, isParentOf(e.To) && !e.Path.Under(path)
	}
	return nil, (e.Obscures() || e.Assigns()) && path.Under(e.Path) || e.Output == Computed && isParentOf(e.Path)
}

// A reshaper is an action whose Output is Reshaped.
type reshaper interface{ opposite() action }

// stays is the Passage of a value that keeps its place.
func stays(here, below objpath.Path) Passage { return Passage{Path: here.Join(below...)} }

var every = objpath.Segment{Kind: objpath.Every}
