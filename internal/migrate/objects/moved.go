package objects

import (
	"context"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Mover is an Endpoint with the single writes that a move is made of. Each is on condition of
// the object's resourceVersion, and fails with WriteAltered if admission takes something out.
type Mover struct {
	Endpoint
	dryRun bool
}

// Mover returns one that writes as marks.MoveManager.
func (e Endpoint) Mover() Mover {
	e.manager = marks.MoveManager
	return Mover{Endpoint: e}
}

// DryRun returns one whose writes are dry runs.
func (m Mover) DryRun() Mover {
	m.dryRun = true
	return m
}

// Named returns the object of a name as cr.Name gives it, or nil.
func (m Mover) Named(ctx context.Context, name string) (*jsontree.Node, error) {
	namespace, own, isNamespaced := strings.Cut(name, "/")
	if !isNamespaced {
		namespace, own = "", name
	}
	object, err := m.client.Object(ctx, kube.Request{Method: http.MethodGet, Path: kube.Path(m.resource, namespace, own), Paced: true, Served: true})
	if kube.Gone(err, own) {
		return nil, nil
	}
	return m.decode(object), err
}

// Create makes a new object.
func (m Mover) Create(ctx context.Context, object *jsontree.Node) (*jsontree.Node, error) {
	reply, err := m.client.Object(ctx, kube.Request{
		Method: http.MethodPost, Path: kube.Path(m.resource, object.Get("metadata", "namespace").Text(), ""), Query: strict,
		Body: object.Bytes(), Manager: m.manager, DryRun: m.dryRun, Paced: true,
	})
	return unaltered(cr.Main, object, reply, err)
}

// Update replaces all but a status that is apart.
func (m Mover) Update(ctx context.Context, object *jsontree.Node) (*jsontree.Node, error) {
	reply, err := m.put(ctx, object, "", m.dryRun)
	return unaltered(cr.Main, object, reply, err)
}

// UpdateStatus replaces that.
func (m Mover) UpdateStatus(ctx context.Context, object *jsontree.Node) (*jsontree.Node, error) {
	reply, err := m.put(ctx, object, "/status", m.dryRun)
	return unaltered(cr.Status, object, reply, err)
}

func unaltered(part cr.Part, sent, reply *jsontree.Node, err error) (*jsontree.Node, error) {
	if err != nil {
		return nil, err
	}
	if fault := alteration(part(sent), part(reply), " did not survive the write"); fault != nil {
		return nil, fault
	}
	return reply, nil
}

// Orphan deletes an object, and has the garbage collector leave whatever it still owns. The object
// stays until that, or anyone, removes its finalizer "orphan".
func (m Mover) Orphan(ctx context.Context, object *jsontree.Node) error {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan), Preconditions: &metav1.Preconditions{
		UID: new(types.UID(object.Get("metadata", "uid").Text())), ResourceVersion: new(object.Get("metadata", "resourceVersion").Text()),
	}}
	if m.dryRun { // beside a body, the API server does not read the query
		options.DryRun = []string{metav1.DryRunAll}
	}
	err := m.client.Call(ctx, kube.Request{Method: http.MethodDelete, Path: m.pathOf(object), DryRun: m.dryRun, Paced: true}, options, nil)
	if apierrors.IsNotFound(err) && !kube.IsNamespaceGone(err) {
		return nil
	}
	return err
}
