//go:build e2e

package migrations_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// A move's world has Widgets and Parts in its group, which become Widgets and Pieces in the group "new." before that.
// Widget a owns Part p, each owns a ConfigMap, and both have a finalizer.

const (
	cleanUp   = "example.com/clean-up"
	moveSteps = `
- move: {from: spec.size, to: spec.replicas}
- remove: spec.hint
- remove: spec.legacy
- at: spec.ports[*]
  move: {from: port, to: number}
- move: {from: status.ready, to: status.available}
- remove: status.connectors`
	partSchema = "spec: {type: object, properties: {color: {type: string}}}"
)

// inNewGroup gives a CRD of Widgets that group, and a kind.
func (w *world) inNewGroup(kind string, c *definition) *definition {
	c.Spec.Group, c.Spec.Names.Kind, c.Spec.Names.Plural = "new."+w.group, kind, strings.ToLower(kind)+"s"
	c.Name = c.Spec.Names.Plural + "." + c.Spec.Group
	w.Cleanup(func() { _ = w.crds().Delete(context.Background(), c.Name, metav1.DeleteOptions{}) })
	return c
}

// moveOf adds a move to the new group.
func (w *world) moveOf(kind, toKind, steps string) {
	w.Helper()
	w.texts = append(w.texts, strings.ReplaceAll(fmt.Sprintf(
		"apiVersion: crdshift.dev/v1alpha1\nkind: Migration\nmetadata: {name: %s}\nspec:\n  group: GROUP\n  kind: %[1]s\n  toGroup: new.GROUP\n  toKind: %s\n  from: v1\n  to: v1\n  steps:\n  %s\n",
		kind, toKind, strings.ReplaceAll(strings.TrimSpace(steps), "\n", "\n  ")), "GROUP", w.group))
	w.loadMigrations()
}

// of returns a resource in the world's namespace, by its name without the world's group, such as "pieces.new".
func (w *world) of(resource string) dynamic.ResourceInterface {
	gvr := schema.ParseGroupResource(resource + "." + w.group).WithVersion("v1")
	if resource == "configmaps" {
		gvr = corev1.SchemeGroupVersion.WithResource(resource)
	}
	return dynamic.NewForConfigOrDie(w.cluster.Config).Resource(gvr).Namespace(w.options.Namespace)
}

func (w *world) applyTo(resource, manager, manifest string, subresources ...string) *unstructured.Unstructured {
	w.Helper()
	object := new(unstructured.Unstructured)
	w.parse(manifest, object)
	object, err := w.of(resource).Apply(w.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: manager}, subresources...)
	w.must(err)
	return object
}

func ownedBy(owner *unstructured.Unstructured) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: '%s', controller: true}]", owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

