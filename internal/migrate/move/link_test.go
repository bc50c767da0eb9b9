package move

import (
	"testing"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Clusters hold these digests. A release that computed others would take every object for edited.
func TestDigestsOfFormat1(t *testing.T) {
	object, err := jsontree.Parse([]byte(`{"apiVersion":"example.com/v1","kind":"Widget","spec":{"b":1,"a":"x"},"status":{"ready":true},
		"metadata":{"name":"a","uid":"u","labels":{"team":"shop"},"annotations":{"note":"n","crdshift.dev/moved-to":"{}"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := digestsOf(object), (marks.Digests{Spec: "41c2897297447048", Metadata: "a979f63a74764aac", Status: "832880e86f2669d8"}); got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
