package generate

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

const objects = 200

func gadgets(t *testing.T) *crd.Schema {
	t.Helper()
	crds, err := crd.Load("testdata/gadgets.yaml")
	if err != nil {
		t.Fatal(err)
	}
	s, err := crd.NewSchema(crds[0], "v1")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// share returns how many of g's first objects are valid and have value at path.
func share(g *Generator, path string, value any) int {
	count := 0
	for n := range objects {
		if obj, valid := g.Object(1, n); valid && holds(obj, objpath.MustParse(path), value) {
			count++
		}
	}
	return count
}

func TestObjectsAreValid(t *testing.T) {
	s := gadgets(t)
	g := New(s, Options{Hints: []Hint{{Path: objpath.MustParse("spec.window.from")}, {Path: objpath.MustParse("spec.window.to")}}})
	count := 0
	for n := range objects {
		obj, valid := g.Object(1, n)
		if !valid {
			continue
		}
		count++
		if pruned, errs := s.Prune(obj), s.Validate(obj); len(pruned)+len(errs) > 0 {
			t.Fatalf("object %d is called valid, but has unknown fields %v and errors %v", n, pruned, errs)
		}
	}
	if count < objects*9/10 {
		t.Errorf("only %d of %d objects are valid", count, objects)
	}
}

func TestSeedDecidesTheObject(t *testing.T) {
	g := New(gadgets(t), Options{Hints: []Hint{{Path: objpath.MustParse("spec.window")}}})
	for n := range objects {
		first, _ := g.Object(7, n)
		again, _ := g.Object(7, n)
		other, _ := g.Object(8, n)
		if diff := cmp.Diff(first, again); diff != "" || cmp.Equal(first, other) {
			t.Fatalf("object %d: another seed gave the same, or the same seed gave:\n%s", n, diff)
		}
	}
}

func TestHintsSteer(t *testing.T) {
	s := gadgets(t)
	g := New(s, Options{Words: []string{"word"}, Hints: []Hint{
		{Path: objpath.MustParse("spec.count")},
		{Path: objpath.MustParse("spec.mode"), Values: []any{"not in the enum"}},
		{Path: objpath.MustParse("spec.source.path"), Values: []any{"/etc"}},
		{Path: objpath.MustParse("spec.size"), Values: []any{"5Gi"}, Only: true},
		{Path: objpath.MustParse("spec.route.routes[*].level")},
		{Path: objpath.MustParse(`metadata.annotations["example.com/x"]`)},
	}})
	plain := share(New(s, Options{}), "spec.count", nil)
	if hinted := share(g, "spec.count", nil); hinted < 3*plain || hinted == objects {
		t.Errorf("spec.count is in %d of %d objects with a hint, and in %d without", hinted, objects, plain)
	}
	for path, value := range map[string]any{
		"spec.count":                            int64(1<<53 + 1),
		"spec.mode":                             "idle",
		"spec.source.path":                      "/etc",
		"spec.route.routes[*].level":            "high",
		`metadata.annotations["example.com/x"]`: "word",
	} {
		if share(g, path, value) == 0 {
			t.Errorf("no object has %v at %s", value, path)
		}
	}
	if only, all := share(g, "spec.size", "5Gi"), share(g, "spec.size", nil); only != all || all == 0 {
		t.Errorf("%d of %d sizes are the only one allowed", only, all)
	}
}

func TestSamplesAreVaried(t *testing.T) {
	s := gadgets(t)
	sample, _ := New(s, Options{}).With(3, 0, objpath.Of("spec", "code"), "a code that only the sample has")
	g := New(s, Options{Samples: []map[string]any{sample}})
	if got := share(g, "spec.code", "a code that only the sample has"); got < objects/5 || got > objects/2 {
		t.Errorf("%d of %d objects follow the sample", got, objects)
	}
}

func TestWithFillsTheField(t *testing.T) {
	g := New(gadgets(t), Options{})
	for path, want := range map[string]bool{"spec.route.routes[*].deep.x": true, "spec.limits[*]": true, "spec.source.url": true, "spec.unknown": false} {
		found := false
		for n := range 10 {
			_, valid := g.With(1, n, objpath.MustParse(path), nil)
			found = found || valid
		}
		if found != want {
			t.Errorf("%s: made an object: %v", path, found)
		}
	}
}

func TestShrinkKeepsOnlyWhatFails(t *testing.T) {
	obj := map[string]any{
		"apiVersion": "example.com/v1", "kind": "Gadget",
		"metadata": map[string]any{"name": "g", "labels": map[string]any{"a": "b"}},
		"spec": map[string]any{"other": true, "text": "anything", "ports": []any{
			map[string]any{"port": int64(1)}, map[string]any{"port": int64(80), "name": "web"}, map[string]any{"port": int64(2)},
		}},
	}
	before := runtime.DeepCopyJSON(obj)
	got := Shrink(obj, func(o map[string]any) bool {
		return holds(o, objpath.MustParse("spec.ports[*].port"), int64(80)) && holds(o, objpath.Of("spec", "text"), nil)
	})
	want := map[string]any{
		"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": map[string]any{"name": "g"},
		"spec": map[string]any{"text": "a", "ports": []any{map[string]any{"port": int64(80)}}},
	}
	if diff := cmp.Diff(want, got) + cmp.Diff(before, obj); diff != "" {
		t.Error(diff)
	}
}
