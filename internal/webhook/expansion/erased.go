package expansion

import (
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Erasure is an old field of a manifest that the API server has pruned, and the new one that lacks its value.
type Erasure struct{ Old, New objpath.Path }

// Erased returns those of an object's last applied manifest. It goes by the Migrations that the
// object's CRD includes, and schema is that of the CRD. Either may be nil.
func Erased(kind *engine.Kind, schema *crd.Schema, object *jsontree.Node) (all []Erasure) {
	if kind.Included() == 0 || schema == nil {
		return nil
	}
	manifest, gvk := lastapplied.Manifest(object), schema.GroupVersionKind()
	if manifest.Get("apiVersion").Text() != gvk.GroupVersion().String() || !hasPrunedField(schema, manifest) {
		return nil
	}
	from := min(kind.Including(0).Settled().Included(), kind.Included())
	hops, _ := kind.Between(engine.Shape{Version: gvk.Version, Age: from}, engine.Shape{Version: gvk.Version, Age: kind.Included()})
	result, err := engine.Run(hops, manifest.Bytes(), engine.Options{Partial: true})
	if err != nil {
		return nil // no value of it has a new shape to be missed in
	}
	meant, _ := jsontree.Parse(result.Object) // the engine wrote it
	meant.Walk(func(path objpath.Path, value *jsontree.Node) bool {
		if value.IsContainer() || len(path) > 0 && path[0].Name == "status" || jsontree.Equal(value, object.Find(path)) {
			return true
		}
		sources, _ := result.Origin(path)
		for _, source := range sources {
			e := Erasure{source.Pattern(), path.Pattern()}
			isKnown := slices.ContainsFunc(all, func(other Erasure) bool { return slices.Equal(other.New, e.New) })
			if !schema.Keeps(source) && !isKnown && !slices.Equal(source, path) && object.Find(source) == nil {
				all = append(all, e)
			}
		}
		return true
	})
	return all
}

func hasPrunedField(schema *crd.Schema, manifest *jsontree.Node) bool {
	return len(schema.Prune(manifest.Map())) > 0
}

// String says what has happened.
func (e Erasure) String() string {
	return fmt.Sprintf("its last applied manifest has the old field %s, which the API server has dropped, so %s lacks that value", e.Old, e.New)
}
