package migrations

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/crdshift/crdshift/internal/jsontree"
)

const lastApplied = corev1.LastAppliedConfigAnnotation

// Texts point into the page that their object came with, so these return copies.

func nameOf(object *jsontree.Node) string {
	if namespace := object.Get("metadata", "namespace").Text(); namespace != "" {
		return namespace + "/" + object.Get("metadata", "name").Text()
	}
	return strings.Clone(object.Get("metadata", "name").Text())
}

func kindOf(object *jsontree.Node) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(strings.Clone(object.Get("apiVersion").Text()), strings.Clone(object.Get("kind").Text()))
}

func versionOf(object *jsontree.Node) string {
	return strings.Clone(versionIn(object.Get("apiVersion").Text()))
}

func setVersion(object *jsontree.Node, version string) {
	group, _, _ := strings.Cut(object.Get("apiVersion").Text(), "/")
	object.Set("apiVersion", jsontree.NewString(group+"/"+version))
}

func versionIn(apiVersion string) string { return apiVersion[strings.IndexByte(apiVersion, '/')+1:] }

// identityOf returns enough of an object to read it again.
func identityOf(object *jsontree.Node) *jsontree.Node {
	identity, metadata := jsontree.NewObject(), jsontree.NewObject()
	for _, key := range []string{"namespace", "name", "uid"} {
		metadata.Set(key, jsontree.NewString(object.Get("metadata", key).Text()))
	}
	identity.Set("apiVersion", jsontree.NewString(object.Get("apiVersion").Text()))
	identity.Set("metadata", metadata)
	return identity
}

func sameRevision(a, b *jsontree.Node) bool {
	return sameMetadata(a, b, "uid") && sameMetadata(a, b, "resourceVersion")
}

func sameMetadata(a, b *jsontree.Node, key string) bool {
	return jsontree.Equal(a.Get("metadata", key), b.Get("metadata", key))
}

// untouchedSince reports whether an object's last write is known to be no later than a list.
func untouchedSince(object *jsontree.Node, listVersion string) bool {
	order, err := resourceversion.CompareResourceVersion(object.Get("metadata", "resourceVersion").Text(), listVersion)
	return err == nil && order <= 0
}

// nextGeneration reports whether exactly one write has changed the spec since before.
func nextGeneration(before, current *jsontree.Node) bool {
	was, _ := before.Get("metadata", "generation").Int()
	is, _ := current.Get("metadata", "generation").Int()
	return is == was+1
}

// without returns a shallow copy of an object that lacks some top-level fields.
func without(object *jsontree.Node, keys ...string) *jsontree.Node {
	return jsontree.NewObject(slices.DeleteFunc(slices.Clone(object.Members()), func(m jsontree.Member) bool {
		return slices.Contains(keys, m.Key)
	})...)
}

// specOf returns what the user says in an object: all but its identity and status.
func specOf(object *jsontree.Node) *jsontree.Node {
	return without(object, "apiVersion", "kind", "metadata", "status")
}

// mainOf returns what a write to the object itself can change.
func mainOf(object *jsontree.Node) *jsontree.Node {
	main, metadata := specOf(object), jsontree.NewObject()
	for _, key := range []string{"labels", "annotations"} {
		// Absent and empty are the same to the API server.
		metadata.Set(key, jsontree.NewObject(object.Get("metadata", key).Members()...))
	}
	main.Set("metadata", metadata)
	return main
}

// statusOf returns what a write to its status can change.
func statusOf(object *jsontree.Node) *jsontree.Node {
	status := jsontree.NewObject()
	status.Set("status", object.Get("status"))
	return status
}

// assemble returns an object with current's identity, main's mainOf and status's status.
func assemble(current, main, status *jsontree.Node) *jsontree.Node {
	object := without(main, "status")
	object.Set("status", status.Get("status"))
	object.Set("metadata", current.Get("metadata").Clone())
	for _, key := range []string{"labels", "annotations"} {
		object.Get("metadata").Set(key, main.Get("metadata", key))
	}
	return object
}

// progress tells how much of the change from before to after current shows: whether
// some value is as in after, and whether some is still as in before.
func progress(before, after, current *jsontree.Node) (begun, pending bool) {
	for _, c := range jsontree.Diff(before, after) {
		value := current.Find(c.Path)
		begun, pending = begun || jsontree.Equal(value, c.New), pending || jsontree.Equal(value, c.Old)
	}
	return begun, pending
}

// firstLost returns the first place where got lacks or has altered something in
// meant. What got has in addition, such as a default, is no loss.
func firstLost(meant, got *jsontree.Node) *jsontree.Change {
	for _, c := range jsontree.Diff(meant, got) {
		switch {
		case c.Old == nil || c.Old.Is(jsontree.Null):
		case c.Path[0].Name == "metadata" && c.New != nil: // webhooks stamp annotations on every write
		default:
			return &c
		}
	}
	return nil
}
