package diff

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// vacancies holds where the data of any removed field could go, so that no field has to search for that.
type vacancies struct {
	// matches holds, by path, the likeliest for an old field and those in it.
	matches map[string][]match
	// ofRareType holds the new fields of each such type.
	ofRareType map[rareType][]objpath.Path
	// inner holds, by the path of an object in the new schema and then by name, those of its fields that have a field of that name.
	inner map[string]map[string][]objpath.Path
}

type rareType struct{ name, format string }

// rareTypeOf returns false for a type of which one new field says nothing.
func rareTypeOf(node *props) (rareType, bool) {
	return rareType{typeName(node), node.Format}, node.XIntOrString || node.Format == "date-time"
}

// shownHomes is how many matches a todo names.
const shownHomes = 3

func (d *drafter) vacancies(changes []Change) vacancies {
	v := vacancies{map[string][]match{}, map[rareType][]objpath.Path{}, map[string]map[string][]objpath.Path{}}
	removed, added := d.candidates(changes)
	for _, m := range matches(removed, added) {
		for end := range m.from.path {
			if above := m.from.path[:end+1].String(); len(v.matches[above]) < shownHomes {
				v.matches[above] = append(v.matches[above], m)
			}
		}
	}
	for _, c := range added {
		if rare, isRare := rareTypeOf(c.node); isRare {
			v.ofRareType[rare] = append(v.ofRareType[rare], c.path)
		}
	}
	return v
}

// remove drops a field. It asks first, unless that is of the status and has no likely home.
func (d *drafter) remove(c Change, places vacancies) {
	step := draft.Plain("remove", c.at)
	if homes := d.homes(c, places); len(homes) > 0 {
		step.Question = draft.Dropping + "its data; should it move instead? Perhaps " + strings.Join(homes, "; or ")
	} else if c.at[0].Name != "status" {
		step.Question = draft.Dropping + "the data, for which the new schema shows no place: confirm that, or move it"
	}
	if at := strings.Index(strings.ToLower(c.old.Description), "deprecated"); at >= 0 {
		step.Comment = "The old schema says: " + strings.Join(strings.Fields(c.old.Description[at:]), " ")
	}
	d.add(step)
}

// homes says where a field's data may belong. Its paths start at the field's parent where they can, so that the same field in another place gets the same words.
func (d *drafter) homes(c Change, places vacancies) (homes []string) {
	parent := c.at[:len(c.at)-1]
	text := func(from, to objpath.Path) string {
		if len(to) > len(parent) && to.Under(parent) {
			from, to = from[len(parent):], to[len(parent):]
		}
		return fmt.Sprintf("%s to %s", from, to)
	}
	for _, m := range places.matches[c.at.String()] {
		homes = append(homes, text(m.from.path, m.to.path))
	}
	for _, existing := range []objpath.Path{d.successor(c), d.twin(c, places)} {
		if existing != nil {
			homes = append(homes, text(c.at, existing)+", which may need onConflict")
		}
	}
	if rare, _ := rareTypeOf(c.old); len(places.ofRareType[rare]) == 1 && homes == nil {
		homes = append(homes, text(c.at, places.ofRareType[rare][0])+", the one new field of its type")
	}
	if c.at[len(c.at)-1] == every {
		homes = append(homes, "each key to the field that now stands for it")
	}
	return homes
}

var pointer = regexp.MustCompile("(?i)(?:use|replaced by|in favou?r of|moved to)\\s+(?:the\\s+)?[`'\"]?\\.?(\\w+(?:\\.\\w+)*)")

// successor returns the field of the new schema that an old one's description names in its stead, or nil.
func (d *drafter) successor(c Change) objpath.Path {
	for _, named := range pointer.FindAllStringSubmatch(c.old.Description, -1) {
		names := strings.Split(named[1], ".")
		for i, name := range names {
			names[i] = strings.ToLower(name[:1]) + name[1:] // as Go spells it
		}
		// It may start at the field's parent, at the root, or with the name of the parent's Go type.
		parent, spelt := c.at[:len(c.at)-1], objpath.Of(names...)
		for _, path := range []objpath.Path{parent.Join(spelt...), spelt, parent.Join(spelt[min(1, len(spelt)-1):]...)} {
			if node := d.to.at(path); node != nil && node != anything {
				return path
			}
		}
	}
	return nil
}