// dropFinalizers lets a CRD be deleted. The API server deletes five at a time, so one that hangs holds up other tests'.
func (w *world) dropFinalizers(resources ...string) {
	for _, resource := range resources {
		list, err := w.of(resource).List(context.Background(), metav1.ListOptions{})
		if err != nil {
			continue // its CRD is gone
		}
		for _, o := range list.Items {
			_, _ = w.of(resource).Patch(context.Background(), o.GetName(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		}
	}
}

func withMove(w *world) {
	defer w.Cleanup(func() { w.dropFinalizers("widgets", "parts", "widgets.new", "pieces.new") })
	w.install(w.crd("v1", oldSchema))
	w.install(w.asKind("Part", w.crd("v1", partSchema)))
	w.applyTo("widgets", "owner", "{apiVersion: GROUP/v1, kind: Widget, metadata: {name: a, labels: {team: shop}}, spec: "+oldSpec+"}")
	w.applyTo("widgets", "operator", "{apiVersion: GROUP/v1, kind: Widget, metadata: {name: a}, status: "+oldStatus+"}", "status")
	a := w.applyTo("widgets", "operator", "{apiVersion: GROUP/v1, kind: Widget, metadata: {name: a, finalizers: ["+cleanUp+"]}}")
	p := w.applyTo("parts", "operator", "{apiVersion: GROUP/v1, kind: Part, metadata: {name: p, finalizers: ["+cleanUp+"], "+ownedBy(a)+"}, spec: {color: red}}")
	for _, owner := range []*unstructured.Unstructured{a, p} {
		w.applyTo("configmaps", "operator", "{apiVersion: v1, kind: ConfigMap, metadata: {name: of-"+owner.GetName()+", "+ownedBy(owner)+"}}")
	}
	w.to(w.inNewGroup("Widget", w.crd("v1", newSchema)), w.inNewGroup("Piece", w.crd("v1", partSchema)))
	w.moveOf("Part", "Piece", "") // the dependent's comes first
	w.moveOf("Widget", "Widget", moveSteps)
	w.options.OwnedResources = []schema.GroupResource{{Resource: "configmaps"}}
}

// family describes the objects of some resources by all that a move has to keep. An owner reference shows as
// what it leads to.
func (w *world) family(resources ...string) map[string]string {
	w.Helper()
	var objects []unstructured.Unstructured
	var names []string
	for _, resource := range resources {
		list, err := w.of(resource).List(w.Context(), metav1.ListOptions{})
		w.must(err)
		for _, o := range list.Items {
			objects, names = append(objects, o), append(names, o.GetAPIVersion()+" "+o.GetKind()+" "+o.GetName())
		}
	}
	all := map[string]string{}
	for i, o := range objects {
		var owners, managers []string
		for _, r := range o.GetOwnerReferences() {
			owners = append(owners, fmt.Sprint(r.APIVersion, " ", r.Kind, " ", r.Name, " ", r.UID, " ", *r.Controller))
		}
		for _, e := range o.GetManagedFields() {
			if e.Manager != marks.MoveManager {
				managers = append(managers, fmt.Sprint(e.Manager, " ", e.APIVersion, " ", leavesOf(w, e)))
			}
		}
		slices.Sort(managers)
		var annotations []string
		for key := range o.GetAnnotations() {
			annotations = append(annotations, key)
		}
		slices.Sort(annotations)
		text := fmt.Sprintf("%v %v\nlabels %v annotations %v finalizers %v\nowners %v\n%s", o.Object["spec"], o.Object["status"],
			o.GetLabels(), annotations, o.GetFinalizers(), owners, strings.Join(managers, "\n"))
		for j, other := range objects {
			text = strings.ReplaceAll(text, string(other.GetUID()), "<"+names[j]+">")
		}
		all[strings.ReplaceAll(names[i], w.group, "GROUP")] = strings.ReplaceAll(text, w.group, "GROUP")
	}
	return all
}

var (
	originals = []string{"widgets", "parts", "configmaps"}
	copies    = []string{"widgets.new", "pieces.new", "configmaps"}
)

// movedFamily is what copies have to show after withMove and a run.
var movedFamily = map[string]string{
	"new.GROUP/v1 Widget a": `map[note:keep ports:[map[name:http number:80]] replicas:3] map[available:2 phase:Up]
labels map[team:shop] annotations [crdshift.dev/moved-from] finalizers []
owners []
operator new.GROUP/v1 [.status.available .status.phase]
owner new.GROUP/v1 [.metadata.labels.team .spec.note .spec.replicas .spec.ports[name="http"].name .spec.ports[name="http"].number]`,
	"new.GROUP/v1 Piece p": `map[color:red] <nil>
labels map[] annotations [crdshift.dev/moved-from] finalizers []
owners [new.GROUP/v1 Widget a <new.GROUP/v1 Widget a> true]
operator new.GROUP/v1 [.metadata.ownerReferences[uid="<new.GROUP/v1 Widget a>"] .spec.color]`,
	"v1 ConfigMap of-a": `<nil> <nil>
labels map[] annotations [] finalizers []
owners [new.GROUP/v1 Widget a <new.GROUP/v1 Widget a> true]
operator v1 [.metadata.ownerReferences[uid="<new.GROUP/v1 Widget a>"]]`,
	"v1 ConfigMap of-p": `<nil> <nil>
labels map[] annotations [] finalizers []
owners [new.GROUP/v1 Piece p <new.GROUP/v1 Piece p> true]
operator v1 [.metadata.ownerReferences[uid="<new.GROUP/v1 Piece p>"]]`,
}

// watchForHarm fails the test if an operator would have run a finalizer, or a ConfigMap is deleted.
func (w *world) watchForHarm(resources ...string) {
	w.Helper()
	for _, resource := range resources {
		ctx, cancel := context.WithCancel(w.Context())
		watch, err := w.of(resource).Watch(ctx, metav1.ListOptions{})
		w.must(err)
		done := make(chan struct{})
		w.Cleanup(func() { cancel(); <-done })
		go func() {
			defer close(done)
			for event := range watch.ResultChan() {
				o, ok := event.Object.(*unstructured.Unstructured)
				if ok && (o.GetDeletionTimestamp() != nil && slices.Contains(o.GetFinalizers(), cleanUp) || event.Type == "DELETED" && o.GetKind() == "ConfigMap") {
					w.Errorf("%s %s is being deleted", o.GetKind(), o.GetName())
				}
			}
		}()
	}
}
