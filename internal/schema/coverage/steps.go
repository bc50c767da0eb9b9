// Package coverage reads steps against schemas, without any object: where a
// field ends up, which changes of a schema the steps leave unsettled, and which
// of their paths lead nowhere.
//
// It cannot see into CEL or Go. A field that set or call may write counts as
// accounted for, as does one whose step has a when.
package coverage

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Steps are the steps of some hops in the order in which they run, blocks included.
type Steps []engine.Effect

// Of returns the steps of a plan, such as engine.Kind.Plan gives.
func Of(hops []engine.Hop) Steps {
	var steps Steps
	for _, h := range hops {
		h.Walk(h.Backward, func(e engine.Effect) bool {
			steps = append(steps, e)
			return true
		})
	}
	return steps
}

var every = objpath.Segment{Kind: objpath.Every}

// covers reports whether a step's path names all that p does, or something
// above it. Unlike with Path.Under, one key does not cover all of a map's.
func covers(step, p objpath.Path) bool {
	if len(step) > len(p) {
		return false
	}
	for i, segment := range step {
		if segment != p[i] && segment != every {
			return false
		}
	}
	return true
}

// Guards reports whether a require step reads the field at an old path, or
// something around it that is less than the whole spec or status.
func (s Steps) Guards(old objpath.Path) bool {
	for i, e := range s {
		if e.Output != engine.Verdict {
			continue
		}
		fate := s[:i].Trace(old)
		if !fate.Removed && slices.ContainsFunc(e.Reads, func(read objpath.Path) bool {
			return covers(read, fate.Path) && (len(read) > 1 || len(read) == len(fate.Path))
		}) {
			return true
		}
	}
	return false
}

// Fills reports whether a step puts a value at a new path: the field itself,
// something below it, or by computation something above it.
func (s Steps) Fills(path objpath.Path) bool {
	for i, e := range s {
		computes := e.Assigns() || e.Obscures()
		var written []objpath.Path
		if e.Output == engine.Carried {
			written = append(written, e.To)
		} else if computes {
			written = append(written, e.Path)
		}
		for _, name := range e.Inner {
			written = append(written, e.Path.Join(every, objpath.Key(name)))
		}
		for _, place := range written {
			if fate := s[i+1:].Trace(place); !fate.Removed && (fate.Path.Under(path) || computes && path.Under(fate.Path)) {
				return true
			}
		}
	}
	return false
}
