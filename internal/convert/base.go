package convert

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/convert/kustomize"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// A base is an object that a kustomization patches. It need not be valid alone, so it is judged as it is built.

// unpatchedError is one that a base has without its patches.
type unpatchedError struct {
	Note
	// objectLine is the base's first line.
	objectLine int
	// isOfStep is true if a step failed, and false if the result is not valid.
	isOfStep bool
	// isMissingField is true if it is only that a required field is absent.
	isMissingField bool
}

// judgement is how much a build has told about a base.
type judgement struct{ isValidated, ranSteps bool }

// base converts one, and sets aside the errors that its patches may cure.
func (o *object) base() (migrated, bool) {
	if o.bases == nil {
		o.bases = map[int]*input.Lines{}
	}
	o.bases[o.node.Line] = o.lines
	first := len(o.Notes)
	after, ok := o.whole()
	if !ok {
		// A step may need a field that a patch brings. With no emit to lose, the steps can pass over it.
		partial, err := o.migrate(o.before, true)
		if err != nil || slices.ContainsFunc(o.steps[o.gvk], func(e engine.Effect) bool { return e.Output == engine.Emitted }) {
			return after, false
		}
		after = partial
	}
	notes := slices.Clone(o.Notes[first:])
	o.Notes = o.Notes[:first]
	for _, note := range notes {
		if note.Code == Failed {
			o.unpatched = append(o.unpatched, unpatchedError{note, o.node.Line, !ok, slices.Contains(o.missingFields, note.Path)})
		} else {
			o.Notes = append(o.Notes, note)
		}
	}
	return after, true
}

func (t treeCheck) isToJudge(o *kustomize.Object) bool {
	m := t.all[o.File]
	if m == nil || !m.isNamed || !m.role.Patched[o.Line] || m.whyStays() != "" {
		return false
	}
	return t.targetSchema(o.Type) != nil || m.Changed && len(t.steps[o.Type]) > 0 || len(m.unpatched) > 0
}

// judge compares the bases as they were built before the run, if they could be, and as they are built after it.
// It reports whether it has failed a file.
func (t treeCheck) judge(before, after []kustomize.Built) (hasFailed bool) {
	earlier := map[*kustomize.Object][]kustomize.Built{} // a tree may include a base twice
	for _, built := range before {
		earlier[built.Source] = append(earlier[built.Source], built)
	}
	failures := map[*member][]Note{}
	for _, built := range after {
		source := built.Source
		m := t.all[source.File]
		if !t.isToJudge(source) || m.isExempt(source.Line) {
			continue
		}
		trial, verdict := &job{Converter: t.Converter}, t.judged[source]
		result, _ := jsontree.Parse(built.JSON) // kustomize has marshalled it
		trial.builtObject(result).validate(result)
		verdict.isValidated = true
		if old := earlier[source]; len(old) > 0 {
			earlier[source], verdict.ranSteps = old[1:], true
			value, _ := jsontree.Parse(old[0].JSON)
			trial.builtObject(value).compareWithBuilt(result, m.hasStepError(source.Line))
		}
		t.judged[source] = verdict
		for _, note := range trial.Notes {
			if note.Code == Failed {
				note.Line, note.Message = m.bases[source.Line].Of(fieldPath(note.Path)), fmt.Sprintf("as %s builds it: %s", t.name(), note.Message)
				failures[m] = append(failures[m], note)
			}
		}
	}
	for m, notes := range failures {
		m.Notes = append(m.Notes, notes...)
		m.settle()
	}
	return len(failures) > 0
}

// builtObject returns one that has no text, and so no lines.
func (j *job) builtObject(value *jsontree.Node) *object {
	return j.newObject(&yaml.Node{}, typeOf(value.Get("apiVersion").Text(), value.Get("kind").Text()), value)
}

// compareWithBuilt runs the steps on an object as it was built before the run. It notes where converting
// the base and its patches one by one has left out a value that the steps make, or kept one that they take away.
func (o *object) compareWithBuilt(built *jsontree.Node, hadStepError bool) {
	o.findAge(false)
	want, err := o.migrateWithDefaults()
	if err == nil && hadStepError && o.kind != nil {
		err = o.kind.CheckIdempotent(want.result)
	}
	if err != nil {
		// Other errors may come of a patch that a person has converted already.
		if failure, ok := errors.AsType[*engine.StepError](err); hadStepError || ok && failure.Action == "require" {
			o.failed(Failed, err)
		}
		return
	}
	for _, change := range jsontree.Diff(want.value, built) {
		switch {
		case change.New == nil && o.isMade(want, change.Path, change.Old):
			o.note(Failed, change.Path, "this should be %s, and a patch gets no defaults or computed fields: add it to the patch", o.show(change.Old))
		case change.Old == nil && o.before.Find(change.Path) != nil && jsontree.Equal(o.before.Find(change.Path), change.New):
			o.note(Failed, change.Path, "the steps take this field away, and a patch or a replacement still sets it: convert that by hand")
		}
	}
}

// isMade reports whether a value of the result is a default or is computed, and so is in no file.
func (o *object) isMade(result migrated, path objpath.Path, value *jsontree.Node) bool {
	if o.before.Find(path) != nil || !schemacheck.HasData(value) {
		return false
	}
	if result.result == nil {
		return true
	}
	for leaf := range value.Leaves(path) {
		if sources, derived := result.result.Origin(leaf); derived || !slices.ContainsFunc(sources, func(p objpath.Path) bool { return o.before.Find(p) != nil }) {
			return true
		}
	}
	return false
}

func (m *member) hasStepError(objectLine int) bool {
	return slices.ContainsFunc(m.unpatched, func(e unpatchedError) bool { return e.objectLine == objectLine && e.isOfStep })
}

// isExempt reports whether an object of the file was not read as a base: it is ignored, sealed or a template.
func (m *member) isExempt(objectLine int) bool { return m.bases[objectLine] == nil }

// settleUnjudged deals with the errors of the bases that no build has judged. A missing field
// may come from a patch, and is only noted. The other errors count. It reports whether one did.
func (all members) settleUnjudged(trees []*kustomize.Tree, judged map[*kustomize.Object]judgement) (hasFailed bool) {
	for _, tree := range trees {
		for _, o := range tree.Objects {
			m := all[o.File]
			if m == nil || !m.isNamed {
				continue
			}
			m.unpatched = slices.DeleteFunc(m.unpatched, func(e unpatchedError) bool {
				switch {
				case e.objectLine != o.Line:
					return false
				case m.whyStays() != "" || judged[o].ranSteps || judged[o].isValidated && !e.isOfStep:
				case e.Path == "<nil>": // it says only that the CEL rules were not asked, for another error
				case e.isMissingField:
					e.Code, e.Message = Skipped, "a patch has to bring this required field, and kustomize cannot build the tree here to check that"
					m.Notes = append(m.Notes, e.Note)
				default:
					m.Notes, hasFailed = append(m.Notes, e.Note), true
				}
				return true
			})
			m.settle()
		}
	}
	return hasFailed
}
