package engine

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Schemas tells the stash what the CRDs say.
type Schemas interface {
	// ListKeys returns the list-map keys of the list at a path, if it has any.
	ListKeys(gvk schema.GroupVersionKind, list objpath.Path) []string
	// Allows reports whether a value is valid at a path, required fields aside.
	Allows(gvk schema.GroupVersionKind, at objpath.Path, value []byte) bool
	// Pruned returns an object as the API server would leave it.
	Pruned(gvk schema.GroupVersionKind, object *jsontree.Node) *jsontree.Node
	// WithoutDefaults returns an object without the values that defaulting would put back.
	WithoutDefaults(gvk schema.GroupVersionKind, object *jsontree.Node) *jsontree.Node
}

// conversion takes one object along its hops.
type conversion struct {
	mode     mode
	stashing bool
	// keepsAll stashes even what stash: false gives up, for a stash that nobody stores.
	keepsAll        bool
	keepsFinalizers bool
	schemas         Schemas
	record          *record
	stats           Stats
	// tooDifferent is set once a difference has been given up for its size.
	tooDifferent bool
	run          run // reused
}

// along may change object, and returns the result.
func (c *conversion) along(hops []Hop, object *jsontree.Node) (*jsontree.Node, error) {
	// With metadata always there, the stash never has to restore it as a whole.
	bare := object.Get("metadata") == nil
	if bare {
		object.Set("metadata", jsontree.NewObject())
	}
	s := takeStash(object)
	if s.unreadable {
		c.stats.Ignored = 1
	}
	object, err := c.carry(hops, object, s)
	if err != nil {
		return nil, err
	}
	size, err := s.putInto(object)
	if err != nil {
		return nil, failureOf(object, err)
	}
	if c.stats.StashBytes = size; bare && object.Get("metadata").Len() == 0 {
		object.Delete("metadata")
	}
	return object, nil
}

// carry is along for an object whose stash is out of it.
func (c *conversion) carry(hops []Hop, object *jsontree.Node, s *stash) (_ *jsontree.Node, err error) {
	// Until it has left its version, an object may be of any age.
	ageKnown := false
	for _, h := range hops {
		switch {
		case h.IsMove():
			*s = stash{} // it is for versions that the new kind does not have
			err = c.steps(h, object, c.mode, c.record)
		case h.again:
			err = c.steps(h, object, c.mode, c.record)
		case h.Within() && !h.Backward && !ageKnown:
			object, err = c.catchUp(h, object, s)
		default:
			object, err = c.hop(h, object, s)
		}
		if err != nil {
			return nil, err
		}
		if c.tooDifferent {
			return nil, failureOf(object, errStashTooLarge)
		}
		ageKnown = ageKnown || !h.Within()
	}
	return object, nil
}

// hop converts, restores what was stashed for the new shape, converts back,
// and stashes how that differs from the input.
func (c *conversion) hop(h Hop, input *jsontree.Node, s *stash) (*jsontree.Node, error) {
	stashed := s.take(h.stashKey())
	if !c.stashing && len(stashed) == 0 {
		return input, c.steps(h, input, c.mode, c.record)
	}
	output := input.Clone()
	if err := c.steps(h, output, c.mode, c.record); err != nil {
		return nil, err
	}
	var back *jsontree.Node
	if len(stashed) > 0 {
		output, back = c.restore(h, input, output, stashed)
	}
	if !c.stashing {
		return output, nil
	}
	if back == nil {
		var err error
		if back, err = c.back(h, output); err != nil {
			return nil, fmt.Errorf("%w; this happened on converting it back to %s, which has to work for nothing to be lost", err, h.Source())
		}
	}
	entries := c.difference(h, input, back)
	if h.Backward && slices.ContainsFunc(entries, h.mayRestoreOldShape) {
		// The input had yet to be migrated. It must not come back so, when the CRD has no place for that.
		if migrated, err := c.back(h, input); err == nil && !h.dropsAValue(input, migrated) {
			entries = c.difference(h, migrated, back)
		}
	}
	if slices.ContainsFunc(entries, entry.goesByOutline) {
		entries = c.afterPruning(h, input, output, entries)
	}
	s.put(h.reverse().stashKey(), entries)
	return output, nil
}

