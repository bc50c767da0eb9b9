package learn

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// A relation is a way in which a new value can stand for an old one.
type relation struct {
	holds func(old, next *jsontree.Node) bool
	// steps returns those that make the new values of the old, at the old path.
	steps func(match) []draft.Step
	// unit is that of a time span, of which less than one becomes zero.
	unit time.Duration
}

func (r *relation) mayVanish(old *jsontree.Node) bool {
	if r.unit == 0 {
		return false
	}
	span, err := time.ParseDuration(old.Text())
	return err == nil && span.Abs() < r.unit
}

var (
	relations = []*relation{
		{holds: jsontree.Equal, steps: func(match) []draft.Step { return nil }},
		timeSpan(v1alpha1.TypeSeconds, time.Second),
		timeSpan(v1alpha1.TypeMilliseconds, time.Millisecond),
		{holds: func(old, next *jsontree.Node) bool { return old.Kind() != next.Kind() && old.Text() == next.Text() }, steps: castSteps},
		{holds: isAlike, steps: textSteps},
	}
	byTable = &relation{steps: func(m match) []draft.Step { return []draft.Step{draft.Map(m.from.path, m.table())} }}
)

// sample returns any two values of a match that agree.
func (m match) sample() (old, next *jsontree.Node) {
	for at, old := range m.from.values {
		if next := m.to.values[at]; next != nil && m.relation.holds(old, next) {
			return old, next
		}
	}
	return nil, nil
}

func timeSpan(name v1alpha1.Type, unit time.Duration) *relation {
	counts := func(text, number *jsontree.Node) bool {
		if !text.Is(jsontree.String) || !number.Is(jsontree.Number) {
			return false
		}
		span, err := time.ParseDuration(text.Text())
		n, isWhole := number.Int()
		return err == nil && isWhole && int64(span/unit) == n
	}
	return &relation{unit: unit, holds: func(old, next *jsontree.Node) bool { return counts(old, next) || counts(next, old) }, steps: func(m match) []draft.Step {
		if old, _ := m.sample(); old.Is(jsontree.String) {
			return []draft.Step{draft.Cast(m.from.path, v1alpha1.TypeDuration, name)}
		}
		return []draft.Step{draft.Cast(m.from.path, name, v1alpha1.TypeDuration)}
	}}
}

func castSteps(m match) []draft.Step {
	typeOf := func(f *field) v1alpha1.Type {
		name := v1alpha1.TypeInteger
		for _, value := range f.values {
			switch _, isWhole := value.Int(); {
			case value.Is(jsontree.String):
				return v1alpha1.TypeString
			case value.Is(jsontree.Bool):
				return v1alpha1.TypeBoolean
			case !isWhole:
				name = v1alpha1.TypeNumber
			}
		}
		return name
	}
	if from, to := typeOf(m.from), typeOf(m.to); from != to {
		return []draft.Step{draft.Cast(m.from.path, from, to)}
	}
	return nil
}

// isAlike reports whether one text holds the other, case aside.
func isAlike(old, next *jsontree.Node) bool {
	if !old.Is(jsontree.String) || !next.Is(jsontree.String) {
		return false
	}
	// A document may hold the value among much else.
	if isDocument := func(n *jsontree.Node) bool { return strings.HasPrefix(n.Text(), "{") && json.Valid([]byte(n.Text())) }; isDocument(old) != isDocument(next) {
		return false
	}
	a, b := strings.ToLower(old.Text()), strings.ToLower(next.Text())
	return a == b || min(len(a), len(b)) > 2 && (strings.Contains(a, b) || strings.Contains(b, a))
}

// change is one text, and what a conversion has made of it.
type change struct{ in, out string }

// changes returns those of one direction. Where no example goes that way, the other's are turned round.
func (m match) changes(backward bool) []change {
	byDirection := map[bool][]change{}
	for at, old := range m.from.values {
		if next := m.to.values[at]; next != nil && backward {
			byDirection[at.isBackward] = append(byDirection[at.isBackward], change{next.Text(), old.Text()})
		} else if next != nil {
			byDirection[at.isBackward] = append(byDirection[at.isBackward], change{old.Text(), next.Text()})
		}
	}
	if byDirection[backward] == nil {
		return byDirection[!backward]
	}
	return byDirection[backward]
}

func textSteps(m match) (steps []draft.Step) {
	forward, backward := formula(m.changes(false)), formula(m.changes(true))
	if isOfCase := strings.HasSuffix(forward, "Ascii()"); (forward == "" || isOfCase) && m.table() != nil {
		return byTable.steps(m)
	}
	if forward != "" {
		steps = append(steps, draft.Rewrite(m.from.path, forward, v1alpha1.Forward))
	}
	if backward != "" {
		steps = append(steps, draft.Rewrite(m.from.path, backward, v1alpha1.Backward))
	}
	return steps
}

// formula returns CEL that makes most of the changes, or "".
func formula(changes []change) string {
	formulas := map[string]func(string) string{"self.upperAscii()": strings.ToUpper, "self.lowerAscii()": strings.ToLower}
	for _, separator := range []string{"/", ":", "@", ".", "-", "="} {
		formulas[fmt.Sprintf("self.split(%q)[0]", separator)] = func(in string) string { return strings.Split(in, separator)[0] }
		formulas[fmt.Sprintf("self.substring(self.lastIndexOf(%q) + 1)", separator)] = func(in string) string { return in[strings.LastIndex(in, separator)+1:] }
	}
	for _, c := range changes {
		if prefix, suffix, ok := strings.Cut(c.out, c.in); ok && prefix+suffix != "" {
			terms := slices.DeleteFunc([]string{strconv.Quote(prefix), "self", strconv.Quote(suffix)}, func(term string) bool { return term == `""` })
			formulas[strings.Join(terms, " + ")] = func(in string) string { return prefix + in + suffix }
		}
	}
	count := func(f func(string) string) (hits int) {
		for _, c := range changes {
			if f(c.in) == c.out {
				hits++
			}
		}
		return hits
	}
	best, most := "", count(func(in string) string { return in })
	for _, cel := range slices.Sorted(maps.Keys(formulas)) {
		if hits := count(formulas[cel]); hits > most && float64(hits) >= agreement*float64(len(changes)) {
			best, most = cel, hits
		}
	}
	return best
}

// table returns the old texts that change, each with its new value. It is nil unless a few values repeat, and stand for each other one to one.
func (m match) table() map[string]*jsontree.Node {
	table, reverse, count := map[string]*jsontree.Node{}, map[string]string{}, 0
	for at, old := range m.from.values {
		next := m.to.values[at]
		if next == nil {
			continue
		}
		if known, ok := reverse[next.Text()]; ok && known != old.Text() || !ok && table[old.Text()] != nil {
			return nil
		}
		table[old.Text()], reverse[next.Text()], count = next, old.Text(), count+1
	}
	if count < 2*len(table) {
		return nil
	}
	if maps.DeleteFunc(table, func(text string, next *jsontree.Node) bool { return text == next.Text() }); len(table) == 0 {
		return nil
	}
	return table
}
