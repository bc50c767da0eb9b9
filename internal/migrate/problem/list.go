package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Group is one cause, and all the objects that it concerns.
type Group struct {
	Code    string   `json:"code"`
	CRD     string   `json:"crd,omitempty"`
	Cause   string   `json:"cause"`
	Cure    string   `json:"cure,omitempty"`
	Objects []string `json:"objects"`
}

// List collects problems, which stop a run, and warnings, which do not. The zero
// value is empty, and it is safe for concurrent use.
type List struct {
	mu                 sync.Mutex
	problems, warnings groups
}

type groups map[[2]string]*Group

// Fail adds a problem.
func (l *List) Fail(f *Fault, objects ...string) { l.add(&l.problems, f, objects) }

// Warn adds a warning.
func (l *List) Warn(f *Fault, objects ...string) { l.add(&l.warnings, f, objects) }

func (l *List) add(to *groups, f *Fault, objects []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if *to == nil {
		*to = groups{}
	}
	key := [2]string{f.Code, f.Cause}
	if (*to)[key] == nil {
		(*to)[key] = &Group{Code: f.Code, Cause: f.Cause, Cure: f.Cure}
	}
	(*to)[key].Objects = append((*to)[key].Objects, objects...)
}

// Failed reports whether there is a problem.
func (l *List) Failed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.problems) > 0
}

// Include adds all of another list, but for the warnings with some codes.
func (l *List) Include(other *List, exceptWarnings ...string) {
	problems, warnings := other.Groups("")
	for _, g := range problems {
		l.Fail(&Fault{Code: g.Code, Cause: g.Cause, Cure: g.Cure}, g.Objects...)
	}
	for _, g := range warnings {
		if !slices.Contains(exceptWarnings, g.Code) {
			l.Warn(&Fault{Code: g.Code, Cause: g.Cause, Cure: g.Cure}, g.Objects...)
		}
	}
}

// Groups returns both sorts as those of a CRD, the ones with the most objects first.
func (l *List) Groups(crd string) (problems, warnings []Group) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.problems.sorted(crd), l.warnings.sorted(crd)
}

func (all groups) sorted(crd string) (out []Group) {
	for _, g := range all {
		objects := slices.Compact(slices.Sorted(slices.Values(g.Objects)))
		out = append(out, Group{Code: g.Code, CRD: crd, Cause: g.Cause, Cure: g.Cure, Objects: append([]string{}, objects...)})
	}
	slices.SortFunc(out, func(a, b Group) int {
		return cmp.Or(len(b.Objects)-len(a.Objects), strings.Compare(a.Cause, b.Cause), strings.Compare(a.Code, b.Code))
	})
	return out
}

// SomeOf names the first few, for a cause.
func SomeOf(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
