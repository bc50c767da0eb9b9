package engine

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

func TestReshapeRestoresFromTheStashAndFromEarlier(t *testing.T) {
	set := mustLoad(t, migrationText("v1", "v2", "- remove: spec.a\n- remove: spec.b"))
	object := serve(t, set, widget(t, "v1", "{a: edited, c: 2}"), "v2")
	result, err := set.Kind(schema.GroupKind{Group: "example.com", Kind: "Widget"}).Reshape(object, Reshaping{
		From: Shape{Version: "v2", Age: 1}, To: Shape{Version: "v1"},
		Earlier: widget(t, "v1", "{a: first, b: first, c: 1}"), Keeps: func(string) bool { return false },
	})
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, "at v1", widget(t, "v1", "{a: edited, b: first, c: 2}"), mustParse(t, result.Object))
}

func TestReshapeRestoresWhatARunHasTrimmedFromTheStash(t *testing.T) {
	set := mustLoad(t, migrationText("v1", "v2", "- remove: spec.a"))
	earlier, shape := serve(t, set, widget(t, "v1", "{a: 1, c: 1}"), "v2"), Shape{Version: "v2", Age: 1}
	for name, c := range map[string]struct {
		migrated *jsontree.Node
		want     string
	}{
		"by the run":          {widget(t, "v2", "{c: 1}"), "{a: 1, c: 2}"},
		"by a write after it": {earlier, "{c: 2}"},
	} {
		result, err := set.Kind(schema.GroupKind{Group: "example.com", Kind: "Widget"}).Reshape(widget(t, "v2", "{c: 2}"), Reshaping{
			From: shape, To: shape, Earlier: earlier, Migrated: c.migrated, Keeps: func(string) bool { return true },
		})
		if err != nil {
			t.Fatal(err)
		}
		wantSame(t, name, widget(t, "v1", c.want), serve(t, set, mustParse(t, result.Object), "v1"))
	}
}
