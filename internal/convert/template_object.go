package convert

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/crdshift/crdshift/internal/convert/template"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// templated converts one variant of a template, unless a step needs to know what an action prints.
func (o *object) templated(isPatch bool) (migrated, bool) {
	if o.isCurrent(o.gvk) || o.needsRendering() {
		return migrated{}, false
	}
	if isPatch {
		return o.patch()
	}
	after, err := o.migrateWithDefaults()
	if err != nil {
		o.failed(Manual, err)
		return after, false
	}
	if o.hasBranches && after.result != nil && len(after.result.Emitted) > 0 {
		o.note(Manual, nil, "a step emits an object, which would need the same if, with or range as this one%s", thenIgnore)
		return after, false
	}
	isKnown := true
	for _, change := range jsontree.Diff(o.before, after.value) {
		if change.Old == nil && hasTokenKey(o.before.Find(change.Path[:len(change.Path)-1])) {
			o.note(Manual, change.Path, "this needs the old default written out, unless the template prints the field%s", thenIgnore)
			isKnown = false
		}
	}
	return after, isKnown && o.keepsPlainFields(after.value)
}

var yttAnnotation = regexp.MustCompile(`(?m)(^|\s)#@ \S`)

func hasYTT(text []byte) bool {
	return bytes.Contains(text, []byte("#@ ")) && yttAnnotation.Match(text)
}

// annotated is for a template of ytt, whose code is in comments. Only its apiVersion can be changed safely.
func (o *object) annotated() (migrated, bool) {
	if len(o.steps[o.gvk]) > 0 {
		o.note(Manual, nil, "this is a ytt template, whose annotations may set or guard the fields that the steps change%s", thenIgnore)
		return migrated{}, false
	}
	after, err := o.migrate(o.before, false)
	if err != nil {
		o.failed(Manual, err)
	}
	return after, err == nil
}

func hasTokenKey(n *jsontree.Node) bool {
	return n.Is(jsontree.Object) && slices.ContainsFunc(n.Members(), func(m jsontree.Member) bool { return template.HasToken(m.Key) })
}

// needsRendering lists the first action whose output a step may read or change.
func (o *object) needsRendering() bool {
	if o.masked.OpenLine > 0 && len(o.steps[o.gvk]) > 0 {
		o.note(Manual, nil, "the action on line %d may add fields that the steps change%s", o.masked.OpenLine, thenIgnore)
		return true
	}
	for _, path := range findStrings(o.before, template.Token) {
		unknown, printsFields := path, template.HasToken(path[len(path)-1].Name)
		if printsFields {
			unknown = path[:len(path)-1]
		}
		step := o.findStep(o.gvk, unknown, func(e engine.Effect, at objpath.Path) bool {
			return inspects(e, at) || reachesBelow(e, at) || printsFields && e.Output == engine.Reshaped && at.Under(e.Path)
		})
		if step == nil {
			continue
		}
		if printsFields {
			o.noteAt(Manual, o.lines.Of(path), unknown, "the %s at %s needs the fields that the template puts here%s", step.Action, step.Position, thenIgnore)
		} else {
			o.note(Manual, path, "the %s at %s needs the value that the template puts here%s", step.Action, step.Position, thenIgnore)
		}
		return true
	}
	return false
}

// reachesBelow reports whether a step writes inside the value at a path.
func reachesBelow(e engine.Effect, path objpath.Path) bool {
	touched := append(e.Writes(), e.Path)
	return len(e.Writes()) > 0 && slices.ContainsFunc(touched, func(p objpath.Path) bool { return len(p) > len(path) && p.Overlaps(path) })
}

// keepsPlainFields is as much validation as a template allows: it lists each field that the new CRD would drop.
func (o *object) keepsPlainFields(after *jsontree.Node) bool {
	target := o.targetSchema(o.gvk)
	if target == nil {
		return true
	}
	keeps := true
	for _, change := range schemacheck.Pruned(target, after) {
		if schemacheck.HasData(change.Old) && !template.HasToken(change.Path.String()) && change.Path[0].Name != "metadata" && change.Path[0].Name != "status" {
			o.note(Manual, change.Path, "%s%s", unknownField, thenIgnore)
			keeps = false
		}
	}
	return keeps
}
