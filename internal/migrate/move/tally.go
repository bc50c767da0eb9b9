package move

import (
	"sync"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

type outcome uint8

// A later outcome counts for more.
const (
	unchanged outcome = iota
	changed
	failed
)

// Tally counts the objects of a Move. It is safe for concurrent use.
type Tally struct {
	mu       sync.Mutex
	outcomes map[string]outcome
	Counts
}

// Counts is what a Tally has come to.
type Counts struct {
	Total, Changed, Unchanged, Failed, Emitted, Deleted int
	// Dependents counts the owner references that a check has found to mend.
	Dependents int
	// Dropped counts the objects that lose a value at a path, and Managers those that each has written.
	Dropped, Managers map[string]int
	// Before and After are one object and its copy, or nil.
	Before, After *jsontree.Node
}

// NewTally returns an empty one.
func NewTally() *Tally {
	return &Tally{outcomes: map[string]outcome{}, Counts: Counts{Dropped: map[string]int{}, Managers: map[string]int{}}}
}

// count raises an object to an outcome, and reports whether that is news.
func (t *Tally) count(name string, o outcome) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	was, known := t.outcomes[name]
	if known && was >= o {
		return false
	}
	of := [...]*int{unchanged: &t.Unchanged, changed: &t.Changed, failed: &t.Failed}
	if known {
		*of[was]--
	} else {
		t.Total++
	}
	*of[o]++
	t.outcomes[name] = o
	return true
}

func (t *Tally) add(change func(*Counts)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.Counts)
}
