package migrations

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/objpath"
)

// fault is why one object, or a whole run, cannot go on. Faults that differ only
// in their object become one Problem.
type fault struct {
	code, cause, cure string
	// path is the field concerned, if it is known.
	path objpath.Path
}

func (f *fault) Error() string { return f.cause }

// outcome is what became of one object. A later one replaces an earlier one.
type outcome uint8

const (
	unchanged outcome = iota + 1
	rewritten
	changed
	failed
)

// tally collects a report's contents. It is safe for concurrent use.
type tally struct {
	mu                 sync.Mutex
	counts             Counts
	dropped, hidden    map[string]int
	sample             string
	problems, warnings []*Problem
	byCause            map[[2]string]*Problem
}

func newTally() *tally {
	return &tally{dropped: map[string]int{}, hidden: map[string]int{}, byCause: map[[2]string]*Problem{}}
}

// count moves an object from one outcome, or from none, to another.
func (t *tally) count(from, to outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	of := [...]*int{unchanged: &t.counts.Unchanged, rewritten: &t.counts.Rewritten, changed: &t.counts.Changed, failed: &t.counts.Failed}
	if *of[to]++; from == 0 {
		t.counts.Total++
	} else {
		*of[from]--
	}
}

func (t *tally) emitted(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Emitted += n
}

func (t *tally) fail(f *fault, objects ...string) { t.add(&t.problems, f, objects) }
func (t *tally) warn(f *fault, objects ...string) { t.add(&t.warnings, f, objects) }

func (t *tally) add(list *[]*Problem, f *fault, objects []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := [2]string{f.code, f.cause}
	if t.byCause[key] == nil {
		t.byCause[key] = &Problem{Code: f.code, Cause: f.cause, Cure: f.cure, Objects: []string{}}
		*list = append(*list, t.byCause[key])
	}
	t.byCause[key].Objects = append(t.byCause[key].Objects, objects...)
}

func (t *tally) hasProblems() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.problems) > 0
}

// note records what a change drops, and keeps the first as the sample.
func (t *tally) note(c *change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	countOnce(t.dropped, c.dropped())
	countOnce(t.hidden, c.hidden)
	if t.sample == "" {
		name := strings.Clone(nameOf(c.before))
		t.sample = udiff.Unified(name+" before", name+" after", sampleText(c.before), sampleText(c.after))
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

// sampleText leaves out what is long and says nothing new.
func sampleText(object *jsontree.Node) string {
	object = object.Clone()
	object.Get("metadata").Delete("managedFields")
	object.Get("metadata", "annotations").Delete(lastApplied)
	text, _ := yaml.Marshal(object.Any()) // any JSON value is YAML too
	return string(text)
}

// addTo puts the problems and warnings into a report.
func (t *tally) addTo(report *Report, crd string) {
	export := func(out []Problem, list []*Problem) []Problem {
		for _, p := range list {
			slices.Sort(p.Objects)
			p.CRD, p.Objects = crd, slices.Compact(p.Objects)
			out = append(out, *p)
		}
		slices.SortStableFunc(out[len(out)-len(list):], func(a, b Problem) int {
			return cmp.Or(len(b.Objects)-len(a.Objects), strings.Compare(a.Cause, b.Cause))
		})
		return out
	}
	report.Problems, report.Warnings = export(report.Problems, t.problems), export(report.Warnings, t.warnings)
}

func pathCounts(counts map[string]int) []PathCount {
	out := []PathCount{}
	for _, path := range slices.Sorted(maps.Keys(counts)) {
		out = append(out, PathCount{path, counts[path]})
	}
	return out
}
