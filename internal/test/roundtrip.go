package test

import (
	"fmt"
	"slices"
	"sync"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// serve converts an object as the webhook does.
func (t *trial) serve(object []byte, to *crd.Schema) (*jsontree.Node, error) {
	n := parse(object)
	_, err := t.set.Serve(n, to.GroupVersionKind().GroupVersion().String(), t.schemas)
	return n, err
}

// checkRoundTrip takes an object through the webhook, the API server's pruning and defaulting, and back, with the stash and without.
func (t *trial) checkRoundTrip(v *verdict, input []byte) {
	v.roundTrip = true
	there, err := t.serve(input, t.target)
	var back *jsontree.Node
	if err == nil {
		there = schemacheck.Read(t.target, there)
		back, err = t.serve(there.Bytes(), t.source)
	}
	if err != nil {
		key, cause := describe(err)
		v.fail("RoundTrip", key, fmt.Sprintf("the webhook fails on the way to %s and back: %s", t.to(), cause),
			"the steps of each direction have to take whatever the other direction makes")
		return
	}
	original := schemacheck.Read(t.source, parse(input))
	undefaulted := sync.OnceValue(func() *jsontree.Node { return t.roundTripWithoutDefaults(input) })
	comesFromDefault := func(added jsontree.Change) bool { return undefaulted() != nil && undefaulted().Find(added.Path) == nil }
	for _, change := range jsontree.Diff(original, schemacheck.Read(t.source, back)) {
		if !t.isGivenUp(change) && (change.Old != nil || !comesFromDefault(change)) {
			v.faults = append(v.faults, t.roundTripFault(change))
		}
	}

	if there.Get("metadata", "annotations").Delete(engine.StashAnnotation) == nil {
		return
	}
	if bare, err := t.serve(there.Bytes(), t.source); err == nil {
		dropStash(bare)
		for _, change := range jsontree.Diff(original, schemacheck.Read(t.source, bare)) {
			// That a move drops an empty parent says nothing about its inverse.
			if !t.isGivenUp(change) && (schemacheck.HasData(change.Old) || schemacheck.HasData(change.New) && !comesFromDefault(change)) {
				v.stashOnly = append(v.stashOnly, t.source.General(change.Path))
			}
		}
	}
}

func (t *trial) roundTripFault(change jsontree.Change) Finding {
	path := t.source.General(change.Path)
	isKept := t.target.Keeps(t.steps.Trace(path).Path)
	if !isKept && freeFormRoot(t.source, path) != nil {
		return t.prunedFault(path, path)
	}
	f := Finding{
		Severity: Error, Code: "RoundTrip", key: path.String(), path: path, group: "value",
		Cause: fmt.Sprintf("after the webhook has converted it to %s and back, %s is %s, and it was %s", t.to(), change.Path, ownwebhook.Show(change.New), ownwebhook.Show(change.Old)),
		Cure:  "check that the target schema keeps what the steps write, and that Go functions always give the same result",
	}
	if change.New == nil && !schemacheck.HasData(change.Old) && !isKept {
		step := fmt.Sprintf("`dropZero: %s` after the steps that move fields out of it", path)
		if t.hops[0].Backward {
			step = fmt.Sprintf("`add: %s` before the steps that move fields into it", path)
		}
		f.Cure, f.group = "an empty parent, as typed clients send it, has no place at "+t.to()+": put "+step, "empty"
	}
	return f
}

// isGivenUp reports whether a difference after a round trip is at, or inside, what a step with stash: false may drop.
func (t *trial) isGivenUp(change jsontree.Change) bool {
	for i, e := range t.steps {
		if !e.Forgets || e.Output == engine.Steps {
			continue
		}
		origins, _ := t.steps[:i].Origins(e.Path)
		// A list that has lost an element differs as a whole.
		touches := func(origin objpath.Path) bool {
			return change.Path.Under(origin) || origin.Under(change.Path) && origin[len(change.Path)].Kind != objpath.Field
		}
		if slices.ContainsFunc(origins, touches) || !schemacheck.HasData(change.New) && slices.ContainsFunc(origins, func(origin objpath.Path) bool { return origin.Under(change.Path) }) {
			return true
		}
	}
	return false
}

// roundTripWithoutDefaults returns what would come back if the target had no defaults, or nil if that fails.
func (t *trial) roundTripWithoutDefaults(input []byte) *jsontree.Node {
	there, err := t.serve(input, t.target)
	if err != nil {
		return nil
	}
	pruned := there.Map()
	t.target.Prune(pruned)
	back, err := t.serve(toTree(pruned).Bytes(), t.source)
	if err != nil {
		return nil
	}
	return back
}

func dropStash(object *jsontree.Node) {
	annotations := object.Get("metadata", "annotations")
	if annotations.Delete(engine.StashAnnotation); annotations.Len() == 0 {
		object.Get("metadata").Delete("annotations")
	}
}

// checkServedRefusal looks at what the webhook, which skips require, does with an object that a require refuses.
func (t *trial) checkServedRefusal(v *verdict, input []byte) {
	const code = "WebhookSkipsRequire"
	const cure = "before serving this Migration, make sure with `crdshift plan` that no such object exists, and with validation that none can be created"
	cause := fmt.Sprintf("the require at %s refuses this object, but the webhook skips require, ", v.refusal.Position)
	there, err := t.serve(input, t.target)
	if err != nil {
		key, failure := describe(err)
		v.warn(code, key, cause+"and then fails, and with it any list that holds the object: "+failure, cure)
		return
	}
	if lost := schemacheck.Lost(t.target, there); len(lost) > 0 {
		v.warn(code, "pruned", fmt.Sprintf("%sand the API server then drops %s", cause, t.target.General(lost[0])), cure)
	}
}
