package schemacheck

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func TestVerdictsMatchTheAPIServer(t *testing.T) {
	crds, err := crd.Load("../../../testdata/every-keyword")
	if err != nil {
		t.Fatal(err)
	}
	c := crds[0]
	s := storedSchema(t, c)
	cluster := testcluster.Shared(t)
	cluster.InstallCRD(t, c)
	client := dynamic.NewForConfigOrDie(cluster.Config).Resource(s.GroupVersionKind().GroupVersion().WithResource("widgets")).Namespace("default")

	for _, c := range []struct{ labels, spec, pruned, invalid string }{
		{spec: `{mode: null, note: null, replicas: null}`},
		{spec: `{x: 1, config: {x: 1, known: {b: 1}}, rows: [{x: 1}]}`, pruned: "spec.config.known.b spec.x"},
		{spec: `{template: {apiVersion: v1, kind: A, metadata: {name: a, x: 1}}}`, pruned: "spec.template.metadata.x"},
		{spec: `{template: {kind: A}}`, invalid: "spec.template.apiVersion: Required"},
		{spec: `{mode: other}`, invalid: "spec.mode: Unsupported value"},
		{spec: `{max: 0}`, invalid: "too many"},
		{spec: `{replicas: -1}`, invalid: "spec.replicas: Invalid"},
		{spec: `{ports: [{port: 1}, {port: 1}]}`, invalid: "spec.ports[1]: Duplicate"},
		{spec: `{since: soon}`, invalid: "spec.since: Invalid"},
		{labels: `a: "b c"`, spec: `{}`, invalid: "metadata.labels: Invalid"},
	} {
		var obj map[string]any
		text := fmt.Sprintf("apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a, labels: {%s}}\nspec: %s", c.labels, c.spec)
		if err := yaml.Unmarshal([]byte(text), &obj); err != nil {
			t.Fatal(err)
		}
		stored, refusal := client.Create(t.Context(), &unstructured.Unstructured{Object: obj}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: "Ignore"})

		judged := Judge(s, obj, Create)
		if got := strings.Join(judged.Unknown, " "); got != c.pruned {
			t.Errorf("%s: pruned %q, want %q", c.spec, got, c.pruned)
		}
		verdict := judged.Errors.ToAggregate()
		if c.invalid != "" {
			if !strings.Contains(fmt.Sprint(verdict), c.invalid) || !strings.Contains(fmt.Sprint(refusal), c.invalid) {
				t.Errorf("%s: want %q; Judge said %v, and the server %v", c.spec, c.invalid, verdict, refusal)
			}
		} else if verdict != nil || refusal != nil {
			t.Errorf("%s: Judge said %v, and the server %v", c.spec, verdict, refusal)
		} else if diff := cmp.Diff(stored.Object["spec"], obj["spec"]); diff != "" {
			t.Errorf("%s: -server +ours:\n%s", c.spec, diff)
		}
	}
}

func storedSchema(t *testing.T, c *apiextensionsv1.CustomResourceDefinition) *crd.Schema {
	t.Helper()
	s, err := crd.NewSchema(c, crd.StorageVersion(c))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAStoredObjectIsJudgedAsTheServerJudgesANewLabelOnIt(t *testing.T) {
	cluster, c := testcluster.Shared(t), new(apiextensionsv1.CustomResourceDefinition)
	if err := yaml.Unmarshal([]byte(`{metadata: {name: tiers.example.com}, spec: {group: example.com, scope: Cluster, names: {kind: Tier, plural: tiers},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object,
    properties: {tier: {type: string}}, x-kubernetes-validations: [{rule: self.tier == oldSelf.tier}]}}}}}]}}`), c); err != nil {
		t.Fatal(err)
	}
	cluster.InstallCRD(t, c)
	s := storedSchema(t, c)
	client := dynamic.NewForConfigOrDie(cluster.Config).Resource(s.GroupVersionKind().GroupVersion().WithResource("tiers"))
	for name, spec := range map[string]map[string]any{"fine": {"tier": "gold"}, "frozen": {}} {
		object := map[string]any{"apiVersion": "example.com/v1", "kind": "Tier", "metadata": map[string]any{"name": name}, "spec": spec}
		if _, err := client.Create(t.Context(), &unstructured.Unstructured{Object: object}, metav1.CreateOptions{}); err != nil || !Judge(s, object, Create).Takes() {
			t.Fatalf("%s cannot be created: %v", name, err)
		}
		_, refusal := client.Patch(t.Context(), name, types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
		if verdict, want := Judge(s, object, Update), name == "fine"; verdict.Takes() != want || (refusal == nil) != want {
			t.Errorf("%s: Judge said %v, and the server %v", name, verdict.Errors, refusal)
		}
	}
}
