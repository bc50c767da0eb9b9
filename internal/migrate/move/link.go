package move

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// ownAnnotations say nothing that a user has put into an object.
var ownAnnotations = []string{marks.MovedToAnnotation, marks.MovedFromAnnotation, marks.KeepCopyAnnotation, engine.StashAnnotation}

func linkOf(object *jsontree.Node, annotation string) (*marks.Link, error) {
	link, err := marks.ReadLink(cr.Annotation(object, annotation).Text())
	if err != nil {
		return nil, problem.New(problem.RunFailed, "%v", err)
	}
	return link, nil
}

// annotated returns a copy of an object with one annotation set, or with "" removed.
func annotated(object *jsontree.Node, key, text string) *jsontree.Node {
	out, metadata := cr.Without(object), cr.Without(object.Get("metadata"))
	annotations := cr.Without(metadata.Get("annotations"))
	if text == "" {
		annotations.Delete(key)
	} else {
		annotations.Set(key, jsontree.NewString(text))
	}
	if metadata.Delete("annotations"); annotations.Len() > 0 {
		metadata.Set("annotations", annotations)
	}
	out.Set("metadata", metadata)
	return out
}

func withoutAnnotations(object *jsontree.Node, keys ...string) *jsontree.Node {
	for _, key := range keys {
		object = annotated(object, key, "")
	}
	return object
}

// withMetadata returns a copy of an object with one field of its metadata set, or with nil removed.
func withMetadata(object *jsontree.Node, key string, value *jsontree.Node) *jsontree.Node {
	out, metadata := cr.Without(object), cr.Without(object.Get("metadata"), key)
	if value != nil {
		metadata.Set(key, value)
	}
	out.Set("metadata", metadata)
	return out
}

// asNew returns an object with no metadata but for its name, labels and annotations.
func asNew(object *jsontree.Node) *jsontree.Node {
	out, metadata := cr.Without(object), jsontree.NewObject()
	for _, key := range []string{"name", "namespace", "labels", "annotations"} {
		if value := object.Get("metadata", key); value != nil {
			metadata.Set(key, value)
		}
	}
	out.Set("metadata", metadata)
	return out
}

// handedOver returns an object whose fields the migrator has given to those who have them in owners. It keeps one annotation.
func handedOver(object *jsontree.Node, owners managedfields.Entries, annotation string) (*jsontree.Node, error) {
	current, err := managedfields.Of(object)
	if err != nil {
		return nil, err
	}
	entries, err := current.HandOver(marks.MoveManager, owners).WithAnnotation(marks.MoveManager, object.Get("apiVersion").Text(), annotation).Encode()
	return withMetadata(object, "managedFields", entries), err
}

func digestsOf(object *jsontree.Node) marks.Digests {
	digest := func(n *jsontree.Node) string {
		sum := sha256.Sum256(n.AppendCanonical(nil))
		return fmt.Sprintf("%x", sum[:8])
	}
	metadata := sharedMain(withoutAnnotations(object, ownAnnotations...)).Get("metadata")
	return marks.Digests{Spec: digest(cr.Spec(object)), Metadata: digest(metadata), Status: digest(cr.Status(object))}
}

// part picks one of the Digests.
type part func(*marks.Digests) *string

func spec(d *marks.Digests) *string     { return &d.Spec }
func metadata(d *marks.Digests) *string { return &d.Metadata }
func status(d *marks.Digests) *string   { return &d.Status }

func (p part) same(a, b marks.Digests) bool { return *p(&a) == *p(&b) }

func sameMain(a, b marks.Digests) bool { return a.Spec == b.Spec && a.Metadata == b.Metadata }

func uidOf(object *jsontree.Node) string { return strings.Clone(object.Get("metadata", "uid").Text()) }

func isTerminating(object *jsontree.Node) bool {
	return object.Get("metadata", "deletionTimestamp") != nil
}

// namespaceIn returns that of a name as cr.Name gives it, or "".
func namespaceIn(name string) string { return name[:max(0, strings.IndexByte(name, '/'))] }
