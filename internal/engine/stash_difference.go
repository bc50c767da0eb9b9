package engine

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// difference returns the entries that turn got into want, in an order that does
// not depend on the order of keys. Each repeats its whole path, so they can be far
// larger than both objects. It gives up once the paths alone are past maxSize.
func difference(want, got *jsontree.Node, schemas Schemas, gvk schema.GroupVersionKind) (_ []entry, isWhole bool) {
	d := differ{schemas: schemas, gvk: gvk}
	d.compare(want, got)
	return d.entries, !d.paths.Exceeds(maxSize)
}

var errStashTooLarge = fmt.Errorf("what the other version cannot hold takes megabytes in the annotation %s, %s", StashAnnotation, pastTheLimit)

type differ struct {
	schemas Schemas
	gvk     schema.GroupVersionKind
	path    []part
	entries []entry
	// paths is the size of those of the entries.
	paths jsontree.Size
}

// here returns the path for a new entry.
func (d *differ) here(more ...part) []part {
	if d.paths.Exceeds(maxSize) {
		return nil
	}
	path := slices.Concat(d.path, more)
	for _, p := range path {
		d.paths = d.paths.Plus(jsontree.Size{Bytes: len(p.field) + p.key.Size().Bytes, Values: 1})
	}
	return path
}

func (d *differ) below(p part, want, got *jsontree.Node) {
	// Most conversions lose nothing, and Equal finds that out without allocating.
	if !jsontree.Equal(want, got) {
		d.path = append(d.path, p)
		d.compare(want, got)
		d.path = d.path[:len(d.path)-1]
	}
}

func (d *differ) compare(want, got *jsontree.Node) {
	switch {
	case len(d.path) == 0 && jsontree.Equal(want, got):
	case want.Is(jsontree.Object) && got.Is(jsontree.Object):
		inWant, inGot := want.Lookup(), got.Lookup()
		for i, m := range want.Sorted() {
			d.below(part{field: m.Key}, m.Value, inGot.Get(m.Key, i))
		}
		for i, m := range got.Sorted() {
			if inWant.Get(m.Key, i) == nil {
				d.below(part{field: m.Key}, nil, m.Value)
			}
		}
	case want.Is(jsontree.Array) && got.Is(jsontree.Array) && d.compareByKey(want, got):
	case want.Is(jsontree.Array) && got.Is(jsontree.Array) && want.Len() == got.Len():
		list := fingerprintOf(got)
		for i, m := range want.Members() {
			d.below(part{index: i, list: list}, m.Value, got.Members()[i].Value)
		}
	default:
		d.entries = append(d.entries, entry{path: d.here(), value: want, over: fingerprintOf(got)})
	}
}

// compareByKey returns false if the elements have no keys to be told apart by.
func (d *differ) compareByKey(want, got *jsontree.Node) bool {
	names := []string{"name"}
	if d.schemas != nil {
		if keys := d.schemas.ListKeys(d.gvk, pattern(d.path)); len(keys) > 0 {
			names = keys
		}
	}
	inGot, gotUnique := positions(got, names)
	if !gotUnique {
		return false
	}
	inWant, wantUnique := positions(want, names)
	if !wantUnique {
		return d.compareRepeated(want, got, names, inGot)
	}
	var previous *jsontree.Node
	keys, last, inOrder := make([]*jsontree.Node, want.Len()), -1, true
	for i, m := range want.Members() {
		keys[i] = keyOf(m.Value, names)
		if j, ok := inGot[keyID(keys[i])]; ok {
			inOrder, last = inOrder && j > last, j
			d.below(part{key: keys[i]}, m.Value, got.Members()[j].Value)
		} else {
			d.below(part{key: keys[i]}, m.Value, nil)
			d.entries[len(d.entries)-1].after = previous
		}
		previous = keys[i]
	}
	for _, m := range got.Members() {
		key := keyOf(m.Value, names)
		if _, ok := inWant[keyID(key)]; !ok {
			d.below(part{key: key}, nil, m.Value)
		}
	}
	if !inOrder {
		d.entries = append(d.entries, entry{path: d.here(), order: jsontree.NewArray(keys...)})
	}
	return true
}

// compareRepeated is for a list that repeats keys which got has once. The last element with a
// key stands for it, and the others come back as long as nobody edits that.
func (d *differ) compareRepeated(want, got *jsontree.Node, names []string, inGot map[string]int) bool {
	var lasts []*jsontree.Node
	var repeats []entry
	seen := map[string]bool{}
	for i, m := range slices.Backward(want.Members()) {
		key := keyOf(m.Value, names)
		if key == nil {
			return false
		}
		switch j, ok := inGot[keyID(key)]; {
		case !seen[keyID(key)]:
			seen[keyID(key)], lasts = true, append(lasts, m.Value)
		case !ok:
			return false
		default:
			path := d.here(part{key: key})
			repeats = append(repeats, entry{path: path, value: m.Value, over: fingerprintOf(got.Members()[j].Value), repeat: i + 1})
		}
	}
	slices.Reverse(lasts)
	slices.Reverse(repeats)
	d.entries = append(d.entries, repeats...)
	return d.compareByKey(jsontree.NewArray(lasts...), got)
}

// pattern returns a stash path as a Migration would write it.
func pattern(parts []part) objpath.Path {
	path := make(objpath.Path, len(parts))
	for i, p := range parts {
		if path[i] = objpath.Key(p.field); !p.isField() {
			path[i] = objpath.Segment{Kind: objpath.Every}
		}
	}
	return path
}
