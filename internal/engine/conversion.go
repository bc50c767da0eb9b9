package engine

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/objpath"
)

// Schemas tells the stash what the CRDs say.
type Schemas interface {
	// ListKeys returns the list-map keys of the list at a path, if it has any.
	ListKeys(gvk schema.GroupVersionKind, list objpath.Path) []string
	// Allows reports whether a value is valid at a path, required fields aside.
	Allows(gvk schema.GroupVersionKind, at objpath.Path, value []byte) bool
}

// conversion takes one object along its hops.
type conversion struct {
	mode     mode
	stashing bool
	schemas  Schemas
	record   *record
	stats    Stats
	run      run // reused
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
	for _, h := range hops {
		var err error
		if h.Within() {
			err = c.steps(h, object, c.mode, c.record)
		} else {
			object, err = c.across(h, object, s)
		}
		if err != nil {
			return nil, err
		}
	}
	size, err := s.putInto(object)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Describe(object), err)
	}
	if c.stats.StashBytes = size; bare && object.Get("metadata").Len() == 0 {
		object.Delete("metadata")
	}
	return object, nil
}

// across converts, restores what was stashed for the new version, converts back,
// and stashes how that differs from the input.
func (c *conversion) across(h Hop, input *jsontree.Node, s *stash) (*jsontree.Node, error) {
	stashed := s.take(h.Target())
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
	s.put(h.Source(), difference(input, back, c.schemas, h.GroupKind.WithVersion(h.Source())))
	return output, nil
}

// back returns what the webhook would make of output going back, without a stash.
func (c *conversion) back(h Hop, output *jsontree.Node) (*jsontree.Node, error) {
	back := output.Clone()
	return back, c.steps(h.reverse(), back, served, nil)
}

// steps runs one Migration in place.
func (c *conversion) steps(h Hop, object *jsontree.Node, mode mode, record *record) error {
	labels, annotations := object.Get("metadata", "labels").Len(), object.Get("metadata", "annotations").Len()
	c.run = run{root: object, backward: h.Backward, mode: mode, record: record, path: c.run.path[:0],
		stashing: !h.Within() && (c.stashing || mode == served)}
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
	if !h.Within() {
		replace(object.Get("apiVersion"), jsontree.NewString(h.GroupKind.Group+"/"+h.Target()))
	}
	return nil
}
