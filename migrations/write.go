package migrations

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/migrations/internal/kube"
	"github.com/crdshift/crdshift/migrations/internal/ownership"
)

// write takes one object from what it is to what it should be.
type write struct {
	current, want *jsontree.Node
	// owners returns the managedFields for the object as it is once its content is
	// in place. It is nil if they are right as they are.
	owners func(object *jsontree.Node) (ownership.Entries, error)
	// touch asks for a write even if nothing differs, so that etcd's bytes are renewed.
	touch bool
}

// store makes the writes that are needed, of the object, its status and its
// managedFields, and returns the object as it then is.
func (e endpoint) store(ctx context.Context, w write) (*jsontree.Node, error) {
	object, err := w.current, error(nil)
	main := mainOf
	if !e.hasStatus {
		main = func(n *jsontree.Node) *jsontree.Node {
			whole := mainOf(n)
			whole.Set("status", n.Get("status"))
			return whole
		}
	}
	if !jsontree.Equal(main(object), main(w.want)) || versionOf(object) != versionOf(w.want) {
		if object, err = e.putPart(ctx, object, w.want, main, ""); err != nil {
			return nil, err
		}
	}
	if e.hasStatus && !jsontree.Equal(statusOf(w.current), statusOf(w.want)) {
		if object, err = e.putPart(ctx, object, assemble(object, object, w.want), statusOf, "/status"); err != nil {
			return nil, err
		}
	}
	if w.owners != nil {
		if object, err = e.putOwners(ctx, object, w.owners); err != nil {
			return nil, err
		}
	}
	if w.touch && object == w.current {
		return e.putPart(ctx, object, object, main, "")
	}
	return object, nil
}

// putPart writes, and compares the reply with what was meant. If admission has taken
// something out, the data may by then be nowhere but in the backup, so it writes back
// what was there.
func (e endpoint) putPart(ctx context.Context, current, want *jsontree.Node, part func(*jsontree.Node) *jsontree.Node, subresource string) (*jsontree.Node, error) {
	body := assemble(want, want, want)
	body.Get("metadata").Delete("managedFields") // the server takes its own, and has less to decode
	reply, err := e.put(ctx, body, subresource, false)
	if err != nil {
		return nil, err
	}
	lost := firstLost(part(want), part(reply))
	if lost == nil {
		return reply, nil
	}
	f := &fault{
		code: "WriteAltered", cause: fmt.Sprintf("%s did not survive the write, so the write was taken back", lost.Path.Pattern()),
		cure: "an admission webhook drops or alters it, as an old operator's does with fields that it does not know: run again with --bypass-webhooks",
	}
	undone, err := e.put(ctx, assemble(reply, current, current), subresource, false)
	if err == nil {
		_, err = e.putOwners(ctx, undone, func(*jsontree.Node) (ownership.Entries, error) { return ownership.Of(current) })
	}
	if err != nil || firstLost(part(current), part(undone)) != nil {
		f.cause = fmt.Sprintf("%s did not survive the write; the backup has it", lost.Path.Pattern())
	}
	return nil, f
}

func (e endpoint) putOwners(ctx context.Context, object *jsontree.Node, owners func(*jsontree.Node) (ownership.Entries, error)) (*jsontree.Node, error) {
	want, err := owners(object)
	if err != nil {
		return nil, err
	}
	if have, err := ownership.Of(object); err != nil || have.Equal(want) {
		return object, err
	}
	encoded, err := want.Encode()
	if err != nil {
		return nil, err
	}
	body := assemble(object, object, object)
	body.Get("metadata").Set("managedFields", encoded)
	reply, err := e.put(ctx, body, "", false)
	if err != nil {
		return nil, err
	}
	if lost := firstLost(mainOf(object), mainOf(reply)); lost != nil {
		return nil, &fault{
			code: "WriteAltered", cause: fmt.Sprintf("%s did not survive a write of the field owners; the backup has it", lost.Path.Pattern()),
			cure: "an admission webhook drops or alters it: run again with --bypass-webhooks",
		}
	}
	// The API server drops entries that it cannot convert, and says nothing.
	if len(want) > 0 && reply.Get("metadata", "managedFields").Len() == 0 {
		return nil, &fault{
			code: "OwnershipLost", cause: "the API server did not keep metadata.managedFields",
			cure: "see that the conversion webhook answers, and run again",
		}
	}
	return reply, nil
}

// attempts bounds how often an object is read anew because others keep writing it.
const attempts = 20

// storeLatest stores what plan makes of an object, and after a conflict asks again
// with a fresh copy. plan returns nil if there is nothing to write. The result is
// nil if the object is gone.
func (e endpoint) storeLatest(ctx context.Context, object *jsontree.Node, plan func(*jsontree.Node) (*write, error)) (*jsontree.Node, error) {
	first := object
	for range attempts {
		w, err := plan(object)
		if err != nil || w == nil {
			return object, err
		}
		w.touch = w.touch && sameRevision(first, object) // anyone's write renews the bytes
		stored, err := e.store(ctx, *w)
		if err == nil {
			return stored, nil
		}
		// A UID that has changed is a conflict, or to some releases an invalid field.
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !apierrors.IsInvalid(err) {
			return nil, writeFault(err, object)
		}
		fresh, getErr := e.get(ctx, object)
		if getErr != nil || fresh == nil {
			return nil, writeFault(getErr, object)
		}
		if !apierrors.IsConflict(err) {
			return nil, writeFault(err, object)
		}
		object = fresh
	}
	return nil, &fault{code: "WriteFailed", cause: fmt.Sprintf("others wrote it first %d times in a row", attempts), cure: "run again, with --stop for its operator"}
}

func isNamespaceGone(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details.Kind == "namespaces"
}

// writeFault makes a fault of an answer that concerns one object. Other errors end the run.
func writeFault(err error, object *jsontree.Node) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !kube.Refused(err) {
		return err
	}
	switch {
	case isNamespaceGone(err):
		namespace := object.Get("metadata", "namespace").Text()
		return &fault{
			code: "NamespaceGone", cause: "namespace " + namespace + " is gone, and its objects take no write",
			cure: "kubectl create namespace " + namespace + ", and run again",
		}
	case isWebhookFailure(err):
		return webhookFault(err)
	}
	return &fault{code: "WriteFailed", cause: status.ErrStatus.Message, cure: "settle that and run again; if it comes from an admission webhook, --bypass-webhooks gets past it"}
}
