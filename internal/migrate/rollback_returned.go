package migrate

import (
	"strings"

	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// warnOfReturnedCRD is for a run that began under a CRD which someone had put back. Undoing
// that run alone brings back that CRD, over objects that the run before has migrated.
func (r *rollback) warnOfReturnedCRD(u *crdUpgrade) {
	record := r.backwards[u].facts.Record
	last := record.Last()
	if record.Old == nil || last == nil || len(r.step.further) > 0 {
		return
	}
	if unplaced := history.Unplaced(record.Old, history.PastOf(nil, last)); len(unplaced) > 0 {
		u.notes.Warn(problem.New(problem.CRDReturned, "the CRD from before this run has no place for %s, which an earlier run has migrated: every write to an object prunes those", strings.Join(unplaced, ", ")).
			WithCure("take the objects back too, with crdshift rollback %s --run %s", u.crd.Name, last.ID))
	}
}
