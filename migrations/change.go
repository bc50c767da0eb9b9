package migrations

import (
	"errors"
	"fmt"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/objpath"
)

// change is what an object has to become. It is worked out without the cluster.
type change struct {
	before, after *jsontree.Node
	// result is nil if no step ran.
	result *engine.Result
	// hidden is data that the old CRD hid already, and that the target has no place for.
	hidden []objpath.Path
	// stashed is true if all that the steps drop is kept in the stash.
	stashed bool
}

func (c *change) changed() bool { return c.after != c.before }

func (c *change) emitted() [][]byte {
	if c.result == nil {
		return nil
	}
	return c.result.Emitted
}

func (c *change) dropped() (paths []objpath.Path) {
	if c.result != nil && !c.stashed {
		for _, drop := range c.result.Dropped() {
			paths = append(paths, drop.Path)
		}
	}
	return paths
}

func (c *change) origin(path objpath.Path) ([]objpath.Path, bool) {
	if c.result == nil {
		return []objpath.Path{path}, false
	}
	return c.result.Origin(path)
}

// faults is all that is wrong with one object.
type faults []*fault

func (f faults) Error() string { return f[0].cause }

// faultsIn returns nil if err concerns more than one object.
func faultsIn(err error) faults {
	if f, ok := errors.AsType[*fault](err); ok {
		return faults{f}
	}
	all, _ := errors.AsType[faults](err)
	return all
}

// convert takes an object through the steps, and then prunes, defaults and validates
// it as the API server would under the target CRD. Its errors are faults.
func (j *job) convert(before *jsontree.Node) (*change, error) {
	c := &change{before: before}
	if err := j.runSteps(c); err != nil {
		return nil, err
	}
	j.convertLastApplied(c.after)
	if err := engine.TrimStash(c.after, j.convertsTo); err != nil {
		return nil, stepFault(err)
	}
	if found := j.validate(c); len(found) > 0 {
		return nil, found
	}
	if jsontree.Equal(before, c.after) {
		c.after = before
	} else if !j.bridged && j.applied && versionOf(before) == j.version {
		// Without the bridge, a default that a step removes is back on every read.
		content := c.after.Map()
		j.schema.Default(content)
		if defaulted, err := jsontree.FromAny(content); err == nil && jsontree.Equal(before, defaulted) {
			c.after = before
		}
	}
	return c, nil
}

// convertsTo reports whether the target still has a webhook convert objects to a version.
func (j *job) convertsTo(version string) bool {
	return hasWebhook(j.target.Spec) && crd.Version(j.target, version) != nil
}

func (j *job) runSteps(c *change) (err error) {
	input, from := c.before.Clone(), versionOf(c.before)
	if j.oldDefaults != nil && from == j.version && untouchedSince(input, j.since) {
		content := input.Map()
		j.oldDefaults.Default(content)
		if input, err = jsontree.FromAny(content); err != nil {
			return stepFault(err)
		}
	}
	if from != j.version && len(j.route(from)) == 0 {
		if j.method == methodPrivate {
			return &fault{code: "StepFailed", cause: fmt.Sprintf("it is stored as %s, and no Migration leads from there to %s", from, j.version), cure: "add one"}
		}
		setVersion(input, j.version)
	}
	if c.after = input; j.kind == nil {
		return nil
	}
	if plan, _ := j.kind.Plan(versionOf(input), j.version); len(plan) == 0 {
		return nil
	}
	c.stashed = from != j.version && j.convertsTo(from) && !j.changesWithin()
	c.result, err = j.kind.Migrate(input.Bytes(), j.version, engine.Options{Stash: j.convertsTo(from), Schemas: j.m.schemas})
	if err != nil {
		return stepFault(err)
	}
	if c.result.Changed {
		if err := j.kind.CheckIdempotent(c.result); err != nil {
			return &fault{code: "NotIdempotent", cause: err.Error(), cure: "mend the Migration; crdshift test checks this with no cluster"}
		}
	}
	c.after, err = jsontree.Parse(c.result.Object)
	return err
}

// convertLastApplied renews the annotation by which kubectl apply decides what to
// remove. With the old paths in it, a moved field could not be removed by leaving it out.
func (j *job) convertLastApplied(object *jsontree.Node) {
	annotations := object.Get("metadata", "annotations")
	applied, err := jsontree.Parse([]byte(annotations.Get(lastApplied).Text()))
	if err != nil || !applied.Is(jsontree.Object) {
		return
	}
	original, to := applied.Clone(), versionOf(applied)
	if !serves(j.target, to) || len(j.route(to)) > 0 && !j.convertsTo(to) {
		if len(j.route(to)) == 0 {
			setVersion(applied, j.version)
		}
		to = j.version
	}
	if j.kind != nil {
		result, err := j.kind.Migrate(applied.Bytes(), to, engine.Options{Partial: true})
		if err != nil {
			j.tally.warn(&fault{
				code: "LastAppliedKept", cause: "the annotation " + lastApplied + " stays as it is, since a step cannot apply to it: " + stepFault(err).cause,
				cure: "apply the converted manifest once",
			}, nameOf(object))
			return
		}
		applied, _ = jsontree.Parse(result.Object) // the engine wrote it
	}
	if !jsontree.Equal(original, applied) {
		annotations.Set(lastApplied, jsontree.NewString(string(applied.AppendCanonical(nil))+"\n"))
	}
}

func stepFault(err error) *fault {
	step, ok := errors.AsType[*engine.StepError](err)
	if !ok {
		return &fault{code: "StepFailed", cause: err.Error()}
	}
	general := *step
	general.Path = step.Path.Pattern()
	if _, refused := errors.AsType[engine.Refusal](err); refused {
		return &fault{code: "RequirementFailed", cause: general.Cause(), cure: "edit the objects as that says, or delete them"}
	}
	return &fault{code: "StepFailed", cause: general.Cause(), cure: "edit the objects, or make the step handle them"}
}
