package objects

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Result says how far the writes of a change have got.
type Result struct {
	// Object is as the last write that is known to have landed has left it.
	Object *jsontree.Node
	// Writes counts those.
	Writes int
	// Written holds the parts whose write has landed, or may have.
	Written journal.Parts
}

// Store makes the writes that are needed: of the object, its status and its managedFields.
// Its Result holds also with an error.
func (e Endpoint) Store(ctx context.Context, w plan.Write) (Result, error) {
	main := cr.Part(cr.Content)
	if e.StatusApart {
		main = cr.Main
	}
	result := Result{Object: w.Current}
	note := func(reply *jsontree.Node, err error) error {
		if err == nil {
			result.Object = reply
			result.Writes++
		}
		return err
	}
	if !cr.Same(main, w.Current, w.Want) || cr.Version(w.Current) != cr.Version(w.Want) {
		err := note(e.putPart(ctx, w.Current, w.Want, main, ""))
		result.Written.Main = !kube.NeverLanded(err)
		result.Written.Status = result.Written.Main && !e.StatusApart
		if err != nil {
			return result, err
		}
	}
	if e.StatusApart && !cr.Same(cr.Status, w.Current, w.Want) {
		err := note(e.putPart(ctx, result.Object, cr.Assemble(result.Object, result.Object, w.Want), cr.Status, "/status"))
		if result.Written.Status = !kube.NeverLanded(err); err != nil {
			return result, err
		}
	}
	if w.Owners != nil {
		reply, err := e.putOwners(ctx, result.Object, w.Owners)
		if err != nil {
			return result, err
		}
		if reply != result.Object {
			_ = note(reply, nil)
		}
	}
	if w.Force && result.Writes == 0 {
		err := note(e.putPart(ctx, w.Current, w.Current, main, ""))
		return result, err
	}
	return result, nil
}

// withOwners returns an object with other managedFields. With none, the API server takes
// its own, and has less to decode.
func withOwners(object *jsontree.Node, owners managedfields.Entries) (*jsontree.Node, error) {
	body := cr.Assemble(object, object, object)
	if owners == nil {
		body.Get("metadata").Delete("managedFields")
		return body, nil
	}
	encoded, err := owners.Encode()
	body.Get("metadata").Set("managedFields", encoded)
	return body, err
}

// putPart writes, and compares the reply with what was meant. If admission has taken
// something out, the data may by then be nowhere but in the backup, so it writes back
// what was there.
func (e Endpoint) putPart(ctx context.Context, current, want *jsontree.Node, part cr.Part, subresource string) (*jsontree.Node, error) {
	body, err := withOwners(want, nil)
	if err != nil {
		return nil, err
	}
	reply, err := e.put(ctx, body, subresource, false)
	if err != nil {
		return nil, err
	}
	if cr.FirstLost(part(want), part(reply)) == nil {
		return reply, nil
	}
	outcome := ", so the write was taken back"
	undone, err := e.put(ctx, cr.Assemble(reply, current, current), subresource, false)
	if err == nil {
		_, err = e.putOwners(ctx, undone, func(*jsontree.Node) (managedfields.Entries, error) { return managedfields.Of(current) })
	}
	if err != nil || cr.FirstLost(part(current), part(undone)) != nil {
		outcome = "; the backup has it"
	}
	return nil, alteration(part(want), part(reply), " did not survive the write"+outcome)
}

// alteration returns the fault for a reply that lacks something of what was sent, or nil.
func alteration(sent, reply *jsontree.Node, what string) *problem.Fault {
	lost := cr.FirstLost(sent, reply)
	if lost == nil {
		return nil
	}
	return problem.New(problem.WriteAltered, "%s%s", lost.Path.Pattern(), what).
		WithCure("an admission webhook drops or alters it, as an old operator's does with fields that it does not know: run again with --bypass-webhooks")
}

func (e Endpoint) putOwners(ctx context.Context, object *jsontree.Node, owners func(*jsontree.Node) (managedfields.Entries, error)) (*jsontree.Node, error) {
	want, err := owners(object)
	if err != nil {
		return nil, err
	}
	if have, err := managedfields.Of(object); err != nil || have.Equal(want) {
		return object, err
	}
	body, err := withOwners(object, append(managedfields.Entries{}, want...))
	if err != nil {
		return nil, err
	}
	reply, err := e.put(ctx, body, "", false)
	if err != nil {
		return nil, err
	}
	if lost := cr.FirstLost(cr.Main(object), cr.Main(reply)); lost != nil {
		return nil, problem.New(problem.WriteAltered, "%s did not survive a write of the field owners; the backup has it", lost.Path.Pattern()).
			WithCure("an admission webhook drops or alters it: run again with --bypass-webhooks")
	}
	// The API server answers 200 where it cannot convert the entries, or etcd has no room for them. It then has
	// none or, from Kubernetes 1.36, the earlier ones.
	got, _ := managedfields.Of(reply) // it has written them
	if have, _ := managedfields.Of(object); len(want) > 0 && len(got) == 0 || got.Equal(have) {
		return nil, problem.New(problem.OwnershipLost, "the API server did not keep metadata.managedFields").
			WithCure("see that the conversion webhook answers and that the object is well below etcd's size limit, and run again")
	}
	return reply, nil
}

// Refusal makes a fault of an answer that concerns one object. It returns other errors,
// which end the run, as they are.
func Refusal(err error, object *jsontree.Node) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !ok || !kube.Refused(err):
		return err
	case kube.IsNamespaceGone(err):
		namespace := object.Get("metadata", "namespace").Text()
		return problem.New(problem.NamespaceGone, "namespace %s is gone, and its objects take no write", namespace).
			WithCure("kubectl create namespace %s, and run again", namespace)
	case kube.FailedWebhook(err) != "":
		return problem.New(problem.WebhookUnreachable, "%s, which blocks the writes", kube.FailedWebhook(err)).
			WithCure("bring the admission webhook up, or run with --bypass-webhooks")
	}
	// A policy's denial starts with the object's name, which would make a group of each.
	_, message, isNamed := strings.Cut(status.ErrStatus.Message, `" is forbidden: `)
	if !isNamed || !kube.IsDenial(err) {
		message = status.ErrStatus.Message
	}
	return problem.New(problem.WriteFailed, "%s", message).
		WithCure("settle that and run again; if it comes from an admission webhook or policy, --bypass-webhooks gets past it")
}
