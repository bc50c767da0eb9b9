package plan

import (
	"errors"
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// conversion is one object, before and after the steps.
type conversion struct {
	before, after *jsontree.Node
	// result is nil if no step ran.
	result *engine.Result
	// hidden is data that the old CRD hid already, and that the target has no place for.
	hidden []objpath.Path
	// unstashed are the values that the stash held for a version which the target does not have.
	unstashed []engine.Stashed
	// stashed is true if all that the steps drop is kept in the stash.
	stashed  bool
	warnings problem.Faults
}

func (c *conversion) changed() bool { return c.after != c.before }

func (c *conversion) emitted() [][]byte {
	if c.result == nil {
		return nil
	}
	return c.result.Emitted
}

func (c *conversion) dropped() (paths []objpath.Path) {
	if c.result != nil && !c.stashed {
		for _, drop := range c.result.Lost() {
			paths = append(paths, drop.Path)
		}
	}
	for _, value := range c.unstashed {
		paths = append(paths, value.Path)
	}
	return paths
}

func (c *conversion) origin(path objpath.Path) ([]objpath.Path, bool) {
	if c.result == nil {
		return []objpath.Path{path}, false
	}
	return c.result.Origin(path)
}

// convert takes an object through the steps, and judges the result as the API server
// would under the target.
func (f Forward) convert(o Object, before *jsontree.Node) (*conversion, problem.Faults) {
	c, fault := f.runSteps(f.withOldDefaults(before))
	if fault == nil {
		fault = f.checkIdempotent(c)
	}
	if fault != nil {
		return nil, problem.Faults{fault}
	}
	c.before = before
	// Where that is the only trace of an erased value, it stays.
	if c.warnings = f.erased(o, before); c.warnings == nil {
		f.convertLastApplied(c)
	}
	var err error
	if c.unstashed, err = f.kind.TrimStash(c.after, f.Strategy.ConvertsTo); err != nil {
		return nil, problem.Faults{StepFault(err)}
	}
	if faults := f.validate(c); len(faults) > 0 {
		return nil, faults
	}
	if jsontree.Equal(before, c.after) || f.onlyRemovesDefaults(o, c) {
		c.after = before
	}
	return c, nil
}

// onlyRemovesDefaults is for a target that stands already: without the bridge, a default
// that a step removes is back on every read.
func (f Forward) onlyRemovesDefaults(o Object, c *conversion) bool {
	if o.Bridged || !f.Strategy.TargetApplied || cr.Version(c.before) != f.Strategy.Version {
		return false
	}
	return jsontree.Equal(c.before, schemacheck.Defaulted(f.Target.Schema, c.after))
}

// runSteps does no more than that. The result shares nothing with the input.
func (f Forward) runSteps(input *jsontree.Node) (*conversion, *problem.Fault) {
	s, from := f.Strategy, cr.Version(input)
	c := &conversion{before: input, after: input.Clone()}
	c.after.Delete(bridge.StoredAsField) // a client may have read it under a bridge, and written it back
	if from != s.Version && len(s.Route(from)) == 0 {
		if s.Converts {
			return nil, problem.New(problem.StepFailed, "it is stored as %s, and no Migration leads from there to %s", from, s.Version).WithCure("add one")
		}
		cr.SetVersion(c.after, s.Version)
	}
	if f.isConverted || (s.Converts || s.Method == method.Webhook) && from == s.Version { // it has been through the steps, and anyone may write what those drop
		for _, path := range schemacheck.Lost(f.Target.Schema, c.after) {
			if slices.ContainsFunc(s.Steps.Dropped, path.Under) {
				setAt(c.after, path, nil)
			}
		}
	}
	if s.StepsFrom != "" {
		cr.SetVersion(c.after, s.StepsFrom) // under this bridge, an apiVersion says nothing of the shape
	}
	if f.kind == nil {
		return c, nil
	}
	if plan, _ := f.kind.Plan(cr.Version(c.after), s.Version); len(plan) == 0 {
		return c, nil
	}
	c.stashed = from != s.Version && s.ConvertsTo(from) && !s.ChangesWithin()
	var err error
	c.result, err = f.kind.Migrate(c.after.Bytes(), s.Version, engine.Options{Stash: s.ConvertsTo(from), Schemas: f.Target.Schemas})
	if err == nil {
		c.after, err = jsontree.Parse(c.result.Object)
	}
	if err != nil {
		return nil, StepFault(err)
	}
	return c, nil
}

func (f Forward) checkIdempotent(c *conversion) *problem.Fault {
	if c.result == nil || !c.result.Changed {
		return nil
	}
	if err := f.kind.CheckIdempotent(c.result); err != nil {
		return problem.New(problem.NotIdempotent, "%v", err).WithCure("mend the Migration; crdshift test checks this with no cluster")
	}
	return nil
}

func (f Forward) convertLastApplied(c *conversion) {
	if err := lastapplied.Convert(c.after, f.convertManifest); err != nil {
		c.warnings = append(c.warnings, problem.New(problem.LastAppliedKept,
			"the annotation %s stays as it is, since a step cannot apply to it: %s", lastapplied.Key, StepFault(err).Cause).WithCure("apply the converted manifest once"))
	}
}

// convertManifest leaves one at its version if the target still converts that.
func (f Forward) convertManifest(manifest *jsontree.Node) (*jsontree.Node, error) {
	s, to := f.Strategy, cr.Version(manifest)
	routed := len(s.Route(to)) > 0
	if !bridge.Serves(s.Target, to) || routed && !s.ConvertsTo(to) {
		if !routed {
			cr.SetVersion(manifest, s.Version)
		}
		to = s.Version
	}
	if f.kind == nil {
		return manifest, nil
	}
	result, err := f.kind.Migrate(manifest.Bytes(), to, engine.Options{Partial: true})
	if err != nil {
		return nil, err
	}
	return jsontree.Parse(result.Object)
}

// StepFault words an error of the engine.
func StepFault(err error) *problem.Fault {
	step, ok := errors.AsType[*engine.StepError](err)
	if !ok {
		return problem.New(problem.StepFailed, "%v", err)
	}
	general := *step
	general.Path = step.Path.Pattern()
	if _, refused := errors.AsType[engine.Refusal](err); refused {
		return problem.New(problem.RequirementFailed, "%s", general.Cause()).WithCure("edit the objects as that says, or delete them")
	}
	return problem.New(problem.StepFailed, "%s", general.Cause()).WithCure("edit the objects, or make the step handle them")
}
