package test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// A goldenRun runs one case. Its methods return an error only for a file that cannot be read or written.
type goldenRun struct {
	*goldenCase
	set                *engine.Set
	update, ignoreZero bool
	usage

	inputs, wanted, outputs []*jsontree.Node
	finding                 *Finding
	updated                 bool
}

func (g *goldenRun) fail(cause, cure string) {
	g.finding = &Finding{Code: "Golden", Cause: cause, Cure: cure}
}

func (g *goldenRun) run() (err error) {
	switch {
	case g.in == "":
		g.fail("it has no input", fmt.Sprintf("add %s.in.yaml, or delete it", g.stem))
		return nil
	case g.golden != "" && g.failure != "":
		g.fail(fmt.Sprintf("it has both %s and %s", g.golden, g.failure), "delete one of them")
		return nil
	}
	if g.inputs, g.wanted, err = g.read(); err != nil {
		return err
	}
	isNamed := func(n *jsontree.Node) bool { return g.set.Kind(typeOf(n).GroupKind()) != nil || g.journey(n, 0) != nil }
	if !slices.ContainsFunc(g.inputs, isNamed) {
		g.fail("none of its objects is of a kind that a Migration names", "check its apiVersion and kind")
		return nil
	}
	switch failure := g.convert(); {
	case g.finding != nil:
		return nil
	case failure != nil:
		return g.compareFailure(failure)
	}
	return g.compareOutputs()
}

// convert fills outputs: each object, followed by those that it emits.
func (g *goldenRun) convert() error {
	for _, object := range g.inputs {
		kind := g.set.Kind(typeOf(object).GroupKind())
		if kind == nil && g.journey(object, 0) == nil {
			g.outputs = append(g.outputs, object)
			continue
		}
		kind, object, err := including(kind, object)
		if err != nil {
			return err
		}
		result, err := g.migrate(kind, object)
		if err != nil {
			return err
		}
		g.outputs = append(g.outputs, parse(result.Object))
		for _, emitted := range result.Emitted {
			g.outputs = append(g.outputs, parse(emitted))
		}
	}
	return nil
}

func (g *goldenRun) migrate(kind *engine.Kind, object *jsontree.Node) (*engine.Result, error) {
	if journey := g.journey(object, kind.Included()); journey != nil {
		return journey.Run(object.Bytes(), engine.Options{Activity: g.activity})
	}
	result, err := kind.Migrate(object.Bytes(), g.target(kind, object), engine.Options{Activity: g.activity})
	if err != nil {
		return nil, err
	}
	if err := kind.CheckIdempotent(result); err != nil {
		g.finding = &Finding{Code: "NotIdempotent", Cause: err.Error()}
	}
	return result, nil
}

// journey returns nil for an object that does not move. One whose golden file still has it in its own kind, which
// has Migrations, tests those alone. Else it ends where that file has it, or at the last destination.
func (g *goldenRun) journey(object *jsontree.Node, included int) *engine.Journey {
	versionOf := func(gk schema.GroupKind) string {
		if i := slices.IndexFunc(g.wanted, func(n *jsontree.Node) bool { return typeOf(n).GroupKind() == gk }); i >= 0 {
			return typeOf(g.wanted[i]).Version
		}
		return ""
	}
	gvk := typeOf(object)
	if versionOf(gvk.GroupKind()) != "" && g.set.Kind(gvk.GroupKind()) != nil {
		return nil
	}
	return cmp.Or(g.set.Journey(gvk, included, versionOf), g.set.Journey(gvk, included, nil))
}

// including returns the kind as it is for an input that says which Migration it has been through, and the input without that.
func including(kind *engine.Kind, object *jsontree.Node) (*engine.Kind, *jsontree.Node, error) {
	object = object.Clone()
	annotations := object.Get("metadata", "annotations")
	name := annotations.Delete(marks.IncludesAnnotation)
	if name == nil {
		return kind, object, nil
	}
	if annotations.Len() == 0 {
		object.Get("metadata").Delete("annotations")
	}
	last := kind.Named(name.Text())
	if last == nil {
		return nil, nil, fmt.Errorf("%s: its annotation %s names the Migration %q, and there is none", engine.Describe(object), marks.IncludesAnnotation, name.Text())
	}
	return kind.Including(last.Age()), object, nil
}

// target returns the version that the golden file has the object in. Failing
// that it is the last one, or for an object that nothing leads on from, the one before.
func (g *goldenRun) target(kind *engine.Kind, object *jsontree.Node) string {
	sameKind := func(n *jsontree.Node) bool { return typeOf(n).GroupKind() == kind.GroupKind }
	i := slices.IndexFunc(g.wanted, func(n *jsontree.Node) bool { return sameKind(n) && engine.Describe(n) == engine.Describe(object) })
	if i < 0 {
		i = slices.IndexFunc(g.wanted, sameKind)
	}
	if i >= 0 {
		return typeOf(g.wanted[i]).Version
	}
	versions := kind.Versions()
	if plan, err := kind.Including(0).Plan(typeOf(object).Version, kind.Latest()); err == nil && len(plan) == 0 {
		return versions[len(versions)-2]
	}
	return kind.Latest()
}

func (g *goldenRun) compareFailure(failure error) error {
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	_, refused := errors.AsType[engine.Refusal](failure)
	if g.failure != "" {
		want, err := readText(g.failure)
		if err != nil {
			return err
		}
		if strings.Contains(oneLine(failure.Error()), oneLine(want)) && (oneLine(want) != "" || !g.update) {
			return nil
		}
		if !g.update {
			g.fail(fmt.Sprintf("it fails with another message\n  want: %s\n  got:  %v", oneLine(want), failure), "if the new message is right, run with --update")
			return nil
		}
	} else if !g.update || !refused || g.golden != "" {
		// Only a require says that a failure is meant. --update does not make any other one the expected result.
		g.fail(failure.Error(), fmt.Sprintf("if it should fail, put part of the message in %s.error, with no golden file beside it", g.stem))
		return nil
	}
	// Without the step's file and line, which change with every edit.
	message := failure.Error()
	if step, ok := errors.AsType[*engine.StepError](failure); ok {
		message, _ = strings.CutSuffix(step.Cause(), fmt.Sprintf(" (%s at %s)", step.Action, step.Position))
	}
	g.failure = g.stem + ".error"
	return g.write(g.failure, message+"\n")
}

func (g *goldenRun) compareOutputs() error {
	want, got := canonical(g.comparable(g.wanted)), canonical(g.comparable(g.outputs))
	switch {
	case g.golden != "" && slices.EqualFunc(want, got, jsontree.Equal):
	case g.update:
		if g.failure != "" {
			if err := os.Remove(g.failure); err != nil {
				return err
			}
			g.failure = ""
		}
		return g.write(cmp.Or(g.golden, g.stem+".golden"+filepath.Ext(g.in)), toYAML(g.outputs...))
	case g.failure != "":
		g.fail(fmt.Sprintf("it converts, though %s expects it to fail", g.failure), "if that is right, run with --update")
	case g.golden == "":
		g.fail(fmt.Sprintf("it has neither %[1]s.golden.yaml nor %[1]s.error", g.stem), "run with --update to write the result, and check it")
	default:
		g.fail("the result differs from "+g.golden+firstDifference(want, got), "if the new result is right, run with --update")
		g.finding.Diff = udiff.Unified("want", "got", toYAML(withoutSecrets(want)...), toYAML(withoutSecrets(got)...))
	}
	return nil
}

func (g *goldenRun) write(path, text string) error {
	g.updated = true
	return os.WriteFile(path, []byte(text), 0o666)
}
