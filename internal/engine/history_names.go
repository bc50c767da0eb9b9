package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// vacates reports whether a step leaves nothing at its path.
func (e Effect) vacates() bool {
	return e.Input == Drops || e.Input == Takes && !e.To.Overlaps(e.Path)
}

// fills reports whether a step puts a value at a path, or says that one may be there.
func (e Effect) fills(path objpath.Path) bool {
	placed := e.Places()
	return placed != nil && placed.Under(path)
}

// laterEffects returns those of the Migrations within a hop's version that follow it.
func (k *Kind) laterEffects(h Hop) (effects []Effect) {
	for _, later := range k.within(nil, h.target(), len(k.Migrations)) {
		effects = append(effects, later.Effects()...)
	}
	return effects
}

// settledAge returns the age of the last Migration that gives up a name which a later one uses again.
func (k *Kind) settledAge() (age int) {
	for _, m := range k.Migrations {
		if !m.Within() {
			continue
		}
		h := Hop{Migration: m}
		later := k.laterEffects(h)
		for _, e := range h.Effects() {
			if e.vacates() && slices.ContainsFunc(later, func(l Effect) bool { return l.fills(e.Path) }) {
				age = m.Age()
			}
		}
	}
	return age
}

// Settled returns the kind for an object that has been through all its Migrations. It leaves out
// those that would take a name, which a later one uses again, in its old sense. k may be nil.
func (k *Kind) Settled() *Kind {
	if k == nil {
		return nil
	}
	return k.Including(max(k.included, k.settled))
}

// AgeShownBy returns the least age at which a version can have the fields that it has: it has
// been through a Migration whose moves have left their sources and reached their destinations.
func (k *Kind) AgeShownBy(version string, has func(objpath.Path) bool) (age int) {
	var earlier []Effect
	for _, h := range k.within(nil, Shape{version, 0}, len(k.Migrations)) {
		for _, e := range h.Effects() {
			if e.Input == Takes && !has(e.Path) && has(e.To) && !e.seemsDoneBefore(earlier) {
				age = h.Age()
			}
		}
		earlier = append(earlier, h.Effects()...)
	}
	return age
}

// seemsDoneBefore reports whether a version from before some steps looks as it does after this
// move: they have yet to bring its source, and to free its destination.
func (e Effect) seemsDoneBefore(earlier []Effect) bool {
	bringsSource := func(step Effect) bool { return step.fills(e.Path) }
	freesDestination := func(step Effect) bool { return step.vacates() && e.To.Under(step.Path) }
	return slices.ContainsFunc(earlier, bringsSource) && slices.ContainsFunc(earlier, freesDestination)
}

// AgeAllowedBy returns the greatest age at which a version can have the fields that it has: it
// has yet to go through a Migration if it has the source of a move, and no place for the value.
func (k *Kind) AgeAllowedBy(version string, has func(objpath.Path) bool) int {
	for _, h := range k.within(nil, Shape{version, 0}, len(k.Migrations)) {
		for _, e := range h.Effects() {
			if e.Input == Takes && has(e.Path) && !k.hasPlaceFor(e.To, h, has) {
				return h.index
			}
		}
	}
	return len(k.Migrations)
}

// hasPlaceFor reports whether a version has a hop's path under any of its later names, or needs none for it.
func (k *Kind) hasPlaceFor(path objpath.Path, h Hop, has func(objpath.Path) bool) bool {
	for _, e := range append(h.Effects(), k.laterEffects(h)...) {
		switch {
		case has(path), e.Input == Drops && path.Under(e.Path):
			return true
		case e.vacates() && path.Under(e.Path):
			path = e.Pass(path).Path
		}
	}
	return has(path)
}

// Reuse is a field that a Migration within a version moves away or removes, although the version has it.
type Reuse struct {
	Migration *Migration
	Effect
}

// Reused returns the fields of that sort among the pending Migrations. The version may be using those names again.
func (k *Kind) Reused(version string, has func(objpath.Path) bool) (all []Reuse) {
	for _, h := range k.Pending(version, version) {
		effects := h.Effects()
		for i, e := range effects {
			isFilledAgain := slices.ContainsFunc(effects[i+1:], func(l Effect) bool { return l.fills(e.Path) })
			isReset := e.Input == Drops && h.Age() == len(k.Migrations) // a release may well empty a field that stays
			if e.vacates() && !e.Conditional && !isFilledAgain && !isReset && has(e.Path) {
				all = append(all, Reuse{h.Migration, e})
			}
		}
	}
	return all
}
