package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/diff/learn"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// drafter drafts one Migration. Each pass looks at the changes that its steps so far leave open.
type drafter struct {
	pair
	draft.Migration
	// given are the hops of the Migrations that exist, which the steps follow.
	given []engine.Hop
	// linked holds the other versions that Migrations lead to from that of a draft within one version.
	linked []link
	// asksAboutStricter is true if a person has to confirm the accept of stricter validation.
	asksAboutStricter bool
	// allowed holds the changes that need no step.
	allowed []allowance
	// evidence is nil unless there are examples.
	evidence *learn.Evidence
	// opened is what open returned when there were openedAfter steps. Most passes add none.
	opened      []Change
	openedAfter int
	// err is the first failure, after which passes do nothing useful.
	err error
}

// link is the way to another version of the same CRD.
type link struct {
	steps coverage.Steps
	to    side
}

// lacks reports whether the other version has no place for a field.
func (l link) lacks(path objpath.Path) bool {
	fate := l.steps.Trace(path)
	return !fate.Removed && !fate.Computed && l.to.at(fate.Path) == nil
}

func newDrafter(p pair, given []engine.Hop) *drafter {
	d := &drafter{pair: p, given: given, openedAfter: -1}
	d.From, d.To = p.from.schema.GroupVersionKind(), p.to.schema.GroupVersionKind()
	kind := strings.ToLower(d.From.Kind)
	switch {
	case given != nil && !p.within():
		last := given[len(given)-1]
		d.Name, d.Comment = last.Name, fmt.Sprintf("Add all this to the Migration at %s, the steps after its own.", last.Position)
	case p.moves():
		d.Name = kind + "-to-" + p.to.owner.Name
	case p.within():
		// The schemas that it leads to tell it from those of earlier releases.
		d.Name = kind + "-" + p.from.name + "-" + history.Digest(p.to.owner)[:6]
		for slices.ContainsFunc(given, func(h engine.Hop) bool { return h.Name == d.Name }) {
			d.Name += "-more"
		}
	default:
		d.Name = kind + "-" + p.from.name + "-to-" + p.to.name
	}
	return d
}

func (d *drafter) add(steps ...draft.Step) { d.Steps = append(d.Steps, steps...) }

// hops returns the given ones, and then the draft's.
func (d *drafter) hops() []engine.Hop {
	own, err := d.Compile()
	if d.err = cmp.Or(d.err, err); err != nil {
		return d.given
	}
	return append(slices.Clip(d.given), engine.Hop{Migration: own})
}

// open returns the changes that the steps so far leave, and that no given Migration accepts.
func (d *drafter) open() []Change {
	if d.openedAfter != len(d.Steps) {
		d.opened = d.unaccepted(d.compare(coverage.Of(d.hops())))
		d.openedAfter = len(d.Steps)
	}
	return d.opened
}

// openGoingBack is open for the way back, which only two versions of one CRD have.
func (d *drafter) openGoingBack() []Change {
	if d.from.owner != d.to.owner || !d.crossesVersions() {
		return nil
	}
	return d.unaccepted(d.reversed().compare(coverage.Of(reversed(d.hops()))))
}

func (d *drafter) unaccepted(changes []Change) []Change {
	return slices.DeleteFunc(changes, func(c Change) bool {
		return d.isAllowed(c) || acceptance.Ledger{}.Accepts(acceptance.MigrationsOf(d.given), c.finding())
	})
}

func (d *drafter) isAllowed(c Change) bool {
	return slices.ContainsFunc(d.allowed, func(a allowance) bool { return a.covers(c) })
}

func (d *drafter) fill() {
	if d.moves() && d.given == nil {
		d.add(draft.Ask(objpath.Of("kind"), fmt.Sprintf("%s is taken for the successor of %s, going by their names and fields: confirm that the objects are to move there", d.to.owner.Name, d.from.owner.Name)))
	}
	if d.moves() && d.given == nil && d.to.schema.Namespaced() && !d.from.schema.Namespaced() {
		d.add(draft.Ask(objpath.Of("metadata", "namespace"), "the new kind has namespaces: set one"))
	}
	// A moved or reshaped field can have renames of its own inside it.
	for range maxRounds {
		if changes := d.open(); !d.retype(changes, anyStep) && !d.rename(changes) {
			break
		}
	}
	changes := d.open()
	places := d.vacancies(changes)
	for _, c := range changes {
		switch c.Code {
		case FieldRemoved:
			d.remove(c, places)
		case EnumNarrowed:
			d.mapValues(c)
		}
	}
	if d.from.owner == d.to.owner {
		d.dropEmptied(coverage.Of(d.hops()).Index(), nil, d.from.root)
	}
	steps := coverage.Of(d.hops())
	for _, c := range d.open() {
		declares := func(e engine.Effect) bool { return e.Output == engine.Declared && c.at.Under(e.Path) }
		isLacked := d.crossesVersions() || slices.ContainsFunc(d.linked, func(l link) bool { return l.lacks(c.at) })
		isNew := c.Code == FieldAdded && isLacked && !isObjectMeta(c.at)
		if isNew && !steps.Fills(c.at) && !slices.ContainsFunc(steps, declares) {
			d.add(draft.Plain("add", c.at))
		}
	}
}

