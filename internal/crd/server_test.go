package crd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/crdshift/crdshift/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func TestVerdictsMatchTheAPIServer(t *testing.T) {
	c, s := widgets(t)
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

		if got := strings.Join(s.Prune(obj), " "); got != c.pruned {
			t.Errorf("%s: pruned %q, want %q", c.spec, got, c.pruned)
		}
		s.Default(obj)
		verdict := s.Validate(obj).ToAggregate()
		if c.invalid != "" {
			if !strings.Contains(fmt.Sprint(verdict), c.invalid) || !strings.Contains(fmt.Sprint(refusal), c.invalid) {
				t.Errorf("%s: want %q; Validate said %v, and the server %v", c.spec, c.invalid, verdict, refusal)
			}
		} else if verdict != nil || refusal != nil {
			t.Errorf("%s: Validate said %v, and the server %v", c.spec, verdict, refusal)
		} else if diff := cmp.Diff(stored.Object["spec"], obj["spec"]); diff != "" {
			t.Errorf("%s: -server +ours:\n%s", c.spec, diff)
		}
	}
}
