package snapshot_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/files/snapshot"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

const oldCRD = "../../../examples/helm/old-crd.yaml"

func saveText(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "saved.yaml")
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return name
}

// One answer with every object would take as much memory again as the snapshot.
func TestListsComeInPages(t *testing.T) {
	crds, err := crd.Load(oldCRD)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(oldCRD)
	kind := crd.GroupKind(crds[0]).WithVersion(crd.StorageVersion(crds[0]))
	for _, id := range []string{"b/1", "a/2", "a-b/1", "a/1", "a/3"} {
		text = fmt.Appendf(text, "---\n{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: '%s'}}\n", kind.GroupVersion(), kind.Kind, filepath.Dir(id), filepath.Base(id))
	}
	docs, err := snapshot.Read(saveText(t, string(text)))
	if err != nil {
		t.Fatal(err)
	}
	saved, err := snapshot.New(docs)
	if err != nil {
		t.Fatal(err)
	}
	client := dynamic.NewForConfigOrDie(saved.Config()).Resource(kind.GroupVersion().WithResource(crds[0].Spec.Names.Plural))
	for namespace, want := range map[string][]string{"": {"a-b/1 a/1", "a/2 a/3", "b/1"}, "a": {"a/1 a/2", "a/3"}, "c": {""}} {
		var pages []string
		for options := (metav1.ListOptions{Limit: 2}); len(pages) == 0 || options.Continue != ""; {
			page, err := client.Namespace(namespace).List(t.Context(), options)
			if err != nil {
				t.Fatal(err)
			}
			var ids []string
			for _, item := range page.Items {
				ids = append(ids, item.GetNamespace()+"/"+item.GetName())
			}
			pages, options.Continue = append(pages, strings.Join(ids, " ")), page.GetContinue()
		}
		if !slices.Equal(pages, want) {
			t.Errorf("namespace %q has the pages %q, want %q", namespace, pages, want)
		}
	}
}

func TestAnOversizedObjectIsRefused(t *testing.T) {
	half := strings.Repeat("x", input.MaxObjectSize/2)
	item := func(text string) string { return "- {kind: Cache, text: " + text + "}\n" }
	for name, c := range map[string]struct {
		text string
		line int
	}{
		"a document":          {"kind: A\n---\nkind: Cache\ntext: " + half + half, 3},
		"an item":             {"kind: List\nitems:\n" + item("a") + item(half+half), 4},
		"an item in JSON":     {`{"kind": "List", "items": [{},` + "\n" + `{"text": "` + half + half + `"}]}`, 2},
		"a field named items": {"kind: Cache\nitems:\n" + item(half) + item(half), 1},
		"a long List":         {"kind: List\nitems:\n" + item(half) + item(half), 0},
	} {
		_, err := snapshot.Read(saveText(t, c.text))
		if (err != nil) != (c.line > 0) || err != nil && !strings.Contains(err.Error(), fmt.Sprintf("saved.yaml:%d: this object has more than 4 MiB", c.line)) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
