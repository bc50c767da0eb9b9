package convert

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// settleDrift names the new defaults inside lists, or writes them into the result. A GitOps tool
// compares a list of a custom resource as a whole, and would show the object as out of sync for good.
func (o *object) settleDrift(after *jsontree.Node) {
	target := o.targetSchema(o.gvk)
	if target == nil || len(o.OldCRDs) == 0 && !o.WriteDefaults {
		return
	}
	var noted []string
	for _, c := range jsontree.Diff(after, withDefaults(target, after, o.isNewInAList)) {
		code, advice := Drift, "a GitOps tool may show it as out of sync, unless --write-defaults writes it out"
		if o.WriteDefaults {
			code, advice = Pinned, "written out, so that it shows as no drift"
			after.Find(c.Path[:len(c.Path)-1]).Set(c.Path[len(c.Path)-1].Name, c.New)
		}
		if pattern := c.Path.Pattern().String(); !slices.Contains(noted, pattern) {
			noted = append(noted, pattern)
			o.note(code, c.Path, "%s, a new default inside a list: %s", brief(c.New.Bytes()), advice)
		}
	}
}

// isNewInAList is false for a default that the old CRD had too, with which the manifest has lived so far.
func (o *object) isNewInAList(path objpath.Path) bool {
	if !slices.ContainsFunc(path, func(s objpath.Segment) bool { return s.Kind == objpath.Index }) {
		return false
	}
	old := o.oldSchemas.Get(o.gvk)
	if old == nil {
		return true
	}
	origins, _ := o.steps[o.gvk].Origins(path.Pattern())
	return !slices.ContainsFunc(origins, func(origin objpath.Path) bool {
		node, _ := old.At(origin)
		return node != nil && node.Default.Object != nil
	})
}
