package crd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

const widgetsFile = "../../../testdata/every-keyword/widgets.yaml"

func widgets(t *testing.T) (*apiextensionsv1.CustomResourceDefinition, *Schema) {
	t.Helper()
	crds, err := Load(widgetsFile, filepath.Dir(widgetsFile))
	if err != nil || len(crds) != 1 {
		t.Fatalf("got %d CRDs, error %v", len(crds), err)
	}
	s, err := NewSchema(crds[0], "v1")
	if err != nil {
		t.Fatal(err)
	}
	return crds[0], s
}

func TestLoadAppliesTheServersDefaults(t *testing.T) {
	c, _ := widgets(t)
	if c.Spec.Names.ListKind != "WidgetList" || c.Spec.Conversion.Strategy != apiextensionsv1.NoneConverter || StorageVersion(c) != "v1" {
		t.Errorf("got names %+v and conversion %+v", c.Spec.Names, c.Spec.Conversion)
	}
	if _, err := NewSchema(c, "v9"); err == nil || !strings.Contains(err.Error(), "no version v9, only v1") {
		t.Errorf("got %v", err)
	}
}

func TestLoadRefuses(t *testing.T) {
	good, err := os.ReadFile(widgetsFile)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, replacement, want string }{
		{"kind: CustomResourceDefinition", "kind: Other", "holds no CustomResourceDefinition"},
		{"apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1beta1", "bad.yaml:5: this CRD is apiextensions.k8s.io/v1beta1"},
		{"storage: true", "storage: false", "exactly one"},
		{"served: true", "served: maybe", "bad.yaml:5: not a valid CRD"},
		{"  group: example.com\n", "", "kustomize patch"},
		{"    schema:", "    other:", "has no schema"},
		{"default: 1", "default: 2", "differs from the one at " + widgetsFile + ":5"},
	} {
		path := filepath.Join(t.TempDir(), "bad.yaml")
		if err := os.WriteFile(path, []byte(strings.Replace(string(good), c.old, c.replacement, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(widgetsFile, path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.replacement, err, c.want)
		}
	}
}

func TestAt(t *testing.T) {
	_, s := widgets(t)
	for path, want := range map[string]string{
		".": "object", "kind": "kept", "metadata.labels.a": "kept",
		"spec.ports[*].port": "integer", "spec.ports.port": "pruned", "spec.other": "pruned",
		"spec.limits.cpu": "integer", "spec.limits[*]": "integer", "spec.mode.a": "pruned", "spec.size.a": "pruned",
		"spec.config.x[*].y": "kept", "spec.config.known.a": "string", "spec.config.known.b": "pruned",
		"spec.rows[*].x": "kept", "spec.rows.x": "pruned",
		"spec.template.metadata.name": "kept", "spec.template.kind": "kept", "spec.template.x": "pruned",
	} {
		got := "pruned"
		if node, kept := s.At(objpath.MustParse(path)); node != nil {
			got = node.Type
		} else if kept {
			got = "kept"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestSchemasAnswerTheEngine(t *testing.T) {
	c, s := widgets(t)
	all, err := NewSchemas([]*apiextensionsv1.CustomResourceDefinition{c})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"port"}, all.ListKeys(s.GroupVersionKind(), objpath.Of("spec", "ports"))); diff != "" {
		t.Error(diff)
	}
	for _, c := range []struct {
		path, value string
		want        bool
	}{
		{"spec.mode", `"fast"`, true},
		{"spec.mode", `"other"`, false},
		{"spec.mode", `null`, false},
		{"spec.note", `null`, true},
		{"spec.max", `9007199254740993`, true},
		{"spec.since", `"soon"`, false},
		{"spec.size", `"1Gi"`, true},
		{"spec.size", `{}`, false},
		{"spec.other", `1`, false},
		{"spec.ports", `[{"name":"a"}]`, true},
		{"spec.ports", `[{"port":1},{"port":1}]`, false},
		{"spec.ports[*]", `{"port":0}`, false},
		{"spec.ports[*]", `{"port":1,"x":1}`, false},
		{"spec.limits.cpu", `"a"`, false},
		{"spec.config.x", `[1]`, true},
		{"spec.rows[*]", `{"x":1}`, true},
		{"metadata.labels.a", `"b"`, true},
		{"metadata.labels.a", `"b c"`, false},
		{"metadata.annotations", `{"a":1}`, false},
	} {
		if got := all.Allows(s.GroupVersionKind(), objpath.MustParse(c.path), []byte(c.value)); got != c.want {
			t.Errorf("%s = %s: got %v", c.path, c.value, got)
		}
	}
}

func TestACRDToInstallMayHaveNoUnknownField(t *testing.T) {
	good, err := os.ReadFile("../../../testdata/reshaping/new-crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ right, wrong, want string }{
		{"subresources:", "subresource:", `:13: the CRD has an unknown field "spec.versions[0].subresource"`},
		{"default: standard", "Default: standard", `:25: the CRD has an unknown field "spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.class.Default"`},
		{"scope:", "scopes:", `:8: the CRD has an unknown field "spec.scopes"`},
	} {
		path := filepath.Join(t.TempDir(), "crd.yaml")
		if err := os.WriteFile(path, []byte(strings.Replace(string(good), c.right, c.wrong, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		docs, _ := Documents([]string{path}, input.Read)
		if _, err := FromDocumentsStrict(docs); err == nil || !strings.Contains(err.Error(), path+c.want) {
			t.Errorf("%s: got %v", c.wrong, err)
		}
		if _, err := Load(path); err != nil {
			t.Errorf("%s: a command that only reads it got %v", c.wrong, err)
		}
	}
}
