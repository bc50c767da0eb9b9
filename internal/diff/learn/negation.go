package learn

import (
	"github.com/crdshift/crdshift/internal/diff/draft"
)

var negation = &relation{steps: func(m match) []draft.Step { return []draft.Step{draft.Negate(m.from.path, nil)} }}

// negationMatch is for two booleans of which one is true where the other is false. Go leaves a false out,
// so a true whose result is absent agrees too; but only a false that becomes true can show the match.
func negationMatch(from, to *field) (match, bool) {
	m := match{from: from, to: to, relation: negation}
	if depth(from.path) != depth(to.path) {
		return m, false
	}
	var sawFalse, sawTrue bool
	for backward, sides := range map[bool][2]*field{false: {from, to}, true: {to, from}} {
		for at, in := range sides[0].booleans {
			if at.isBackward != backward {
				continue
			}
			if sides[1].booleans[at] == in {
				return m, false
			}
			m.hits++
			sawFalse, sawTrue = sawFalse || !in, sawTrue || in
		}
	}
	return m, sawFalse && sawTrue
}
