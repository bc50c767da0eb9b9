package migrate

import (
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// migrationsOf returns those that a run had, or else the given ones, which may be nil. A backup
// of the first release holds none, and no backup holds Go functions.
func migrationsOf(record *journal.Record, given *engine.Set) (_ *engine.Set, known bool) {
	if record.Origin == nil {
		hadNoSteps := len(record.Written) == 0 && len(record.Versions) == 0
		return given, given != nil || hadNoSteps
	}
	if len(record.Origin.Migrations) == 0 {
		return nil, true
	}
	if set, err := engine.Reload("the backup", record.Origin.Migrations); err == nil {
		return set, true
	}
	return given, given != nil
}

func inverseOf(record *journal.Record, given *engine.Set) *plan.Inverse {
	set, known := migrationsOf(record, given)
	kind := set.Kind(crd.GroupKind(record.Target))
	switch {
	case !known:
		return nil
	case kind == nil:
		return &plan.Inverse{}
	}
	included, _ := history.Included(kind, record.Old, record.Last()) // 0 where they are not the run's
	oldAge := max(included, history.AgeShown(kind, record.Old))
	return &plan.Inverse{Kind: kind, OldAge: oldAge, NewAge: max(oldAge, history.AgeAllowed(kind, record.Target))}
}
