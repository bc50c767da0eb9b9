package convert

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// findStrings returns the paths of the strings, and the keys, that match.
func findStrings(value *jsontree.Node, pattern *regexp.Regexp) []objpath.Path {
	var paths []objpath.Path
	if !pattern.Match(value.Bytes()) {
		return nil
	}
	value.Walk(func(path objpath.Path, n *jsontree.Node) bool {
		if n.Is(jsontree.String) && pattern.MatchString(n.Text()) || len(path) > 0 && pattern.MatchString(path[len(path)-1].Name) {
			paths = append(paths, path.Join())
		}
		return true
	})
	return paths
}

// stepThatInspects returns the first step whose result hangs on the value at an old path, or nil.
func (o *object) stepThatInspects(old objpath.Path) *engine.Effect {
	return o.findStep(o.gvk, old, inspects)
}

func inspects(e engine.Effect, path objpath.Path) bool {
	return reads(e, path) || path.Under(e.Path) && (e.Output == engine.Translated || e.Output == engine.Cast || e.Output == engine.Opaque)
}

// feedsAnother reports whether CEL makes a new value of the one at an old path, whose comments may then still hold.
func (o *object) feedsAnother(old objpath.Path) bool {
	return o.findStep(o.gvk, old, func(e engine.Effect, path objpath.Path) bool {
		return (e.Assigns() || e.Output == engine.Emitted) && reads(e, path)
	}) != nil
}

func reads(e engine.Effect, path objpath.Path) bool {
	return slices.ContainsFunc(e.Reads, path.Overlaps)
}

// findStep follows the value at an old path through the steps, and returns the first for which test holds.
func (c *Converter) findStep(gvk schema.GroupVersionKind, path objpath.Path, test func(engine.Effect, objpath.Path) bool) *engine.Effect {
	steps := c.steps[gvk]
	// A step with a when may or may not have moved it.
	places := []objpath.Path{path}
	for i, e := range steps {
		var next []objpath.Path
		for _, place := range places {
			if test(e, place) {
				return &steps[i]
			}
			fate := steps[i : i+1].Trace(place)
			if !fate.Removed {
				next = append(next, fate.Path)
			}
			if e.Conditional && (fate.Removed || !slices.Equal(fate.Path, place)) && len(next) < maxPlaces {
				next = append(next, place)
			}
		}
		places = next
	}
	return nil
}

const maxPlaces = 32
