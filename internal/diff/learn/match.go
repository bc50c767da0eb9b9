package learn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// match is an old field and the new one in which its values land.
type match struct {
	from, to *field
	relation *relation
	// hits counts the values that agree, and misses those that are lost or differ. extras are in a result, and were not in its input.
	hits, misses, extras int
}

// A match is taken if this share of the values agree. The others end in a todo.
const agreement = 0.8

func (m match) score() float64 {
	const extraWeight = 0.3 // it may be a default
	return float64(m.hits) / (float64(m.hits+m.misses) + extraWeight*float64(m.extras))
}

// likeness counts the names that two paths end alike with, and is highest for one path.
func (m match) likeness() (n int) {
	a, b := m.from.path, m.to.path
	if slices.Equal(a, b) {
		return 100
	}
	areAlike := func(x, y string) bool {
		x, y = strings.ToLower(x), strings.ToLower(y)
		return x == y || min(len(x), len(y)) > 3 && (strings.HasPrefix(x, y) || strings.HasPrefix(y, x))
	}
	for n < min(len(a), len(b)) && areAlike(a[len(a)-1-n].Name, b[len(b)-1-n].Name) {
		n++
	}
	return n
}

func depth(path objpath.Path) (n int) {
	for _, segment := range path {
		if segment == every {
			n++
		}
	}
	return n
}

// newMatch returns false if the values speak against it, or could agree by chance.
func newMatch(from, to *field, r *relation) (match, bool) {
	m, isTelling := match{from: from, to: to, relation: r}, false
	for at, old := range from.values {
		switch next := to.values[at]; {
		case next != nil && r.holds(old, next):
			m.hits++
			isTelling = isTelling || max(len(old.Text()), len(next.Text())) > 2 && !old.Is(jsontree.Bool)
		case next == nil && at.isBackward:
			m.extras++
		case next != nil || !r.mayVanish(old):
			m.misses++
		}
		if float64(m.misses) > (1-agreement)*float64(len(from.values)+len(to.values)) {
			return m, false
		}
	}
	for at := range to.values {
		if from.values[at] == nil && at.isBackward {
			m.misses++
		} else if from.values[at] == nil {
			m.extras++
		}
	}
	const enough = 3
	isLikely := m.hits >= enough && m.score() >= 0.5 || m.hits > 0 && (isTelling || m.likeness() > 0)
	return m, isLikely && float64(m.hits) >= agreement*float64(m.hits+m.misses)
}

func bestMatch(from, to *field) (best match, found bool) {
	if from == nil || to == nil || depth(from.path) != depth(to.path) {
		return best, false
	}
	for _, r := range relations {
		if m, ok := newMatch(from, to, r); ok && (!found || m.score() > best.score()) {
			best, found = m, true
		}
	}
	return best, found
}

// matches returns one for each field that has any, and a question for each that the examples leave open.
func (e *Evidence) matches() (chosen []match, questions []draft.Step) {
	taken := map[*field]bool{}
	take := func(m match) { chosen, taken[m.from], taken[m.to] = append(chosen, m), true, true }
	for _, from := range e.old.sorted() {
		if m, ok := bestMatch(from, e.next[from.path.String()]); ok && m.misses == 0 {
			take(m)
		}
	}
	candidates := slices.Concat(e.candidates(taken, negationMatch), e.candidates(taken, bestMatch))
	slices.SortStableFunc(candidates, byMerit)
	for i, m := range candidates {
		if taken[m.from] || taken[m.to] {
			continue
		}
		isRival := func(other match) bool {
			return byMerit(m, other) == 0 && (other.from == m.from && !taken[other.to] || other.to == m.to && !taken[other.from])
		}
		if j := slices.IndexFunc(candidates[i+1:], isRival); j >= 0 {
			rival := candidates[i+1+j]
			questions = append(questions, draft.Ask(m.from.path, fmt.Sprintf("it is taken to become %s, but the examples as well show %s becoming %s; give them different values",
				m.to.path, rival.from.path, rival.to.path)))
		}
		take(m)
	}
	for _, m := range e.candidates(taken, tableMatch) {
		if !taken[m.from] && !taken[m.to] {
			take(m)
		}
	}
	slices.SortFunc(chosen, func(a, b match) int { return cmp.Compare(a.from.path.String(), b.from.path.String()) })
	return chosen, questions
}

// candidates returns the matches among the fields that are not taken, the best first.
func (e *Evidence) candidates(taken map[*field]bool, try func(from, to *field) (match, bool)) (all []match) {
	isTaken := func(f *field) bool { return taken[f] }
	targets := slices.DeleteFunc(e.next.sorted(), isTaken)
	for _, from := range slices.DeleteFunc(e.old.sorted(), isTaken) {
		for _, to := range targets {
			if m, ok := try(from, to); ok {
				all = append(all, m)
			}
		}
	}
	slices.SortStableFunc(all, byMerit)
	return all
}

func byMerit(a, b match) int {
	return cmp.Or(cmp.Compare(b.score(), a.score()), cmp.Compare(b.hits, a.hits), cmp.Compare(b.likeness(), a.likeness()))
}

// tableMatch is for two fields that are always there together, and whose few values stand for each other.
func tableMatch(from, to *field) (match, bool) {
	m := match{from: from, to: to, relation: byTable}
	table := m.table()
	if table == nil || depth(from.path) != depth(to.path) {
		return m, false
	}
	for at := range from.values {
		if to.values[at] != nil {
			m.hits++
		}
	}
	m.misses = len(from.values) + len(to.values) - 2*m.hits
	return m, m.misses == 0 && (len(table) > 1 || m.likeness() > 0)
}
