package plan

import (
	"fmt"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// Run is what a transform has to know of its run.
type Run struct {
	ID, CRD string
	// Since is the objects' resourceVersion before the run changed anything.
	Since string
}

// An object in doubt stays so until a person says that it is right, by an annotation. A run
// that is merely repeated, as by a Job or an operator, must not turn it into a success.

// token is the annotation's value. It does not hold for a later run, nor after another intruder.
func (r Run) token(o Object) string { return fmt.Sprintf("%s.%d", r.ID, len(o.Intruders)) }

func (r Run) isChecked(o Object) bool {
	return cr.Annotation(o.Live, marks.CheckedAnnotation).Text() == r.token(o)
}

func (r Run) inDoubt(o Object, cause string) *problem.Fault {
	return problem.New(problem.InDoubt, "%s", cause).WithCure(
		"compare each with the backup and with Git, and set what is missing; then `kubectl annotate --overwrite %s NAME %s=%s`, and run again",
		r.CRD, marks.CheckedAnnotation, r.token(o))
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
	return object
}
