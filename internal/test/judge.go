package test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// A verdict is what one object, valid under the source's schema, showed.
type verdict struct {
	used      bool
	roundTrip bool
	refusal   *engine.StepError
	faults    []Finding
	stashOnly []objpath.Path
}

func (v *verdict) fail(code, key, cause, cure string) {
	v.faults = append(v.faults, Finding{Severity: Error, Code: code, key: key, Cause: cause, Cure: cure})
}

func (v *verdict) warn(code, key, cause, cure string) {
	v.faults = append(v.faults, Finding{Severity: Warning, Code: code, key: key, Cause: cause, Cure: cure})
}

// judge converts obj, which it does not change, and checks all that has to hold.
func (t *trial) judge(obj map[string]any) (v verdict) {
	defer func() { v.faults = slices.DeleteFunc(v.faults, t.isAccepted) }()
	if t.newShape {
		return t.judgeNewShape(obj)
	}
	input := toTree(obj).Bytes()
	result, err := t.migrate(input, t.activity)
	if _, refused := errors.AsType[engine.Refusal](err); refused {
		v.refusal, _ = errors.AsType[*engine.StepError](err)
		if t.served {
			t.checkServedRefusal(&v, input)
		}
		return v
	}
	if v.used = true; err != nil {
		key, cause := describe(err)
		v.fail("StepFailed", key, cause, "make the step cope, guard it with when, or refuse such objects with a require before it")
		if failure, ok := errors.AsType[*engine.StepError](err); ok {
			v.faults[0].path = failure.Path.Pattern()
		}
		return v
	}
	output, as := parse(result.Object), schemacheck.Update
	if t.journey != nil {
		t.checkNamespace(&v, output)
		as = schemacheck.Create
	}
	for _, path := range schemacheck.Lost(t.target, output) {
		from := path
		if origins, derived := result.Origin(path); len(origins) == 1 && !derived {
			from = origins[0]
		}
		v.faults = append(v.faults, t.prunedFault(t.source.General(from), t.target.General(path)))
	}
	errs := schemacheck.Judge(t.target, output.Map(), as).Errors
	for _, err := range errs {
		if onlyFollows := len(errs) > 1 && strings.Contains(err.Detail, "rules were not checked"); !onlyFollows {
			v.faults = append(v.faults, t.invalidFault(err))
		}
	}
	for _, emitted := range result.Emitted {
		t.checkEmitted(&v, parse(emitted))
	}
	if t.journey == nil {
		t.checkIdempotent(&v, result)
	}
	if v.faults = slices.DeleteFunc(v.faults, t.isAccepted); t.served && len(v.faults) == 0 {
		t.checkRoundTrip(&v, input)
	} else if t.journey == nil && t.from() == t.to() && len(v.faults) == 0 && result.Changed {
		t.checkWayBack(&v, result.Object)
	}
	return v
}

var indexes = regexp.MustCompile(`\[\d+\]`)

// describe returns an error without its object's name, and a key that is the same for one fault on any object.
func describe(err error) (key, cause string) {
	if failure, ok := errors.AsType[*engine.StepError](err); ok {
		return failure.Position.String(), failure.Cause()
	}
	return "other", err.Error()
}

// checkEmitted checks an emitted object's name, and all of it if its CRD was given.
func (t *trial) checkEmitted(v *verdict, emitted *jsontree.Node) {
	const code, cure = "InvalidEmit", "correct the emit step"
	gvk := schema.FromAPIVersionAndKind(emitted.Get("apiVersion").Text(), emitted.Get("kind").Text())
	s := t.schemas.Get(gvk)
	if s == nil {
		return
	}
	if problems := validation.IsDNS1123Subdomain(emitted.Get("metadata", "name").Text()); len(problems) > 0 {
		v.fail(code, gvk.Kind+" name", fmt.Sprintf("the emitted %s has a bad name: %s", engine.Describe(emitted), problems[0]), cure)
	}
	for _, path := range schemacheck.Lost(s, emitted) {
		v.fail(code, gvk.Kind+" "+s.General(path).String(), fmt.Sprintf("the emitted %s has %s, which its schema does not", gvk.Kind, path), cure)
	}
	for _, err := range schemacheck.Judge(s, emitted.Map(), schemacheck.Create).Errors {
		v.fail(code, gvk.Kind+" "+indexes.ReplaceAllString(err.Field, "[*]"), fmt.Sprintf("the emitted %s is not valid: %.300s", gvk.Kind, err), cure)
	}
}