// catchUp runs a Migration within a version on an object that may have been through it, or part of it.
func (c *conversion) catchUp(h Hop, input *jsontree.Node, s *stash) (*jsontree.Node, error) {
	if !c.stashing || !h.crossed && c.mode != served {
		return input, c.steps(h, input, c.mode, c.record)
	}
	output := input.Clone()
	if err := c.steps(h, output, c.mode, c.record); err != nil || jsontree.Equal(input, output) {
		return output, err
	}
	old, oldErr := c.back(h, input)
	back, err := c.back(h, output)
	if err := errors.Join(oldErr, err); err != nil {
		return nil, fmt.Errorf("%w; this happened on converting it back, which has to work for nothing to be lost", err)
	}
	s.add(h.reverse().stashKey(), c.difference(h, old, back))
	return output, nil
}

func (c *conversion) difference(h Hop, want, got *jsontree.Node) []entry {
	if h.forgets && !c.keepsAll {
		want = c.withoutForgotten(h, want, got)
	}
	entries, isWhole := difference(want, got, c.schemas, h.GroupKind.WithVersion(h.Source()))
	if !isWhole {
		c.tooDifferent = true
		return nil
	}
	// A stash cannot bring a finalizer back.
	return slices.DeleteFunc(entries, func(e entry) bool { return pattern(e.path).Under(FinalizersPath) })
}

func (h Hop) mayRestoreOldShape(e entry) bool {
	overlaps := pattern(e.path).Overlaps
	return e.value != nil && (slices.ContainsFunc(h.movesAway, overlaps) || slices.ContainsFunc(h.alters, overlaps))
}

// dropsAValue reports whether a hop's steps have found no shape for a value that they alter.
func (h Hop) dropsAValue(input, migrated *jsontree.Node) bool {
	return slices.ContainsFunc(jsontree.Diff(input, migrated), func(d jsontree.Change) bool {
		return d.New == nil && slices.ContainsFunc(h.alters, d.Path.Overlaps) && !slices.ContainsFunc(h.movesAway, d.Path.Overlaps)
	})
}

// back returns what the webhook would make of output going back, without a stash.
func (c *conversion) back(h Hop, output *jsontree.Node) (*jsontree.Node, error) {
	back := output.Clone()
	return back, c.steps(h.reverse(), back, served, nil)
}

// steps runs one Migration in place.
func (c *conversion) steps(h Hop, object *jsontree.Node, mode mode, record *record) error {
	labels, annotations := object.Get("metadata", "labels").Len(), object.Get("metadata", "annotations").Len()
	c.run = run{root: object, backward: h.Backward, mode: mode, record: record, path: c.run.path[:0], growth: c.run.growth,
		keepsFinalizers: c.keepsFinalizers, stashing: mode == served || c.stashing && !h.Within()}
	if err := (runBlock{h.steps, h.Backward}).apply(&c.run, object); err != nil {
		return err
	}
	if object.Get("metadata") == nil { // a move emptied it
		object.Set("metadata", jsontree.NewObject())
	}
	// The API server does not keep these when they are empty.
	if labels > 0 && object.Get("metadata", "labels").Len() == 0 {
		object.Get("metadata").Delete("labels")
	}
	if annotations > 0 && object.Get("metadata", "annotations").Len() == 0 {
		object.Get("metadata").Delete("annotations")
	}
	switch {
	case h.IsMove() && !h.Backward:
		setType(object, h.Destination.WithVersion(h.To))
	case h.IsMove():
		setType(object, h.GroupKind.WithVersion(h.From))
	case !h.Within():
		replace(object.Get("apiVersion"), jsontree.NewString(h.GroupKind.WithVersion(h.Target()).GroupVersion().String()))
	}
	closeIfDense(object)
	return nil
}
