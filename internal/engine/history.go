package engine

import (
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Shape is a version as it was at some point of its kind's history.
type Shape struct {
	Version string
	// Age is how many of the kind's Migrations there were.
	Age int
}

// place is where a Migration stands in its kind's history.
type place struct {
	kind  *Kind
	index int
	// fromAge and toAge are those of the shapes that one across versions is written for.
	fromAge, toAge int
	// label tells one within a version from the others, in a stash.
	label string
	// crossed is true for one within a version that the way to another version leads through.
	crossed bool
	// movesAway holds the paths that it moves values from, and alters those whose values it changes where they are.
	movesAway, alters []objpath.Path
}

// Age returns that of the history up to and including m.
func (m *Migration) Age() int { return m.index + 1 }

// Label is the name of a Migration within a version, numbered if an earlier one has it too.
func (m *Migration) Label() string { return m.label }

// AgeInSet returns the kind's age in the Set that has a digest, or 0 unless the loaded one begins with that.
func (k *Kind) AgeInSet(digest string) int { return k.ageInSet[digest] }

// Today returns the shape that all the Migrations leave a version in.
func (k *Kind) Today(version string) Shape { return Shape{version, len(k.Migrations)} }

// Named returns the first Migration of that name, or nil. k may be nil.
func (k *Kind) Named(name string) *Migration {
	if k == nil || name == "" {
		return nil
	}
	if i := slices.IndexFunc(k.Migrations, func(m *Migration) bool { return m.Name == name }); i >= 0 {
		return k.Migrations[i]
	}
	return nil
}

// LastName returns the last name that a Migration within a version has, or "". k may be nil.
func (k *Kind) LastName() string {
	if k == nil {
		return ""
	}
	for _, m := range slices.Backward(k.Migrations) {
		if m.Within() && m.Name != "" {
			return m.Name
		}
	}
	return ""
}

// Including returns the kind for objects that have reached an age. Plan and Migrate leave out
// the Migrations within a version up to there. k may be nil.
func (k *Kind) Including(age int) *Kind {
	if k == nil || age == k.included {
		return k
	}
	view := *k
	view.included, view.unreached = age, 0
	return &view
}

// Before returns the kind for objects that are known to be no further than an age.
func (k *Kind) Before(age int) *Kind {
	view := *k
	view.unreached = len(k.Migrations) - max(age, k.included)
	return &view
}

// Included returns the age that Including has set. k may be nil.
func (k *Kind) Included() int {
	if k == nil {
		return 0
	}
	return k.included
}

func (k *Kind) placeInHistory() {
	labels := map[string]int{}
	for _, m := range k.Migrations {
		if !m.Within() {
			m.fromAge, m.toAge = k.ageWrittenFor(Hop{Migration: m}), k.ageWrittenFor(Hop{Migration: m, Backward: true})
			continue
		}
		if m.label = m.Name; labels[m.Name] > 0 {
			m.label = fmt.Sprint(m.Name, "#", labels[m.Name])
		}
		labels[m.Name]++
		for _, e := range (Hop{Migration: m}).Effects() {
			switch {
			case !e.Alters() || e.Output == Nothing:
			case e.vacates():
				m.movesAway = append(m.movesAway, e.Path)
			default:
				m.alters = append(m.alters, e.Writes()...)
			}
		}
	}
	for _, m := range k.Migrations {
		m.crossed = m.Within() && slices.ContainsFunc(k.Migrations, func(a *Migration) bool {
			return !a.Within() && (a.From == m.From && a.fromAge <= m.index || a.To == m.From && a.toAge <= m.index)
		})
	}
}

// Effects returns those of the hop's steps, in the order in which they run.
func (h Hop) Effects() (effects []Effect) {
	h.Walk(h.Backward, func(e Effect) bool {
		effects = append(effects, e)
		return !e.Recursive
	})
	return effects
}

func (h Hop) source() Shape { return h.reverse().target() }

// target returns the shape that a hop leads to.
func (h Hop) target() Shape {
	switch {
	case h.Within() && h.Backward:
		return Shape{h.From, h.index}
	case h.Within():
		return Shape{h.From, h.Age()}
	case h.Backward:
		return Shape{h.From, h.fromAge}
	}
	return Shape{h.To, h.toAge}
}

// Between returns the hops from one shape to another: the Migrations across versions, and
// around each of them those within a version that lie between its shapes and the next.
func (k *Kind) Between(from, to Shape) (hops []Hop, _ error) {
	route, err := k.Route(from.Version, to.Version)
	if err != nil {
		return nil, err
	}
	for _, h := range route {
		hops = append(k.within(hops, from, h.source().Age), h)
		from = h.target()
	}
	return k.within(hops, from, to.Age), nil
}

// within appends the hops that take a version's shape to another age.
func (k *Kind) within(hops []Hop, from Shape, age int) []Hop {
	first := len(hops)
	for _, m := range k.Migrations[min(from.Age, age):max(from.Age, age)] {
		if m.Within() && m.From == from.Version {
			hops = append(hops, Hop{Migration: m, Backward: age < from.Age})
		}
	}
	if age < from.Age {
		slices.Reverse(hops[first:])
	}
	return hops
}

// Pending returns the Migrations within a version that an object may yet have to go through
// before it can leave for another version, or, if that is the same, at all.
func (k *Kind) Pending(from, to string) []Hop {
	until := len(k.Migrations)
	if route, _ := k.Route(from, to); len(route) > 0 { // with no route, it stays
		until = route[0].source().Age
	}
	return k.within(nil, Shape{from, min(k.included, until)}, until)
}

// Conversion returns the hops that the webhook runs: those between today's shapes.
func (k *Kind) Conversion(from, to string) ([]Hop, error) {
	if hops, ok := k.conversions[[2]string{from, to}]; ok {
		return hops, nil
	}
	return k.Route(from, to)
}

// Plan returns all that Migrate runs: what is pending, and then the conversion.
func (k *Kind) Plan(from, to string) ([]Hop, error) {
	plan := k.Pending(from, to)
	conversion, err := k.Conversion(from, to)
	isUnreached := func(h Hop) bool { return h.Within() && h.From == from && h.Age() > len(k.Migrations)-k.unreached }
	for len(conversion) > 0 && conversion[0].Backward && isUnreached(conversion[0]) {
		conversion = conversion[1:] // there is nothing to take back
	}
	for _, h := range conversion {
		plan = append(plan, h)
		if h.Within() || h.Backward {
			continue
		}
		// A folder need not be in the order of its releases, and running these twice does no harm.
		for _, earlier := range k.within(nil, Shape{h.To, min(k.included, h.toAge)}, h.toAge) {
			earlier.again = true
			plan = append(plan, earlier)
		}
	}
	return plan, err
}