const maxRounds = 16

func (d *drafter) rename(changes []Change) bool {
	found := certain(matches(d.candidates(changes)))
	if d.evidence != nil {
		steps := coverage.Of(d.hops())
		found = slices.DeleteFunc(found, func(m match) bool {
			origins, _ := steps.Origins(m.from.path)
			return slices.ContainsFunc(origins, d.evidence.Shows)
		})
	}
	// A new parent is declared before the moves into it, so that going back it is dropped after them.
	for _, c := range changes {
		holdsMove := func(m match) bool { return len(m.to.path) > len(c.at) && m.to.path.Under(c.at) }
		if c.Code == FieldAdded && d.crossesVersions() && slices.ContainsFunc(found, holdsMove) {
			d.add(draft.Plain("add", c.at))
		}
	}
	for _, m := range found {
		d.guess(m)
	}
	return len(found) > 0
}

// guess moves a field, or two where one takes the other's place.
func (d *drafter) guess(m match) {
	const comment = "A likely rename: check it."
	question := "the move below is a guess from the schemas: confirm that the value means the same in its new place"
	if m.isOpposite() && d.evidence == nil {
		d.add(draft.Negate(m.from.path, m.to.path).Asking(fmt.Sprintf(
			"a step below takes %s for its opposite, going by the names: confirm that, and that an object with neither field keeps its meaning", m.to.path)))
		return
	}
	if d.evidence != nil {
		question = "no example has a value here, so the move below is a guess from the schemas"
	} else if m.isLoose() {
		question = "a step below moves it to a field of another name, whose description is only similar: check that the value means the same there"
	}
	if between, isClear := d.displaced(m); between != nil && isClear {
		d.move(between, m.to.path, comment, question)
		m.to = &candidate{path: between}
	} else if between != nil {
		question = fmt.Sprintf("a step below moves it to %s; or does %s go there, and this take its place?", m.to.path, between)
	}
	d.move(m.from.path, m.to.path, comment, question)
}

func (d *drafter) move(from, to objpath.Path, comment, question string) {
	if d.within() && d.to.at(from) != nil {
		d.add(draft.Ask(from, "a second run would move it again: give its move a when that holds only for the old shape"))
	}
	step := draft.Move(from, to).Asking(question)
	step.Comment = comment
	d.add(step)
}

func anyStep(Change) bool { return true }

// retype adds the steps for those changes of type that are wanted.
func (d *drafter) retype(changes []Change, isWanted func(Change) bool) bool {
	before := len(d.Steps)
	for _, c := range changes {
		if c.Code != TypeChanged || c.stepless || !isWanted(c) {
			continue
		}
		if step := reshape(c.at, c.old, c.next); step.To != nil {
			d.move(step.Path, step.To, "", step.Question)
		} else if step.Acts() {
			d.add(step)
		}
	}
	return len(d.Steps) > before
}

// mapValues maps the values that differ only in case or punctuation.
func (d *drafter) mapValues(c Change) {
	plain := func(value string) string {
		return strings.ToLower(strings.NewReplacer("-", "", "_", "", " ", "").Replace(value))
	}
	old, next := field{}.enumValues(c.old, false), field{}.enumValues(c.next, false)
	table, added := map[string]*jsontree.Node{}, without(next, old)
	for _, gone := range without(old, next) {
		if i := slices.IndexFunc(added, func(value string) bool { return plain(value) == plain(gone) }); i >= 0 {
			from, _ := jsontree.Parse([]byte(gone)) // both are JSON that enumValues wrote
			table[from.Text()], _ = jsontree.Parse([]byte(added[i]))
			added = slices.Delete(added, i, i+1)
		}
	}
	if len(table) > 0 {
		d.add(draft.Map(c.at, table).Asking("a step below maps the values that are spelt alike: confirm that they mean the same"))
	}
}
