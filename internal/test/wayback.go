package test

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// checkWayBack takes a migrated object back within its version, as a rollback does with one that was written after
// the upgrade. What a step has dropped cannot return, so the test is that a second upgrade gives the object again.
func (t *trial) checkWayBack(v *verdict, migrated []byte) {
	const cure = "write the way back as a step with only: backward; a rollback needs it for objects that are created or edited after the upgrade"
	stored := t.store(migrated)
	back, err := engine.RunBack(t.hops, stored)
	if err != nil {
		key, cause := describe(err)
		v.fail("RoundTrip", key, "the way back fails: "+cause, "the steps of each direction have to take whatever the other direction makes")
		return
	}
	v.roundTrip = true
	computing := t.noteBackwardSteps(stored)
	back = schemacheck.Read(t.source, back)
	noWayBack := func(path objpath.Path, cause string) {
		v.faults = append(v.faults, Finding{Severity: Warning, Code: "NoWayBack", key: path.String(), path: path, group: "way back", Cause: cause, Cure: cure})
	}
	for _, err := range schemacheck.Judge(t.source, back.Map(), schemacheck.Update).Errors {
		// A required field that the steps drop returns from the backup.
		if err.Type == field.ErrorTypeTypeInvalid || err.Type == field.ErrorTypeNotSupported {
			noWayBack(t.source.FieldOf(err), fmt.Sprintf("going back, the result is not valid under the old schema: %.300s", err))
			return
		}
	}
	again, err := t.migrate(back.Bytes(), nil)
	if err != nil {
		_, cause := describe(err)
		noWayBack(nil, "after the way back, a second upgrade fails: "+cause)
		return
	}
	for _, change := range jsontree.Diff(stored, t.store(again.Object)) {
		path := t.target.General(change.Path)
		cause := fmt.Sprintf("after the way back and a second upgrade, %s is %s, and it was %s", change.Path, ownwebhook.Show(change.New), ownwebhook.Show(change.Old))
		switch {
		case !schemacheck.HasData(change.Old):
		case change.New != nil && slices.ContainsFunc(computing, concerns(path)):
			v.faults = append(v.faults, Finding{Severity: Error, Code: "RoundTrip", key: path.String(), path: path, group: "value", Cause: cause, Cure: "correct the backward step"})
		default:
			noWayBack(path, cause)
		}
	}
}

// concerns returns a test for whether a backward step reads or writes a field of the new shape.
func concerns(path objpath.Path) func(engine.Effect) bool {
	return func(e engine.Effect) bool {
		return e.Path.Overlaps(path) || slices.ContainsFunc(e.Reads, path.Overlaps)
	}
}

// noteBackwardSteps counts the steps that an object needs going back as exercised, and returns those that compute a value.
func (t *trial) noteBackwardSteps(object *jsontree.Node) (computing []engine.Effect) {
	var hops []engine.Hop
	for _, h := range slices.Backward(t.hops) {
		hops = append(hops, engine.Hop{Migration: h.Migration, Backward: true})
	}
	activity := engine.Activity{}
	_, _ = engine.Run(hops, object.Bytes(), engine.Options{Activity: activity}) // RunBack has judged the result
	maps.Copy(t.activity, activity)
	return slices.DeleteFunc(coverage.Of(hops), func(e engine.Effect) bool { return e.Output != engine.Computed || !activity[e.Step()] })
}
