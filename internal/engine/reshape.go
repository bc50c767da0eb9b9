package engine

import (
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Reshaping says from which shape to which an object goes, in either direction.
type Reshaping struct {
	From, To Shape
	// Earlier, which may be nil, is the same object when it had the age of To. What the steps
	// have dropped from it comes back, unless an edit rules that out.
	Earlier *jsontree.Node
	// Migrated, which may be nil, is what a run has made of Earlier. What that has trimmed
	// from the stash comes back too.
	Migrated *jsontree.Node
	// Served is true if a webhook has gone on converting to Earlier's version. The object's own
	// stash then has what its hops drop, and whatever has become of that.
	Served bool
	// Keeps tells for which versions the result gets a stash.
	Keeps func(version string) bool
	// Partial is that of Options.
	Partial bool
}

// Reshape converts an object as the webhook would, but between any two shapes.
func (k *Kind) Reshape(object *jsontree.Node, how Reshaping) (*Result, error) {
	hops, err := k.Between(how.From, how.To)
	if err != nil {
		return nil, err
	}
	input := object.Clone()
	c := conversion{mode: served, stashing: true, record: newRecord(input)}
	if how.Partial {
		c.mode, c.stashing = applied, false
	}
	output := input.Clone()
	s := takeStash(output)
	held := map[string]bool{}
	for key := range s.entries {
		held[key] = true
	}
	if how.Earlier != nil {
		for key, entries := range trimmedFrom(how.Earlier, how.Migrated, hops) {
			s.put(key, withOthers(s.entries[key], entries))
		}
		for key, entries := range k.droppedFrom(how.Earlier, how) {
			mends := func(h Hop) bool { return h.stashKey() == key && (!how.Served || h.Within() && !h.crossed) }
			if slices.ContainsFunc(hops, mends) {
				s.put(key, withOthers(s.entries[key], entries))
			}
		}
	}
	if output, err = c.carry(hops, output, s); err != nil {
		return nil, err
	}
	unwanted := k.unwantedKeys(s, how.To.Version, how.Keeps)
	for _, m := range k.Migrations[how.To.Age:] {
		if m.Within() { // no webhook of that age knows it
			unwanted = append(unwanted, Hop{Migration: m}.stashKey(), Hop{Migration: m, Backward: true}.stashKey())
		}
	}
	var unstashed []Stashed
	for _, key := range unwanted {
		// What the steps have put there is missing from the object itself, where the caller sees that.
		isOwn := slices.ContainsFunc(hops, func(h Hop) bool { return h.reverse().stashKey() == key })
		if entries := s.take(key); !isOwn && held[key] {
			unstashed = append(unstashed, valuesOf(key, entries)...)
		}
	}
	if _, err := s.putInto(output); err != nil {
		return nil, err
	}
	return &Result{Object: output.Bytes(), Changed: !jsontree.Equal(input, output), Unstashed: unstashed, input: input, output: output, record: c.record}, nil
}

// withOthers returns an object's own entries, and the earlier ones that are about other fields.
func withOthers(own, earlier []entry) []entry {
	overlap := func(a, b []part) bool {
		for i := range min(len(a), len(b)) {
			if !a[i].isField() || !b[i].isField() {
				break
			}
			if a[i].field != b[i].field {
				return false
			}
		}
		return true
	}
	return slices.Concat(own, slices.DeleteFunc(earlier, func(e entry) bool {
		return slices.ContainsFunc(own, func(o entry) bool { return overlap(o.path, e.path) })
	}))
}

// trimmedFrom returns the entries that an object's stash has lost in a run, but for those that hops have used.
func trimmedFrom(earlier, migrated *jsontree.Node, hops []Hop) map[string][]entry {
	if migrated == nil {
		return nil
	}
	trimmed, kept := takeStash(earlier.Clone()), takeStash(migrated.Clone())
	for key := range kept.entries {
		trimmed.take(key)
	}
	for _, h := range hops {
		trimmed.take(h.stashKey())
		trimmed.take(h.reverse().stashKey())
	}
	return trimmed.entries
}

// droppedFrom returns the stash that an object gets on its way to how.From, or nil if it does not get there.
func (k *Kind) droppedFrom(earlier *jsontree.Node, how Reshaping) map[string][]entry {
	hops, err := k.Between(Shape{versionOf(earlier), how.To.Age}, how.From)
	if err != nil {
		return nil
	}
	c, object := conversion{mode: served, stashing: true, keepsAll: true}, earlier.Clone()
	s := takeStash(object)
	if _, err := c.carry(hops, object, s); err != nil {
		return nil
	}
	return s.entries
}
