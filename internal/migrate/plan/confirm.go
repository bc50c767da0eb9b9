package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// confirm judges an object that someone has written since the run did, as the target shows it. An API server that
// lags may have pruned it, or stored it in the earlier version. entries are those of one direction.
func (j judge) confirm(o Object, entries []*journal.Entry) Change {
	change := unchanged(o.Live)
	change.Force = j.strategy.ForceWrite
	if len(entries) == 0 || isTerminating(o.Live) {
		return change
	}
	e := entries[len(entries)-1]
	if e.Made || e.Held == nil {
		return change
	}
	t, meant := j.transitionOf(e), schemacheck.Read(j.target, e.Meant())
	lost := slices.DeleteFunc(slices.Concat(t.differences(mainPart, meant, o.Live), t.differences(statusPart, meant, o.Live)), func(d jsontree.Change) bool {
		return d.Old == nil && j.mayBeAdded(d)
	})
	isGap := func(d jsontree.Change) bool { return hasDefault(j.target, d.Path, d.New) } // the target fills it
	switch {
	case len(lost) == 0:
		return change
	case !j.mayRepair(o, slices.DeleteFunc(slices.Clone(lost), isGap)):
		return failure(j.inDoubt(causeOf(lost)))
	}
	change.Want, change.Reshapes, change.Warnings = withoutValues(o.Live, lost), true, problem.Faults{repaired(lost)}
	change.Owners = func(object *jsontree.Node) (managedfields.Entries, error) {
		return ownersOf(object).HandOver(marks.FieldManager, ownersOf(o.Live)), nil
	}
	return change
}