// twin returns a field of the same name and type one level down in both schemas, which may be its replacement.
func (d *drafter) twin(c Change, places vacancies) objpath.Path {
	parent, last := c.at[:len(c.at)-1], c.at[len(c.at)-1]
	if last == every {
		return nil
	}
	inner, isKnown := places.inner[parent.String()]
	if !isKnown {
		inner = d.to.holdersBelow(parent)
		places.inner[parent.String()] = inner
	}
	for _, holder := range slices.SortedFunc(slices.Values(slices.Concat(inner[last.Name], inner[anyName])), byLastName) {
		path := holder.Join(last)
		if node := d.to.at(path); node != nil && node.Type == c.old.Type && d.from.at(path) != nil {
			return path
		}
	}
	return nil
}

func byLastName(a, b objpath.Path) int { return strings.Compare(a[len(a)-1].Name, b[len(b)-1].Name) }

// anyName stands for the keys of a map.
const anyName = ""

// holdersBelow returns, by name, the fields of the object at a path that declare a field of that name.
func (s side) holdersBelow(path objpath.Path) map[string][]objpath.Path {
	holders, object := map[string][]objpath.Path{}, s.at(path)
	if object == nil {
		return nil
	}
	for name, field := range object.Properties {
		holder := path.Join(objpath.Key(name))
		for inner := range field.Properties {
			holders[inner] = append(holders[inner], holder)
		}
		if field.AdditionalProperties != nil {
			holders[anyName] = append(holders[anyName], holder)
		}
	}
	return holders
}

// displaced returns a field that both schemas have, which may be the one that goes to a match's destination, while
// the match's source takes its place. isClear is true if what the schemas say of the three shows that.
func (d *drafter) displaced(m match) (between objpath.Path, isClear bool) {
	name := m.from.path[len(m.from.path)-1]
	if name != m.to.path[len(m.to.path)-1] {
		return nil, false
	}
	for end := len(m.from.path) - 2; end > 0 && end >= len(draft.Scope(m.from.path)); end-- {
		between = m.from.path[:end].Join(name)
		old, next := d.from.at(between), d.to.at(between)
		if old == nil || next == nil || old == anything || between.Overlaps(m.from.path) || between.Overlaps(m.to.path) || typeName(old) != typeName(m.to.node) {
			continue
		}
		was, is := newCandidate(between, old, false), newCandidate(between, next, false)
		alike := func(a, b *candidate) float64 {
			return overlap(a.description, b.description) + overlap(a.shape, b.shape)
		}
		const clearly = 0.25
		lead := alike(was, m.to) + alike(m.from, is) - alike(m.from, m.to) - alike(was, is)
		if lead > -clearly {
			return between, lead > clearly
		}
	}
	return nil, false
}

// dropEmptied drops each parent that has no place once its fields have left it. Where a client has sent it empty, the stash then keeps that.
func (d *drafter) dropEmptied(steps coverage.Index, path objpath.Path, node *props) {
	for _, segment := range segments(node) {
		d.dropEmptied(steps, path.Join(segment), crd.ChildNode(node, segment))
	}
	if len(node.Properties) == 0 {
		return
	}
	fate := steps.Trace(path)
	isSeenTo := slices.ContainsFunc(steps.Steps, func(e engine.Effect) bool { return e.Input == engine.Thins && slices.Equal(e.Path, fate.Path) })
	if !fate.Removed && !fate.Computed && !fate.Reshaped && !isSeenTo && d.to.at(fate.Path) == nil {
		d.add(draft.Plain("dropZero", fate.Path))
	}
}
