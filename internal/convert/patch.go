package convert

import (
	"slices"
	"strings"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

const patchDirective = "$patch"

func hasPatchDirective(value *jsontree.Node) bool {
	found := false
	value.Walk(func(_ objpath.Path, n *jsontree.Node) bool {
		found = found || n.Get(patchDirective) != nil
		return !found
	})
	return found
}

// patch converts a strategic merge patch, where the steps do the same to it as
// to the object that it is merged into.
func (o *object) patch() (migrated, bool) {
	if o.isCurrent(o.gvk) {
		return migrated{}, false
	}
	safe := true
	o.before.Walk(func(path objpath.Path, n *jsontree.Node) bool {
		// A null or a directive stands for all that the base has below it.
		replaces := n.Is(jsontree.Null) || n.Get(patchDirective) != nil
		if !safe || len(path) == 0 || isIdentity(path) || n.Len() > 0 && !replaces {
			return safe && !isIdentity(path)
		}
		step := o.findStep(o.gvk, path, func(e engine.Effect, at objpath.Path) bool { return needsBase(e, at, replaces) })
		if safe = step == nil; !safe {
			o.note(Manual, path, "this is a patch, and the %s at %s needs the whole object%s", step.Action, step.Position, thenIgnore)
		}
		return safe
	})
	if !safe {
		return migrated{}, false
	}
	after, err := o.migrate(o.before, true)
	if err != nil {
		o.failed(Manual, err)
		return after, false
	}
	if o.isRenamed() {
		o.note(Manual, nil, "this is a patch, and the move gives its object another name or namespace%s", thenIgnore)
		return after, false
	}
	// What CEL makes of fields that the patch lacks would override the base. It is left out.
	if after.result != nil {
		o.dropComputed(after, nil)
	}
	return after, true
}

func (o *object) isRenamed() bool {
	return slices.ContainsFunc(o.steps[o.gvk], func(e engine.Effect) bool { return slices.ContainsFunc(e.Writes(), engine.IsName) })
}

func isIdentity(path objpath.Path) bool {
	return slices.Contains([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, path.String())
}

// needsBase reports whether a step cannot be run on the value at a path alone.
func needsBase(e engine.Effect, path objpath.Path, replaces bool) bool {
	if e.Output == engine.Verdict || e.Output == engine.Declared {
		return false
	}
	if e.Input == engine.Ignores {
		return reads(e, path)
	}
	touches := path.Overlaps(e.Path)
	switch {
	case reads(e, path):
		return true
	case e.Output == engine.Carried:
		contested := e.OnConflict == v1alpha1.ConflictKeep || e.OnConflict == v1alpha1.ConflictOverwrite
		split := replaces && len(path) < len(e.Path) && touches && !e.To.Under(path)
		return split || e.Conditional && touches || contested && (touches || path.Overlaps(e.To))
	case e.Output == engine.Reshaped && len(e.Pass(e.Path).Path) > len(e.Path):
		// A patch replaces a list whole, so a part of an object cannot become its element.
		return touches && (e.Conditional || len(path) > len(e.Path))
	case e.Output == engine.Cast:
		return touches && (e.Conditional || e.CastFrom == v1alpha1.TypeObject || e.CastTo == v1alpha1.TypeObject)
	}
	return touches && (e.Conditional || e.Input != engine.Drops && e.Output != engine.Translated)
}

// dropComputed removes the values below a path that come from nothing in the patch.
func (o *object) dropComputed(after migrated, path objpath.Path) {
	n := after.value.Find(path)
	for i, member := range slices.Backward(slices.Clone(n.Members())) {
		child := path.Join(n.Segment(i))
		sources, derived := after.result.Origin(child)
		if !derived {
			o.dropComputed(after, child)
		}
		made := derived || len(sources) == 0 && member.Value.Len() == 0
		if made && n.Is(jsontree.Object) && o.before.Find(child) == nil {
			n.Delete(member.Key)
		}
	}
}

// pointerPath reads a JSON pointer, or with "." one of kustomize's field paths.
func pointerPath(text, separator string) objpath.Path {
	var path objpath.Path
	for name := range strings.SplitSeq(strings.TrimPrefix(text, separator), separator) {
		if strings.Trim(name, "0123456789-*") == "" || strings.HasPrefix(name, "[") {
			path = append(path, objpath.Segment{Kind: objpath.Every})
		} else {
			path = append(path, objpath.Key(strings.NewReplacer("~1", "/", "~0", "~").Replace(name)))
		}
	}
	return path
}
