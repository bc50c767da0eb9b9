package learn

import (
	"cmp"
	"maps"
	"slices"

	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Steps returns those that take each value where the examples have it, in the form that they have it.
// They drop nothing. declares is true if objects go back too, so that a new parent needs an add.
func (e *Evidence) Steps(declares bool) []draft.Step {
	matches, steps := e.matches()
	var ways []way
	isMatched := map[*field]bool{}
	for _, m := range matches {
		steps, ways = append(steps, m.relation.steps(m)...), append(ways, way{m.from.path, m.to.path})
		isMatched[m.from] = true
	}
	l := layout{Evidence: e, declares: declares}
	for _, f := range e.old.sorted() {
		if !isMatched[f] {
			l.left = append(l.left, f.path)
		}
	}
	return append(steps, l.steps(nil, ways)...)
}

// way leads from an old path to a new one, both below one element.
type way struct{ from, to objpath.Path }

// layout makes moves of ways.
type layout struct {
	*Evidence
	declares bool
	// left holds the old fields whose values land nowhere.
	left []objpath.Path
}

// cut returns a path up to its first list, and what is below an element of that.
func cut(path objpath.Path) (outer, inner objpath.Path, hasList bool) {
	if i := slices.Index(path, every); i >= 0 {
		return path[:i], path[i+1:], true
	}
	return path, nil, false
}

// steps returns the moves within the elements at an old path: first those inside the lists that it has, and then its own.
func (l layout) steps(scope objpath.Path, ways []way) (steps []draft.Step) {
	var units []way
	inner := map[string][]way{}
	key := func(w way) string { return w.from.String() + " " + w.to.String() }
	for _, w := range ways {
		from, belowFrom, hasList := cut(w.from)
		to, belowTo, _ := cut(w.to)
		unit := way{from, to}
		if !hasList || inner[key(unit)] == nil {
			units = append(units, unit)
		}
		if hasList {
			inner[key(unit)] = append(inner[key(unit)], way{belowFrom, belowTo})
		}
	}
	// A list goes where most of its fields do.
	slices.SortStableFunc(units, func(a, b way) int { return cmp.Compare(len(inner[key(b)]), len(inner[key(a)])) })
	var kept []way
	for _, u := range units {
		if !slices.ContainsFunc(kept, func(k way) bool { return k.from.Overlaps(u.from) || k.to.Overlaps(u.to) }) {
			kept = append(kept, u)
		}
	}
	slices.SortFunc(kept, func(a, b way) int { return cmp.Compare(key(a), key(b)) })
	for _, u := range kept {
		if inner[key(u)] != nil {
			steps = append(steps, l.steps(scope.Join(u.from...).Join(every), inner[key(u)])...)
		}
	}
	return append(steps, l.write(scope, inOrder(l.choose(scope, kept, way{})))...)
}

// choose returns the moves at and below here.from, which the moves above it have taken to here.to. A parent
// moves whole if that takes most of its fields where they belong.
func (l layout) choose(scope objpath.Path, units []way, here way) (moves []way) {
	children := map[string]bool{}
	votes, homes := map[string]int{}, map[string]objpath.Path{}
	for _, u := range units {
		if !u.from.Under(here.from) {
			continue
		}
		rest := u.from[len(here.from):]
		if len(rest) == 0 && slices.Equal(u.to, here.to) {
			return nil
		} else if len(rest) == 0 {
			return []way{u}
		}
		children[rest[0].Name] = true
		if end := len(u.to) - len(rest); end > 0 && slices.Equal(u.to[end:], rest) {
			votes[u.to[:end].String()]++
			homes[u.to[:end].String()] = u.to[:end]
		}
	}
	isMovable := len(here.from) > 1 || len(here.from) == 1 && len(scope) > 0
	best := here.to
	for _, home := range slices.Sorted(maps.Keys(homes)) {
		if isMovable && votes[home] > max(1, votes[best.String()]) && l.isFree(scope, units, way{here.from, homes[home]}) {
			best = homes[home]
		}
	}
	if !slices.Equal(best, here.to) {
		moves = append(moves, way{here.from, best})
	}
	for _, name := range slices.Sorted(maps.Keys(children)) {
		moves = append(moves, l.choose(scope, units, way{here.from.Join(objpath.Key(name)), best.Join(objpath.Key(name))})...)
	}
	return moves
}

// isFree reports whether a parent has its destination to itself.
func (l layout) isFree(scope objpath.Path, units []way, move way) bool {
	arrives := func(u way) bool { return !u.from.Under(move.from) && u.to.Under(move.to) }
	lies := func(path objpath.Path) bool {
		return path.Under(scope.Join(move.to...)) && !path.Under(scope.Join(move.from...))
	}
	return !move.from.Under(move.to) && !slices.ContainsFunc(units, arrives) && !slices.ContainsFunc(l.left, lies)
}

// inOrder returns moves so that each finds its destination vacant, and each source where the earlier ones have left it.
func inOrder(pending []way) (ordered []way) {
	run := func(i int, to objpath.Path) {
		from := pending[i].from
		if !slices.Equal(from, to) {
			ordered = append(ordered, way{from, to})
		}
		for j, other := range pending {
			if other.from.Under(from) {
				pending[j].from = to.Join(other.from[len(from):]...)
			}
		}
	}
	for len(pending) > 0 {
		next := slices.IndexFunc(pending, func(m way) bool {
			return !slices.ContainsFunc(pending, func(other way) bool {
				return !other.from.Under(m.from) && (m.from.Under(other.from) || other.from.Overlaps(m.to))
			})
		})
		if next >= 0 {
			run(next, pending[next].to)
			pending = slices.Delete(pending, next, next+1)
			continue
		}
		// They take each other's places, so one steps aside.
		next = slices.IndexFunc(pending, func(m way) bool {
			return len(m.from) > 0 && slices.ContainsFunc(pending, func(other way) bool { return !slices.Equal(other.from, m.from) && other.to.Overlaps(m.from) })
		})
		if next < 0 || len(ordered) > maxMoves {
			return ordered // rest.go asks about what is left
		}
		from := pending[next].from
		run(next, from[:min(len(from)-1, 1)].Join(objpath.Key(from[len(from)-1].Name+"Aside")))
	}
	return ordered
}

// maxMoves ends a circle that stepping aside does not open.
const maxMoves = 1000

// write declares each new parent before the moves into it, so that going back it is dropped after them.
func (l layout) write(scope objpath.Path, moves []way) (steps []draft.Step) {
	var declared []objpath.Path
	for _, m := range moves {
		from, to := scope.Join(m.from...), scope.Join(m.to...)
		for end := len(scope) + 1; end < len(to) && l.declares && !slices.ContainsFunc(declared, to.Under); end++ {
			if parent := to[:end]; !l.oldShape.Declares(parent) && !parent.Overlaps(from) {
				steps, declared = append(steps, draft.Plain("add", parent)), append(declared, parent)
			}
		}
		steps, declared = append(steps, draft.Move(from, to)), append(declared, to)
	}
	return steps
}
