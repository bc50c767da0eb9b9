package migrate

import (
	"maps"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// summary adds up changes, predicted or made.
type summary struct {
	counts                    Counts
	dropped, hidden, managers map[string]int
	sample                    *sample
}

func newSummary() summary {
	return summary{dropped: map[string]int{}, hidden: map[string]int{}, managers: map[string]int{}}
}

// count moves an object from one effect, or from none, to another.
func (s *summary) count(from, to plan.Effect) {
	of := [...]*int{
		plan.Unchanged: &s.counts.Unchanged, plan.Rewritten: &s.counts.Rewritten,
		plan.Changed: &s.counts.Changed, plan.Failed: &s.counts.Failed,
	}
	*of[to]++
	if from == 0 {
		s.counts.Total++
	} else {
		*of[from]--
	}
}

// describe records what a change drops and whose fields it moves, and keeps the first as the sample.
func (s *summary) describe(c plan.Change) {
	countOnce(s.dropped, c.Dropped)
	countOnce(s.hidden, c.Hidden)
	if c.Managers != nil {
		for _, name := range c.Managers() {
			s.managers[strings.Clone(name)]++
		}
	}
	if s.sample == nil {
		s.sample = &sample{c.Current.Clone(), c.Want.Clone()}
	}
}

func countOnce(counts map[string]int, paths []objpath.Path) {
	seen := map[string]bool{}
	for _, path := range paths {
		if text := path.Pattern().String(); !seen[text] {
			seen[text] = true
			counts[strings.Clone(text)]++
		}
	}
}

func pathCounts(counts map[string]int) []PathCount {
	out := []PathCount{}
	for _, path := range slices.Sorted(maps.Keys(counts)) {
		out = append(out, PathCount{path, counts[path]})
	}
	return out
}
