package learn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// Rehearsal is a draft's results for the examples of one direction.
type Rehearsal struct {
	backward bool
	target   *crd.Schema
	// results has one for each example that the steps have not failed on.
	results  []result
	failures []error
}

type result struct {
	ownwebhook.Example
	got *jsontree.Node
}

// Rehearse runs one hop on examples.
func Rehearse(hop engine.Hop, examples []ownwebhook.Example, target *crd.Schema) *Rehearsal {
	r := &Rehearsal{backward: hop.Backward, target: target}
	for _, example := range examples {
		converted, err := engine.Run([]engine.Hop{hop}, example.In.Bytes(), engine.Options{})
		if err != nil {
			r.failures = append(r.failures, err)
			continue
		}
		got, _ := jsontree.Parse(converted.Object) // the engine wrote it
		r.results = append(r.results, result{example, got})
	}
	return r
}

// difference is one value in which a result departs from its example, whose value is Old.
type difference struct {
	jsontree.Change
	result
}

// differences returns them by their path in the schema.
func (r *Rehearsal) differences(ignoreZero bool) map[string][]difference {
	byPath := map[string][]difference{}
	for _, result := range r.results {
		for _, change := range ownwebhook.Differences(r.target, result.Out, result.got, ignoreZero) {
			path := r.target.General(change.Path).String()
			byPath[path] = append(byPath[path], difference{change, result})
		}
	}
	return byPath
}

// Finishing returns the steps that are to run last in this direction. They fill what the examples
// fill in, and drop the zero values that those drop and the target refuses.
func (r *Rehearsal) Finishing() (steps []draft.Step) {
	missing := r.differences(true)
	for _, key := range slices.Sorted(maps.Keys(missing)) {
		if step, ok := r.filling(missing[key]); ok {
			steps = append(steps, step)
		}
	}
	zeros := r.differences(false)
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(zeros))) {
		isRefused := func(d difference) bool {
			return d.Old == nil && d.New.IsZero() && !r.target.Allows(d.Path.Pattern(), d.New.Bytes())
		}
		if slices.ContainsFunc(zeros[key], isRefused) {
			steps = append(steps, draft.Plain("dropZero", r.target.General(zeros[key][0].Path)))
		}
	}
	if r.backward {
		slices.Reverse(steps)
		for i := range steps {
			steps[i].Only = v1alpha1.Backward
		}
	}
	return steps
}

// filling returns a default for a field that the examples give one value, or the object's name or namespace, wherever it would be absent.
func (r *Rehearsal) filling(all []difference) (draft.Step, bool) {
	const enough = 3
	path := r.target.General(all[0].Path)
	last := len(path) - 1
	if path[last] == every || path[0].Name == "metadata" || r.vacancies(path) != len(all) {
		return draft.Step{}, false
	}
	always := func(value func(difference) *jsontree.Node) bool {
		return !slices.ContainsFunc(all, func(d difference) bool {
			return d.New != nil || d.Old.IsContainer() || !jsontree.Equal(d.Old, value(d))
		})
	}
	for _, key := range []string{"namespace", "name"} {
		if always(func(d difference) *jsontree.Node { return d.In.Get("metadata", key) }) {
			return draft.With("default", path, "cel", "object.metadata.?"+key), true
		}
	}
	return draft.Default(path, all[0].Old), len(all) >= enough && always(func(difference) *jsontree.Node { return all[0].Old })
}

// vacancies counts the places that a default would fill.
func (r *Rehearsal) vacancies(path objpath.Path) (n int) {
	last := len(path) - 1
	for _, result := range r.results {
		result.got.WithoutZeros().Each(path[:last], func(_ objpath.Path, parent *jsontree.Node) {
			if parent.Get(path[last].Name) == nil {
				n++
			}
		})
	}
	return n
}

// Questions returns a todo, with an example, for each way in which the results differ. Fields of one name share one.
func (r *Rehearsal) Questions() (questions []draft.Step) {
	direction := map[bool]string{true: "going back, "}[r.backward]
	asked := map[string]string{}
	byPath := r.differences(true)
	for _, key := range slices.Sorted(maps.Keys(byPath)) {
		d := byPath[key][0]
		path := r.target.General(d.Path)
		sort := fmt.Sprint(path[len(path)-1].Name, d.Old == nil, d.New == nil)
		if path[len(path)-1] == every {
			sort = key
		}
		asked[sort] = cmp.Or(asked[sort], fmt.Sprintf("%sthe steps do not give what the examples do. For %s, %s should be %s, and is %s",
			direction, engine.Describe(d.In), d.Path, ownwebhook.Show(d.Old), ownwebhook.Show(d.New)))
		questions = append(questions, draft.Ask(path, asked[sort]))
	}
	for _, err := range r.failures {
		var path objpath.Path
		sort := err.Error()
		if failure, ok := errors.AsType[*engine.StepError](err); ok {
			path, sort = failure.Path.Pattern(), failure.Position.String()
			err = fmt.Errorf("the %s fails on %s: %w", failure.Action, failure.Object, failure.Err)
		}
		asked[sort] = cmp.Or(asked[sort], fmt.Sprintf("%s%v", direction, err))
		questions = append(questions, draft.Ask(path, asked[sort]))
	}
	return questions
}
