package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// ageWrittenFor returns the age of the shape that a hop across versions starts from. That is
// its place in the history, unless the folder shows that it knows of later changes.
func (k *Kind) ageWrittenFor(h Hop) int {
	age, inputs := h.index, h.inputs()
	// The way out of a version cannot be older than the way into it.
	outOfOrder := !h.Backward && slices.ContainsFunc(k.Migrations[h.index:], func(m *Migration) bool { return !m.Within() && m.To == h.From })
	var earlier []objpath.Path // what the Migrations so far have named
	for _, later := range k.within(nil, Shape{h.Source(), h.index}, len(k.Migrations)) {
		for _, e := range later.Effects() {
			isOldName := slices.ContainsFunc(earlier, func(p objpath.Path) bool { return e.To.Under(p) })
			if outOfOrder || e.Input == Takes && !isOldName && namesOnlyDestination(inputs, e) {
				age = later.Age()
			}
			if e.Input == Takes || e.Input == Drops {
				earlier = append(earlier, e.Path)
			}
		}
	}
	return age
}

// inputs returns the paths that a hop's steps name in the object as it comes to them.
func (h Hop) inputs() (paths []objpath.Path) {
	var made []objpath.Path
	for _, e := range h.Effects() {
		named := e.Reads
		if e.Output != Declared && e.Output != Steps && !e.Assigns() {
			named = append(slices.Clip(named), e.Path)
		}
		for _, path := range named {
			if !slices.ContainsFunc(made, path.Under) {
				paths = append(paths, path)
			}
		}
		if e.To != nil {
			made = append(made, e.To)
		}
	}
	return paths
}

// namesOnlyDestination reports whether paths know a moved field by its new name, and not by its old one.
func namesOnlyDestination(paths []objpath.Path, move Effect) bool {
	isNew := func(p objpath.Path) bool { return p.Under(move.To) }
	isOld := func(p objpath.Path) bool { return p.Under(move.Path) && !isNew(p) }
	return !move.Path.Under(move.To) && slices.ContainsFunc(paths, isNew) && !slices.ContainsFunc(paths, isOld)
}
