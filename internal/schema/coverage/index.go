package coverage

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Index answers as its Steps do, for a caller that asks of every field in a schema. It looks only at the steps that concern a field.
type Index struct {
	Steps
	root       *pathTree
	hasVerdict bool
}

// pathTree holds, at the path of each step that alters something, its position.
type pathTree struct {
	positions []int
	below     map[objpath.Segment]*pathTree
}

// Index returns the Index of s.
func (s Steps) Index() Index {
	x := Index{Steps: s, root: &pathTree{}}
	for i, e := range s {
		x.hasVerdict = x.hasVerdict || e.Output == engine.Verdict
		if e.Alters() {
			x.root.add(e.Path, i)
		}
	}
	return x
}

func (t *pathTree) add(path objpath.Path, position int) {
	for _, segment := range path {
		if t.below == nil {
			t.below = map[objpath.Segment]*pathTree{}
		}
		if t.below[segment] == nil {
			t.below[segment] = &pathTree{}
		}
		t = t.below[segment]
	}
	t.positions = append(t.positions, position)
}

// first returns the first position from start on of a step that covers a path, or end if there is none before that.
func (t *pathTree) first(path objpath.Path, start, end int) int {
	if t == nil {
		return end
	}
	if i, _ := slices.BinarySearch(t.positions, start); i < len(t.positions) {
		end = min(end, t.positions[i])
	}
	if len(path) == 0 {
		return end
	}
	if path[0] != every {
		end = t.below[path[0]].first(path[1:], start, end)
	}
	return t.below[every].first(path[1:], start, end)
}

// Trace is Steps.Trace.
func (x Index) Trace(old objpath.Path) Fate {
	fate := Fate{Path: old}
	for i := 0; !fate.Removed; i++ {
		if i = x.root.first(fate.Path, i, len(x.Steps)); i == len(x.Steps) {
			break
		}
		fate.pass(&x.Steps[i])
	}
	return fate
}

// Guards is Steps.Guards.
func (x Index) Guards(old objpath.Path) bool { return x.hasVerdict && x.Steps.Guards(old) }
