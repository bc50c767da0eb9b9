package test

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// comparison puts a trial's objects to the webhook that the Migrations are to replace.
type comparison struct {
	*trial
	there, back *ownwebhook.Quiz
	ignoreZero  bool
}

func (c *comparison) run(ctx context.Context) error {
	examples, err := c.there.Survey(ctx, c.seed)
	for n := 0; n < c.wanted && err == nil; n++ {
		obj, _ := c.generator.Object(c.seed, n)
		var example ownwebhook.Example
		example, err = c.there.Ask(ctx, toTree(obj))
		examples = append(examples, example)
	}
	for i := 0; i < len(c.samples) && err == nil; i++ {
		example := ownwebhook.Example{In: toTree(c.samples[i].object)}
		example.Out, _, err = c.there.Convert(ctx, example.In)
		examples = append(examples, example)
	}
	faultsOf := func(obj map[string]any) (faults []Finding) {
		if err == nil {
			faults, err = c.compare(ctx, toTree(runtime.DeepCopyJSON(obj)))
		}
		return faults
	}
	compared := engine.Activity{}
	for _, example := range examples {
		if err != nil || !isValid(c.source, example.In.Map()) {
			continue
		}
		if example.Out != nil {
			c.tally.Compared++
			_, _ = c.migrate(example.In.Bytes(), compared) // only to see which steps it needs; compare reports a failure
		}
		c.record(example.In.Map(), faultsOf(example.In.Map()), faultsOf)
	}
	if err == nil && c.tally.Compared == 0 {
		c.add(Finding{Severity: Error, Code: "NothingTested", Cause: "the webhook has converted no valid object", Cure: "check that it serves these two versions"})
	} else if err == nil {
		c.noteUncompared(compared)
	}
	return err
}

// noteUncompared names the steps that generated objects have needed, and no object that the webhook has converted.
func (c *comparison) noteUncompared(compared engine.Activity) {
	for _, e := range c.steps {
		if len(e.Writes()) > 0 && e.Finalizer == "" && c.activity[e.Step()] && !compared[e.Step()] {
			compared[e.Step()] = true
			c.add(Finding{
				Severity: Warning, Code: "NotCompared", key: e.Position.String() + " " + e.Path.String(), path: e.Path, group: "step",
				Cause: fmt.Sprintf("the webhook has converted no object that needs the %s of %s (%s), so that step is not compared", e.Action, e.Path, e.Position),
				Cure:  "add a golden file that needs the step and that the webhook takes: its objects are compared too",
			})
		}
	}
}

// compare returns how the Migrations differ from the webhook on one object.
func (c *comparison) compare(ctx context.Context, object *jsontree.Node) (faults []Finding, err error) {
	theirs, refusal, err := c.there.Convert(ctx, object)
	if err != nil {
		return nil, err
	}
	ours, failure := c.serve(object.Bytes(), c.target)
	switch {
	case theirs == nil && failure == nil:
		faults = []Finding{{
			Severity: Warning, Code: "WebhookRefuses", key: "refusal",
			Cause: "the webhook refuses an object that the Migrations convert, so that is not compared: " + string(refusal),
		}}
	case theirs == nil:
	case failure != nil:
		key, cause := describe(failure)
		faults = []Finding{{Severity: Error, Code: "Differs", key: key, Cause: "the webhook converts an object on which the Migrations fail: " + cause}}
	default:
		faults = c.differences("Differs", "the webhook gives %[2]s for %[1]s, and the Migrations %[3]s", c.target, theirs, ours)
		if faults = slices.DeleteFunc(faults, c.isAccepted); len(faults) == 0 {
			faults, err = c.handOver(ctx, schemacheck.Read(c.target, theirs), schemacheck.Read(c.target, ours))
		}
	}
	return slices.DeleteFunc(faults, c.isAccepted), err
}

// handOver has each convert back what the other has made, as happens while pods of both serve. Nothing may be
// lost that the webhook alone brings back.
func (c *comparison) handOver(ctx context.Context, theirs, ours *jsontree.Node) (faults []Finding, _ error) {
	want, _, err := c.back.Convert(ctx, theirs)
	if want == nil {
		return nil, err
	}
	if got, err := c.serve(theirs.Bytes(), c.source); err == nil {
		faults = c.differences("Handover", "after the webhook has converted it and the Migrations have converted it back, %[1]s is %[3]s, and not %[2]s", c.source, want, got)
	}
	got, _, err := c.back.Convert(ctx, ours)
	if got != nil {
		faults = append(faults, c.differences("Handover", "after the Migrations have converted it and the webhook has converted it back, %[1]s is %[3]s, and not %[2]s", c.source, want, got)...)
	}
	// The comparison of the way back tells of the annotation itself.
	return slices.DeleteFunc(faults, func(f Finding) bool { return f.path[0].Name == "metadata" }), err
}

// differences words each with a format that takes the path, the webhook's value and the other.
func (c *comparison) differences(code, format string, s *crd.Schema, want, got *jsontree.Node) (faults []Finding) {
	for _, change := range ownwebhook.Differences(s, want, got, c.ignoreZero) {
		path := s.General(change.Path)
		f := Finding{
			Severity: Error, Code: code, key: path.String(), path: path, group: path[len(path)-1].Name,
			Cause: fmt.Sprintf(format, change.Path, ownwebhook.Show(change.Old), ownwebhook.Show(change.New)), Cure: "correct the steps, or accept the code " + code + " at this path",
		}
		switch isZero := func(n *jsontree.Node) bool { return n == nil || n.Is(jsontree.Null) || n.WithoutZeros().IsZero() }; {
		case isZero(change.Old) && isZero(change.New):
			f.group, f.Cure = "zero", "add a dropZero or a default; or, if the operator takes a zero value for an absent one, pass --ignore-zero"
		case code == "Handover":
			f.group, f.Cure = "annotation", "read and write the annotation in which the webhook keeps it, with json.decode and json.encode"
		}
		faults = append(faults, f)
	}
	return faults
}
