// Package lastapplied reads and converts the annotation in which kubectl apply keeps the manifest. kubectl removes
// the fields that the manifest there has and the next one lacks, so it has to follow a field that moves.
package lastapplied

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Key is the annotation's.
const Key = corev1.LastAppliedConfigAnnotation

// Text returns the annotation of an object, or nil. object may be nil.
func Text(object *jsontree.Node) *jsontree.Node { return object.Get("metadata", "annotations", Key) }

// SetText replaces it in an object that has annotations.
func SetText(object, text *jsontree.Node) { object.Get("metadata", "annotations").Set(Key, text) }

// Manifest returns what it holds, or nil if that is no JSON object.
func Manifest(object *jsontree.Node) *jsontree.Node {
	text := Text(object)
	if text == nil {
		return nil
	}
	manifest, err := jsontree.Parse([]byte(text.Text()))
	if err != nil || !manifest.Is(jsontree.Object) {
		return nil
	}
	return manifest
}

// Encode returns the text that kubectl writes for a manifest.
func Encode(manifest *jsontree.Node) string { return string(manifest.AppendCanonical(nil)) + "\n" }

// Convert replaces an object's manifest by what convert makes of it. If there is none, or convert fails or
// changes nothing, the annotation stays as it is.
func Convert(object *jsontree.Node, convert func(manifest *jsontree.Node) (*jsontree.Node, error)) error {
	manifest := Manifest(object)
	if manifest == nil {
		return nil
	}
	converted, err := convert(manifest.Clone())
	if err == nil && !jsontree.Equal(converted, manifest) {
		SetText(object, jsontree.NewString(Encode(converted)))
	}
	return err
}
