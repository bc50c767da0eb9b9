package diff

import (
	"cmp"
	"errors"
	"slices"

	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/diff/learn"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// learn drafts from examples, and from the schemas what those do not show. It returns false if there are none.
func (d *drafter) learn(source func(source, target *crd.Schema) ([]ownwebhook.Example, error)) bool {
	if !d.isServed() {
		return false
	}
	var examples learn.Examples
	var forwardErr, backwardErr error
	examples.Forward, forwardErr = source(d.from.schema, d.to.schema)
	examples.Backward, backwardErr = source(d.to.schema, d.from.schema)
	if d.err = errors.Join(forwardErr, backwardErr); d.err != nil || len(examples.Forward)+len(examples.Backward) == 0 {
		return false
	}
	examples, questions := examples.WithoutCopies()
	d.add(questions...)
	// Values are matched element by element, so lists come and go first.
	changesDepth := func(c Change) bool { return (c.old.Type == "array") != (c.next.Type == "array") }
	for range maxRounds {
		if !d.retype(d.open(), changesDepth) {
			break
		}
	}
	for range maxRounds {
		hops := d.hops()
		steps := learn.Containers(afterHops(hops, examples), shapeOf(d.from, coverage.Of(hops)), shapeOf(d.to, nil))
		isRepeated := func(s draft.Step) bool { return slices.ContainsFunc(d.Steps, s.IsLike) }
		if len(steps) == 0 || slices.ContainsFunc(steps, isRepeated) {
			break
		}
		d.add(steps...)
	}
	hops := d.hops()
	d.evidence = learn.NewEvidence(afterHops(hops, examples), shapeOf(d.from, coverage.Of(hops)), shapeOf(d.to, nil))
	d.add(d.evidence.Steps(d.crossesVersions())...)
	d.fill()

	forward, backward := d.rehearse(examples)
	d.Steps = slices.Concat(backward.Finishing(), d.Steps, forward.Finishing())
	forward, backward = d.rehearse(examples)
	d.add(slices.Concat(forward.Questions(), backward.Questions())...)
	d.leave()
	return d.err == nil
}

func (d *drafter) rehearse(examples learn.Examples) (forward, backward *learn.Rehearsal) {
	own, err := d.Compile()
	if d.err = cmp.Or(d.err, err); err != nil {
		examples = learn.Examples{}
	}
	return learn.Rehearse(engine.Hop{Migration: own}, examples.Forward, d.to.schema),
		learn.Rehearse(engine.Hop{Migration: own, Backward: true}, examples.Backward, d.from.schema)
}

// afterHops returns examples whose old objects have been through some steps. It leaves out those on which these fail.
func afterHops(hops []engine.Hop, examples learn.Examples) (after learn.Examples) {
	run := func(old *jsontree.Node) *jsontree.Node {
		result, err := engine.Run(hops, old.Bytes(), engine.Options{})
		if err != nil {
			return nil
		}
		object, _ := jsontree.Parse(result.Object) // the engine wrote it
		return object
	}
	for _, e := range examples.Forward {
		if e.In = run(e.In); e.In != nil {
			after.Forward = append(after.Forward, e)
		}
	}
	for _, e := range examples.Backward {
		// The steps sort a list that they make of a map, so the one that it is compared with is sorted too.
		back, err := engine.RunBack(hops, e.In)
		if err != nil {
			continue
		}
		if e.In, e.Out = run(back), run(e.Out); e.In != nil && e.Out != nil {
			after.Backward = append(after.Backward, e)
		}
	}
	return after
}

// shapeOf returns that of a version's objects after some steps.
func shapeOf(s side, steps coverage.Steps) learn.Shape {
	holds := func(test func(*props) bool) func(objpath.Path) bool {
		known := map[string]bool{}
		return func(path objpath.Path) bool {
			if _, isKnown := known[path.String()]; !isKnown {
				origins, _ := steps.Origins(path)
				known[path.String()] = slices.ContainsFunc(origins, func(origin objpath.Path) bool { node := s.at(origin); return node != nil && test(node) })
			}
			return known[path.String()]
		}
	}
	wasMap := holds(func(node *props) bool { return node.AdditionalProperties != nil })
	becameMap := func(path objpath.Path) bool {
		for i, e := range steps {
			if e.Action == "listToMap" && slices.Equal(steps[i+1:].Trace(e.Path).Path, path) {
				return true
			}
		}
		return false
	}
	return learn.Shape{
		IsMap:    func(path objpath.Path) bool { return wasMap(path) || becameMap(path) },
		Declares: holds(func(*props) bool { return true }),
	}
}
