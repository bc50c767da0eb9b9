package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// record tells where each value of a result came from. Every value of the input
// gets a tag, which it carries wherever steps take it. The methods that steps
// call do nothing on a nil record.
type record struct {
	origins  []origin // by tag; 0 is no tag
	emitted  [][]byte
	absorbed map[int32]bool
	// forgotten, by tag, and activity are kept only if they are not nil.
	forgotten map[int32]bool
	activity  Activity
}

type origin struct {
	parent  int32
	segment objpath.Segment
	// derived marks a value that CEL computed from sources.
	derived bool
	sources []int32
}

const rootTag = 1

func newRecord(input *jsontree.Node) *record {
	r := &record{origins: make([]origin, 1, 64), absorbed: map[int32]bool{}}
	r.tag(input, origin{})
	return r
}

func (r *record) tag(n *jsontree.Node, o origin) {
	n.Tag = int32(len(r.origins))
	r.origins = append(r.origins, o)
	for i, m := range n.Members() {
		r.tag(m.Value, origin{parent: n.Tag, segment: n.Segment(i)})
	}
}

// derive notes that a new value was computed from the values with these tags.
func (r *record) derive(value *jsontree.Node, sources []int32) {
	if r == nil || value == nil || value.Tag != 0 {
		return
	}
	o := origin{derived: true}
	for _, tag := range sources {
		if source := r.origins[tag]; source.derived {
			o.sources = append(o.sources, source.sources...)
		} else {
			o.sources = append(o.sources, tag)
		}
	}
	slices.Sort(o.sources)
	o.sources = slices.Compact(o.sources)
	value.Tag = int32(len(r.origins))
	r.origins = append(r.origins, o)
}

// absorb notes that a value leaves the tree while what it said stays.
func (r *record) absorb(value *jsontree.Node) {
	if r != nil {
		r.absorbed[value.Tag] = true
	}
}

// inInput reports whether a tag is that of a value of the input.
func (r *record) inInput(tag int32) bool { return tag > 0 && !r.origins[tag].derived }

func (r *record) path(tag int32) objpath.Path {
	var path objpath.Path
	for ; tag > rootTag; tag = r.origins[tag].parent {
		path = append(path, r.origins[tag].segment)
	}
	slices.Reverse(path)
	return path
}
