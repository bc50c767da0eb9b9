package coverage

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/objpath"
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
	for _, e := range s {
		if covers(e.Path, fate.Path) && fate.apply(e) {
			fate.Conditional = fate.Conditional || e.Conditional || e.Action == "filter"
		}
		if fate.Removed {
			break
		}
	}
	return fate
}

// apply takes the value through a step at or above it, and reports whether that matters.
func (f *Fate) apply(e engine.Effect) bool {
	here, below := f.Path[:len(e.Path)], f.Path[len(e.Path):]
	switch e.Action {
	case "remove":
		f.Removed = true
	case "move":
		f.Path = slices.Concat(f.Path[:len(e.At)], e.To[len(e.At):], below)
	case "set", "call", "cast":
		f.Computed = true
	case "filter":
	case "map":
		if len(below) == 0 {
			f.Maps = append(f.Maps, e)
		}
	case "wrap":
		f.Path = here.Join(every).Join(below...)
	case "unwrap", "mapToList", "listToMap":
		if f.Reshaped = f.Reshaped || len(below) == 0; len(below) > 0 {
			f.reshapeElement(e, here, below[1:])
		}
	default:
		return false
	}
	return true
}

// reshapeElement moves a value that lies at rest below an element of the list or map at here.
func (f *Fate) reshapeElement(e engine.Effect, here, rest objpath.Path) {
	switch {
	case e.Action == "unwrap":
		f.Path = here.Join(rest...)
	case e.Action == "mapToList" && e.ValueField != "":
		f.Path = here.Join(every, objpath.Key(e.ValueField)).Join(rest...)
	case e.Action == "mapToList":
		f.Path = here.Join(every).Join(rest...)
	case len(rest) == 0:
		f.Reshaped = true
	case rest[0] == objpath.Key(e.KeyField):
		f.Removed = true
	case rest[0] == objpath.Key(e.ValueField):
		f.Path = here.Join(every).Join(rest[1:]...)
	}
}

// Origins returns the paths of the old shape whose values the steps may have
// brought to a path, which is one of them. made is true if a step may have created the value.
func (s Steps) Origins(path objpath.Path) (origins []objpath.Path, made bool) {
	origins = []objpath.Path{path}
	for _, e := range slices.Backward(s) {
		for _, p := range origins {
			earlier, created := undo(e, p)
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

// undo returns where the value at p was before a step, or nil if nowhere else.
func undo(e engine.Effect, p objpath.Path) (earlier objpath.Path, made bool) {
	switch e.Action {
	case "move", "copy":
		if p.Under(e.To) {
			return slices.Concat(p[:len(e.At)], e.Path[len(e.At):], p[len(e.To):]), false
		}
		return nil, len(p) > len(e.At) && e.To.Under(p) && !e.Path.Under(p)
	case "wrap", "unwrap", "mapToList", "listToMap":
		if !p.Under(e.Path) {
			return nil, false
		}
		inverse := e
		inverse.Action = map[string]string{"wrap": "unwrap", "unwrap": "wrap", "mapToList": "listToMap", "listToMap": "mapToList"}[e.Action]
		fate := Fate{Path: p}
		fate.apply(inverse)
		return fate.Path, fate.Removed || fate.Reshaped && len(p) > len(e.Path)
	}
	return nil, computes(e) && (p.Under(e.Path) || e.Action == "set" && len(p) > len(e.At) && e.Path.Under(p))
}
