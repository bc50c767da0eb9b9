package snapshot_test

import (
	"os"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/files/snapshot"
)

func TestItemsAreNotPassedOverInSilence(t *testing.T) {
	definition, err := os.ReadFile("../../../examples/helm/old-crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	const items = "items: [{apiVersion: example.com/v1, kind: Cache, metadata: {name: a}}]\n"
	for head, isRefused := range map[string]bool{"kind: List\n": false, "kind: list\n": true, "": true} {
		docs, err := input.Parse("saved.yaml", append([]byte("apiVersion: v1\n"+head+items+"---\n"), definition...))
		if err == nil {
			_, err = snapshot.New(docs)
		}
		if isRefused != (err != nil) || isRefused && !strings.Contains(err.Error(), "saved.yaml:1: this has items") {
			t.Errorf("with %q: %v", head, err)
		}
	}
}
