package diff

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// A match at sure or above, with no rival within margin, is written as a move.
// One at plausible or above is left for a person.
const (
	sure      = 0.6
	plausible = 0.3
	margin    = 0.08
	// searchDepth is how far inside a removed or added object fields are matched.
	searchDepth = 3
)

// candidate is a field that one schema has and the other lacks.
type candidate struct {
	path objpath.Path
	node *props
	// shell is set for an object that stays, all of whose fields go or are new.
	shell bool

	name, context, description, shape set
}

type set map[string]bool

var word = regexp.MustCompile(`[A-Z]+s?\b|[A-Z]?[a-z0-9]+|[A-Z]+`)

func words(text string) set {
	all := set{}
	for _, w := range word.FindAllString(text, -1) {
		all[strings.TrimSuffix(strings.ToLower(w), "s")] = true
	}
	return all
}

// overlap is Dice's coefficient: 1 for equal sets, 0 for those with nothing in common.
func overlap(a, b set) float64 {
	shared := 0
	for member := range a {
		if b[member] {
			shared++
		}
	}
	return 2 * float64(shared) / float64(max(len(a)+len(b), 1))
}

func newCandidate(path objpath.Path, node *props, shell bool) *candidate {
	c := &candidate{path: path, node: node, shell: shell, name: words(path[len(path)-1].Name), description: words(node.Description), shape: set{}}
	c.context = words(path[max(len(path)-2, min(len(path)-1, 1)):].String())
	for _, filler := range []string{"the", "a", "i", "of", "to", "for", "and", "that", "thi", "be", "in", "if", "specifie", "define"} {
		delete(c.description, filler)
	}
	var describe func(prefix string, node *props, depth int)
	describe = func(prefix string, node *props, depth int) {
		for _, segment := range segments(node) {
			if segment == every && prefix != "" {
				continue // a field counts once, list or not
			}
			inner := crd.ChildNode(node, segment)
			if c.shape[prefix+segment.Name+":"+typeName(inner)] = true; depth > 0 {
				describe(prefix+segment.Name+".", inner, depth-1)
			}
		}
	}
	describe("", node, 1)
	return c
}

// expand returns a field, and those in it that a move could take.
func expand(path objpath.Path, node *props, depth int) []*candidate {
	if path[len(path)-1] == every {
		return nil
	}
	all := []*candidate{newCandidate(path, node, false)}
	for _, segment := range segments(node) {
		if depth > 0 {
			all = append(all, expand(path.Join(segment), crd.ChildNode(node, segment), depth-1)...)
		}
	}
	return all
}

type match struct {
	from, to *candidate
	score    float64
}

// score says how likely it is that from became to.
func score(from, to *candidate) float64 {
	// Both stay in spec, or both in status.
	if !slices.Equal(draft.Scope(from.path), draft.Scope(to.path)) || from.path[0] != to.path[0] && len(from.path)+len(to.path) > 2 {
		return 0
	}
	if from.shell || to.shell {
		// The whole of an object moves into its own child, or up into its parent.
		nested := from.shell && len(to.path) > len(from.path) && to.path.Under(from.path) || to.shell && len(from.path) > len(to.path) && from.path.Under(to.path)
		if shape := overlap(from.shape, to.shape); nested && shape >= 0.7 {
			return 1 + shape
		}
		return 0
	}
	name := max(overlap(from.name, to.name), overlap(from.name, to.context), overlap(from.context, to.name))
	if strings.EqualFold(from.path[len(from.path)-1].Name, to.path[len(to.path)-1].Name) {
		name = 1
	}
	description := overlap(from.description, to.description)
	total := 0.65*name + 0.65*description*description*min(float64(len(from.description))/4, 1)
	if len(from.node.Properties) > 0 && len(to.node.Properties) > 0 || len(from.shape) > 1 && len(to.shape) > 1 {
		// Three fields in common are telling, and none in common tells against.
		shape := overlap(from.shape, to.shape)
		total += 0.7*shape*min(float64(len(from.shape))/3, 1) - 0.2*(1-shape)
	}
	if len(from.node.Enum) > 0 && strings.EqualFold(text(from.node.Enum), text(to.node.Enum)) {
		total += 0.3
	}
	if slices.Equal(from.path[:len(from.path)-1], to.path[:len(to.path)-1]) {
		total += 0.15
	}
	if typeName(from.node) != typeName(to.node) {
		if !reshape(from.path, from.node, to.node).Acts() || name < 0.5 {
			return 0
		}
		total *= 0.85
	}
	return total
}

