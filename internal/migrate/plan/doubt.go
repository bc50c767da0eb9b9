package plan

import (
	"fmt"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Run is what a Planner has to know of its run.
type Run struct {
	ID, CRD string
	// Since is the objects' resourceVersion before the run changed anything.
	Since string
	// ReplacedAt is the generation of the last CRD that someone else has installed, or zero.
	ReplacedAt int64
}

// token is what a person confirms an object with. It does not outlast another CRD, which may prune the object anew.
func (r Run) token() string {
	if r.ReplacedAt == 0 {
		return r.ID
	}
	return fmt.Sprint(r.ID, ".", r.ReplacedAt)
}

// An object in doubt stays so until a person says that it is right, by an annotation. A run
// that is merely repeated, as by a Job or an operator, must not turn it into a success.

func (r Run) isChecked(object *jsontree.Node) bool {
	return cr.Annotation(object, marks.CheckedAnnotation).Text() == r.token()
}

func (r Run) inDoubt(cause string) *problem.Fault {
	return problem.New(problem.InDoubt, "%s", cause).WithCure(
		"compare each with the backup and with Git, and write it whole, in the shape that this command leads to; then `kubectl annotate --overwrite %s NAME %s=%s`, and run again",
		r.CRD, marks.CheckedAnnotation, r.token())
}

// causeOf words the differences between an object and what the run has meant it to be.
func causeOf(differences []jsontree.Change) string {
	return differences[0].Path.Pattern().String() + " has changed during the run: it is neither as the run found it nor as the run meant to leave it"
}

const causeReplaced = "it may have been written while someone else's CRD was installed, which prunes what it has no place for"

// mayBePruned reports whether anyone but the run may have written an object since its latest entry, or with none since
// the run began, while someone else's CRD has been installed.
func (r Run) mayBePruned(o Object, entries []*journal.Entry) bool {
	if !o.History.Unreviewed || r.isChecked(o.Live) {
		return false
	}
	if len(entries) == 0 {
		return !cr.UntouchedSince(o.Live, r.Since)
	}
	e := entries[len(entries)-1]
	hasOwnStatus := cr.Same(cr.Status, e.Meant(), o.Live) || cr.Same(cr.Status, e.Before, o.Live) && !cr.Same(cr.Main, e.Before, o.Live)
	isAsWritten := hasOwnSpec(e, o.Live) && cr.Same(cr.Main, e.Meant(), o.Live) && hasOwnStatus
	return !cr.SameRevision(e.Before, o.Live) && !isAsWritten
}

// hasOwnSpec reports whether an object's generation is the one that an entry's write gives it. Every edit of the spec raises
// that, and pruning does not.
func hasOwnSpec(e *journal.Entry, object *jsontree.Node) bool {
	generation := cr.Generation(e.Before)
	if !cr.Same(cr.Spec, e.Before, e.Meant()) || cr.Version(e.Before) != cr.Version(e.Meant()) {
		generation++
	}
	return cr.Generation(object) == generation
}

// withoutCheck returns an object without that annotation, which has done its job.
func withoutCheck(object *jsontree.Node) *jsontree.Node {
	if cr.Annotation(object, marks.CheckedAnnotation) == nil {
		return object
	}
	object = object.Clone()
	annotations := object.Get("metadata", "annotations")
	annotations.Delete(marks.CheckedAnnotation)
	if annotations.Len() == 0 {
		object.Get("metadata").Delete("annotations")
	}
	field := fieldpath.MakePathOrDie("metadata", "annotations", marks.CheckedAnnotation)
	if owners, err := ownersOf(object).WithoutField(field).Encode(); err == nil && isTracked(object) {
		object.Get("metadata").Set("managedFields", owners)
	}
	return object
}
