package coverage

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Fate is what the steps do to the value at one path, supposing that every when holds.
type Fate struct {
	// Path is where the value ends up, unless it is Removed.
	Path objpath.Path
	// Removed is true if a step drops the value, or turns it into a map's key.
	Removed bool
	// Computed is true if set, call or cast may replace the value or one around it.
	Computed bool
	// Reshaped is true if the value becomes a list or stops being one.
	Reshaped bool
	// Conditional is true if any of this hangs on a when, or a filter.
	Conditional bool
	// Maps are the map steps that see the value, in order.
	Maps []engine.Effect
}

// Trace follows the value at a path of the old shape through the steps.
func (s Steps) Trace(old objpath.Path) Fate {
	fate := Fate{Path: old}
	for i := 0; i < len(s) && !fate.Removed; i++ {
		if e := &s[i]; covers(e.Path, fate.Path) && e.Alters() {
			fate.pass(e)
		}
	}
	return fate
}

// pass takes the value through a step that alters it, or something around it.
func (f *Fate) pass(e *engine.Effect) {
	if e.Output == engine.Translated && len(f.Path) == len(e.Path) {
		f.Maps = append(f.Maps, *e)
	}
	passage := e.Pass(f.Path)
	f.Path, f.Removed = passage.Path, passage.Removed
	f.Reshaped = f.Reshaped || passage.Reshaped
	f.Computed = f.Computed || e.Obscures()
	f.Conditional = f.Conditional || e.Conditional || e.Input == engine.Thins
}

// Origins returns the paths of the old shape whose values the steps may have
// brought to a path, which is one of them. made is true if a step may have created the value.
func (s Steps) Origins(path objpath.Path) (origins []objpath.Path, made bool) {
	origins = []objpath.Path{path}
	for _, e := range slices.Backward(s) {
		for _, p := range origins {
			earlier, created := e.Undo(p)
			made = made || created
			known := slices.ContainsFunc(origins, func(other objpath.Path) bool { return slices.Equal(other, earlier) })
			if earlier != nil && !known && len(origins) < maxOrigins {
				origins = append(origins, earlier)
			}
		}
	}
	return origins, made
}

// maxOrigins bounds Origins, which every move can double.
const maxOrigins = 32