// matches returns the plausible pairs, the likeliest first.
func matches(removed, added []*candidate) []match {
	var all []match
	index := newCandidateIndex(added)
	for _, from := range removed {
		for _, to := range index.akinTo(from) {
			if s := score(from, to); s >= plausible {
				all = append(all, match{from, to, s})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	return all
}

// certain returns the matches that are sure and have no rival. Where both an
// object and its fields match, the object moves whole.
func certain(all []match) []match {
	var found []match
	// likeliest holds the first two matches of each field. The one that is not a match itself is its closest rival.
	likeliest := map[*candidate][]match{}
	for _, m := range all {
		for _, c := range []*candidate{m.from, m.to} {
			if len(likeliest[c]) < 2 {
				likeliest[c] = append(likeliest[c], m)
			}
		}
	}
	for _, m := range all {
		if m.score < sure {
			break
		}
		isRival := func(other match) bool { return other != m && other.score > m.score-margin }
		if !slices.ContainsFunc(likeliest[m.from], isRival) && !slices.ContainsFunc(likeliest[m.to], isRival) {
			found = append(found, m)
		}
	}
	slices.SortStableFunc(found, func(a, b match) int {
		return cmp.Or(cmp.Compare(len(a.from.path), len(b.from.path)), cmp.Compare(a.from.path.String(), b.from.path.String()))
	})
	var chosen []match
	for _, m := range found {
		if !slices.ContainsFunc(chosen, func(c match) bool { return c.from.path.Overlaps(m.from.path) || c.to.path.Overlaps(m.to.path) }) {
			chosen = append(chosen, m)
		}
	}
	return chosen
}

// candidates returns the fields that are left over on each side.
func (p pair) candidates(changes []Change) (removed, added []*candidate) {
	gone, fresh := map[string]int{}, map[string]int{}
	for _, c := range changes {
		if len(c.at) == 0 {
			continue
		}
		parent := c.at[:len(c.at)-1]
		switch c.Code {
		case FieldRemoved:
			removed = append(removed, expand(c.at, c.old, searchDepth)...)
			gone[parent.String()]++
			if old := p.from.at(parent); old != nil && isMostOf(gone[parent.String()], old) && len(parent) > 1 {
				removed = append(removed, newCandidate(parent, old, true))
			}
		case TypeChanged: // its name may have gone to a new field
			if !c.stepless && c.old != anything && c.at[len(c.at)-1] != every {
				removed = append(removed, newCandidate(c.at, c.old, false))
			}
		case FieldAdded:
			added = append(added, expand(c.at, c.next, searchDepth)...)
			fresh[parent.String()]++
			if next := p.to.at(parent); next != nil && isMostOf(fresh[parent.String()], next) && len(parent) > 1 {
				added = append(added, newCandidate(parent, next, true))
			}
		}
	}
	return removed, added
}

// isMostOf reports whether count is the first number to reach four fifths of an object's fields.
func isMostOf(count int, node *props) bool {
	fields := len(node.Properties)
	if crd.ChildNode(node, every) != nil {
		fields++
	}
	return count == (4*fields+4)/5
}

// isLoose reports whether nothing speaks for a match but a likeness of descriptions.
func (m match) isLoose() bool {
	const nearlySame = 0.9
	names := max(overlap(m.from.name, m.to.context), overlap(m.from.context, m.to.name))
	isRespelt := strings.EqualFold(m.from.path[len(m.from.path)-1].Name, m.to.path[len(m.to.path)-1].Name)
	return names == 0 && !isRespelt && len(m.from.shape) < 2 && !m.from.shell && !m.to.shell && overlap(m.from.description, m.to.description) < nearlySame
}

// negatives are the words that turn the name of a switch round.
var negatives = words("disable disabled no not skip deny without insecure suppress hide hidden ignore exclude off prevent forbid")

// isOpposite reports whether the names of two booleans say that one is the other's negation.
func (m match) isOpposite() bool {
	isNegative := func(c *candidate) bool { return overlap(c.name, negatives) > 0 }
	return m.from.node.Type == "boolean" && m.to.node.Type == "boolean" && isNegative(m.from) != isNegative(m.to)
}
