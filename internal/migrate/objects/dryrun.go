package objects

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Trial is what dry runs have shown of one object's change.
type Trial struct {
	// Fault is what admission holds against it, or nil.
	Fault *problem.Fault
	// OldShape is true if the CRD does not take the new shape yet, so that the object was sent as it is.
	OldShape bool
	// Invalid is what the CRD's schema has held against the new shape, or nil.
	Invalid *problem.Fault
}

// Try sends the writes of a change as dry runs.
func (e Endpoint) Try(ctx context.Context, w plan.Write) (trial Trial, err error) {
	main := cr.Part(cr.Content)
	if e.StatusApart {
		main = cr.Main
	}
	trial, err = e.tryPart(ctx, w, w.Want, main, "")
	if err != nil || trial.Fault != nil || !e.StatusApart || cr.Same(cr.Status, w.Current, w.Want) {
		return trial, err
	}
	status, err := e.tryPart(ctx, w, cr.Assemble(w.Current, w.Current, w.Want), cr.Status, "/status")
	status.OldShape, status.Invalid = status.OldShape || trial.OldShape, cmp.Or(trial.Invalid, status.Invalid)
	return status, err
}

func (e Endpoint) tryPart(ctx context.Context, w plan.Write, want *jsontree.Node, part cr.Part, subresource string) (Trial, error) {
	var invalid *problem.Fault
	if e.reveals || cr.Version(w.Want) == e.resource.Version {
		reply, err := e.put(ctx, want, subresource, true)
		if err == nil {
			return Trial{Fault: alteration(part(want), part(reply), " would not survive the write")}, nil
		}
		if !isSchemaRefusal(err) {
			fault, err := admissionFault(err, w.Current)
			return Trial{Fault: fault}, err
		}
		invalid = problem.In(Refusal(err, w.Current))[0]
	}
	_, err := e.put(ctx, w.Current, subresource, true)
	fault, err := admissionFault(err, w.Current)
	return Trial{Fault: fault, OldShape: true, Invalid: invalid}, err
}

func isSchemaRefusal(err error) bool {
	return (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)) && !kube.IsDenial(err)
}

// admissionFault disregards any other refusal, such as a conflict or that of an old schema:
// it says nothing of the real write.
func admissionFault(err error, object *jsontree.Node) (*problem.Fault, error) {
	switch {
	case kube.IsDenial(err), kube.IsNamespaceGone(err), kube.Refused(err) && kube.FailedWebhook(err) != "":
		return problem.In(Refusal(err, object))[0], nil
	case kube.Refused(err):
		return nil, nil
	}
	return nil, err
}

// AskWebhook asks the conversion webhook a question, such as engine.ProbeAnnotation, by a dry run
// of an object at a version that is not stored. It returns "" for a webhook that does not tell.
func (e Endpoint) AskWebhook(ctx context.Context, known *jsontree.Node, question string) (string, error) {
	reply, err := e.TryAnnotated(ctx, known, question, "")
	return cr.Annotation(reply, question).Text(), err
}

// TryAnnotated sends an object as a dry run, with one more annotation. The reply is nil if the object is gone.
func (e Endpoint) TryAnnotated(ctx context.Context, known *jsontree.Node, key, subresource string) (reply *jsontree.Node, err error) {
	err = kube.OnConflict(ctx, func() error {
		object, err := e.Get(ctx, known)
		if object == nil {
			return err
		}
		annotations := jsontree.NewObject(object.Get("metadata", "annotations").Members()...)
		annotations.Set(key, jsontree.NewString(""))
		object.Get("metadata").Set("annotations", annotations)
		reply, err = e.put(ctx, object, subresource, true)
		return err
	})
	return reply, err
}
