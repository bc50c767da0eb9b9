package diff

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/phrase"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// stock holds a cluster's objects by type, as the drafts so far leave them.
type stock map[schema.GroupVersionKind][]*jsontree.Node

// need drafts what the objects at a draft's source need, and takes them through that. It returns false if they do not go that way.
func (s stock) need(d *drafter) bool {
	objects := s[d.From]
	if len(objects) == 0 || d.crossesVersions() && d.from.name == crd.StorageVersion(d.to.owner) {
		return false
	}
	d.fill()
	hops := d.hops()
	own, uses, faults := hops[len(hops)-1], make([]int, len(d.Steps)), faults{}
	delete(s, d.From)
	for _, object := range objects {
		activity := engine.Activity{}
		result, err := engine.Run(hops, object.Bytes(), engine.Options{Activity: activity})
		for step := range activity {
			if position := step.Position(); position.File == own.Position.File {
				uses[position.Line]++
			}
		}
		if failure, ok := errors.AsType[*engine.StepError](err); ok {
			faults.note(object, failure.Path.Pattern(), fmt.Sprintf("the %s fails", failure.Action))
		} else if err != nil {
			d.err = err
		} else {
			migrated, _ := jsontree.Parse(result.Object) // the engine wrote it
			s[d.To] = append(s[d.To], migrated)
			faults.judge(d, migrated)
		}
	}
	var steps []draft.Step
	for i, step := range d.Steps {
		if uses[i] > 0 {
			step.Comment = strings.TrimSpace(fmt.Sprintf("For %d of %s. %s", uses[i], phrase.Count(len(objects), "object"), step.Comment))
		}
		isOnUsedStep := !step.Acts() && (i+1 < len(uses) && uses[i+1] > 0 || engine.IsName(step.Path))
		if uses[i] > 0 || isOnUsedStep {
			steps = append(steps, step)
		}
	}
	d.Steps = append(steps, faults.questions()...)
	return true
}

// faults holds the names of the objects that each one concerns.
type faults map[fault][]string

type fault struct{ path, what string }

func (f faults) note(object *jsontree.Node, path objpath.Path, what string) {
	key, name := fault{path.String(), what}, engine.Describe(object)
	if names := f[key]; len(names) == 0 || names[len(names)-1] != name {
		f[key] = append(names, name)
	}
}

// judge notes what the target would prune of an object, or refuse. It quotes no value.
func (f faults) judge(d *drafter, object *jsontree.Node) {
	target := d.to.schema
	for _, path := range schemacheck.Lost(target, object) {
		f.note(object, target.General(path), "the API server would drop its data")
	}
	for _, err := range schemacheck.Judge(target, object.Map(), schemacheck.Update).Errors {
		if path := target.FieldOf(err); path != nil || len(f) == 0 || err.Field != "<nil>" {
			f.note(object, path, "the new schema refuses it ("+err.Type.String()+")")
		}
	}
}

func (f faults) questions() (questions []draft.Step) {
	for _, key := range slices.SortedFunc(maps.Keys(f), func(a, b fault) int { return strings.Compare(a.path+a.what, b.path+b.what) }) {
		names := f[key]
		questions = append(questions, draft.Ask(objpath.MustParse(key.path), fmt.Sprintf("%s in %s, such as %s; add a step, or mend them", key.what, phrase.Count(len(names), "object"), names[0])))
	}
	return questions
}
