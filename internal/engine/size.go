package engine

import (
	"errors"
	"fmt"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// maxSize bounds what steps make of one object, with all that it emits. An API server takes 3 MiB at most.
var maxSize = jsontree.Size{Bytes: 8 << 20, Values: 1_000_000}

// measuredAfter is how much steps may write before the object is measured again. What they
// write mostly replaces something, so its sum tells only when the object may have grown.
var measuredAfter = jsontree.Size{Bytes: maxSize.Bytes / 8, Values: maxSize.Values / 8}

var (
	// errTooLarge is the cause of every refusal for an object's size.
	errTooLarge    = errors.New("the limit for one object")
	errOverSize    = fmt.Errorf("%w is %d MiB of JSON and %d values", errTooLarge, maxSize.Bytes>>20, maxSize.Values)
	errOutgrown    = fmt.Errorf("the object grows too large: %w", errOverSize)
	errOverAliased = fmt.Errorf("aliases add too many keys and values: %w is %d", errTooLarge, input.MaxAliasedNodes)
)

// CheckSize returns an error for an object that is too large to convert.
func CheckSize(size jsontree.Size) error {
	if size.Exceeds(maxSize) {
		return fmt.Errorf("it has %d bytes and %d values: %w", size.Bytes, size.Values, errOverSize)
	}
	return nil
}

// growth is that of one object, over all its steps and Migrations.
type growth struct {
	// unmeasured is what has been written since the object was last measured.
	unmeasured jsontree.Size
	emitted    jsontree.Size
}

// grow has to be called before a step adds this much to the object.
func (r *run) grow(more jsontree.Size) error {
	r.unmeasured = r.unmeasured.Plus(more)
	if !r.unmeasured.Exceeds(measuredAfter) {
		return nil
	}
	r.unmeasured = jsontree.Size{}
	if r.root.Size().Plus(r.emitted).Plus(more).Exceeds(maxSize) {
		return errOutgrown
	}
	return nil
}

// growBy is grow for a value, with the keys that lead to it.
func (r *run) growBy(value *jsontree.Node, path objpath.Path) error {
	return r.grow(value.Size().Plus(sizeOfPath(path)))
}

func sizeOfPath(path objpath.Path) (size jsontree.Size) {
	for _, segment := range path {
		size = size.Plus(jsontree.Size{Bytes: len(segment.Name), Values: 1})
	}
	return size
}
