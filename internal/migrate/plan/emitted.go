package plan

import (
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// IsUnedited reports whether an emitted object is as a run wrote it. A kind with no
// generation is compared with what runs have meant to write.
func IsUnedited(object *jsontree.Node, meant ...*jsontree.Node) bool {
	if cr.Annotation(object, marks.EmittedAnnotation) == nil {
		return false
	}
	if generation := cr.Generation(object); generation > 0 {
		renewed := cr.Annotation(object, marks.RenewedAnnotation).Text() == strconv.FormatInt(generation, 10)
		return generation == 1 || renewed || IsLeavingEmitted(object)
	}
	return slices.ContainsFunc(meant, func(sent *jsontree.Node) bool {
		spec := storedSpec(sent)
		return cr.FirstLost(spec, cr.Spec(object)) == nil && spec.Get("data").Len() == object.Get("data").Len()
	})
}

// storedSpec turns stringData into data, as the API server does with a Secret.
func storedSpec(sent *jsontree.Node) *jsontree.Node {
	spec := cr.Spec(sent).Clone()
	for _, m := range spec.Delete("stringData").Members() {
		if spec.Get("data") == nil {
			spec.Set("data", jsontree.NewObject())
		}
		spec.Get("data").Set(m.Key, jsontree.NewString(base64.StdEncoding.EncodeToString([]byte(m.Value.Text()))))
	}
	return spec
}

// IsLeavingEmitted reports whether an emitted object only waits for its finalizers.
func IsLeavingEmitted(object *jsontree.Node) bool {
	return cr.Annotation(object, marks.EmittedAnnotation) != nil && object.Get("metadata", "deletionTimestamp") != nil
}
