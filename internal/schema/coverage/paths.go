package coverage

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// A Mention is one path that a step names.
type Mention struct {
	Position engine.Position
	// Written is the path as the step has it, relative to its at. A block's step
	// has one Mention with the same Written for each place where it is used.
	Written string
	Path    objpath.Path
	// Known is true if either schema has the path, or it lies on a field's way between them.
	Known bool
}

// Mentions returns every path that the steps name, CEL's included.
func (s Steps) Mentions(old, target *crd.Schema) []Mention {
	var mentions []Mention
	var unknownAt objpath.Path
	for i, e := range s {
		// Below an at that leads nowhere every path is unknown, for that one reason.
		if unknownAt != nil && e.At.Under(unknownAt) || e.Recursive {
			continue
		}
		mention := func(p objpath.Path, written bool) bool {
			known := has(target, p) || s[:i].mayHold(old, p) || written && s[i+1:].takeUp(target, p)
			text := p.String()
			if p.Under(e.At) {
				text = p[len(e.At):].String()
			}
			mentions = append(mentions, Mention{e.Position, text, p, known})
			return known
		}
		if !mention(e.At, false) {
			unknownAt = e.At
			continue
		}
		mention(e.Path, e.Assigns())
		if e.To != nil {
			mention(e.To, true)
		}
		for _, read := range e.Reads {
			mention(read, false)
		}
	}
	return mentions
}

// mayHold reports whether an object of the old schema may have a value at p after the steps.
func (s Steps) mayHold(old *crd.Schema, p objpath.Path) bool {
	origins, made := s.Origins(p)
	return made || slices.ContainsFunc(origins, func(origin objpath.Path) bool { return has(old, origin) })
}

// takeUp reports whether the steps do something with a value written at p before them.
func (s Steps) takeUp(target *crd.Schema, p objpath.Path) bool {
	fate := s.Trace(p)
	return fate.Removed || fate.Computed || has(target, fate.Path) ||
		slices.ContainsFunc(s, func(e engine.Effect) bool { return e.Input == engine.Takes && e.Path.Under(p) })
}

// has is Schema.At for a step's path, in which [*] also matches an object's fixed properties.
func has(s *crd.Schema, p objpath.Path) bool {
	if s.Keeps(p) {
		return true
	}
	for i, segment := range p {
		if segment != every {
			continue
		}
		if node, _ := s.At(p[:i]); node != nil && len(node.Properties) > 0 {
			for name := range node.Properties {
				if has(s, slices.Concat(p[:i], objpath.Of(name), p[i+1:])) {
					return true
				}
			}
			return false
		}
	}
	return false
}
