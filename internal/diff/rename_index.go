package diff

import (
	"maps"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/diff/draft"
)

// commonTrait is how many new fields of one scope can have a trait that still tells them apart.
const commonTrait = 100

// trait is something that a field has, within the list or map that it is in. Two
// fields with none in common score less than plausible.
type trait struct {
	scope string
	sort  traitSort
	text  string
}

type traitSort uint8

const (
	wholeName traitSort = iota
	nameWord
	contextWord
	descriptionWord
	innerField
	enumValues
)

// candidateIndex finds the new fields that an old one may have become, without a look at each.
type candidateIndex struct {
	added   []*candidate
	byTrait map[trait][]int
}

func newCandidateIndex(added []*candidate) candidateIndex {
	x := candidateIndex{added, map[trait][]int{}}
	for i, c := range added {
		for _, t := range c.traits(c.name, c.context) {
			x.byTrait[t] = append(x.byTrait[t], i)
		}
	}
	return x
}

// akinTo returns those that share a telling trait with an old field, in their order.
func (x candidateIndex) akinTo(from *candidate) (akin []*candidate) {
	// A word of either name may be in the other's name or in its context.
	words := maps.Clone(from.name)
	maps.Copy(words, from.context)
	var positions []int
	for _, t := range from.traits(words, from.name) {
		if len(x.byTrait[t]) <= commonTrait {
			positions = append(positions, x.byTrait[t]...)
		}
	}
	slices.Sort(positions)
	for _, i := range slices.Compact(positions) {
		akin = append(akin, x.added[i])
	}
	return akin
}

func (c *candidate) traits(name, context set) []trait {
	scope := draft.Scope(c.path).String()
	all := []trait{{scope, wholeName, strings.ToLower(c.path[len(c.path)-1].Name)}}
	if len(c.node.Enum) > 0 {
		all = append(all, trait{scope, enumValues, strings.ToLower(text(c.node.Enum))})
	}
	for sort, texts := range []set{nameWord: name, contextWord: context, descriptionWord: c.description, innerField: c.shape} {
		for text := range texts {
			all = append(all, trait{scope, traitSort(sort), text})
		}
	}
	return all
}
