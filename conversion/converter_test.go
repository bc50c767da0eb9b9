package conversion_test

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/crdshift/crdshift/conversion"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWithCRDsAStashedValueThatIsInvalidStaysOut(t *testing.T) {
	release := os.DirFS("../testdata/across-versions")
	const tooLong = "more than ten letters"
	object := []byte(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w"},"spec":{"owner":"` + tooLong + `"}}`)
	for want, options := range map[bool][]conversion.Option{true: nil, false: {conversion.WithCRDs(must(conversion.LoadCRDs(release))...)}} {
		converter := must(conversion.Load(release, options...))
		back := must(converter.Convert(must(converter.Convert(object, "example.com/v2")), "example.com/v1"))
		if strings.Contains(string(back), `"owner":"`+tooLong) != want {
			t.Errorf("with %d options it came back as %s", len(options), back)
		}
	}
}

func TestMigrateReturnsWhatIsEmittedAndRefusesAnotherKind(t *testing.T) {
	converter := must(conversion.Load(fstest.MapFS{"m.yaml": {Data: []byte(`
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata: {name: m}
spec:
  group: example.com
  kind: Widget
  from: v1
  to: v1
  steps:
  - when: has(self.spec.note)
    emit: "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': self.spec.note}}"
  - remove: spec.note
`)}}))
	migrated, emitted, err := converter.Migrate([]byte(`{"apiVersion":"example.com/v1","kind":"Widget","spec":{"note":"n"}}`))
	if err != nil || !strings.HasSuffix(string(migrated), `"spec":{}}`) || len(emitted) != 1 || !strings.Contains(string(emitted[0]), `"name":"n"`) {
		t.Errorf("got %s, %s, %v", migrated, emitted, err)
	}
	if _, _, err := converter.Migrate([]byte(`{"apiVersion":"example.com/v1","kind":"Gadget"}`)); err == nil || !strings.Contains(err.Error(), "no Migration is loaded") {
		t.Errorf("another kind got %v", err)
	}
}

func TestLoadCRDsRefusesAMisspeltField(t *testing.T) {
	_, err := conversion.LoadCRDs(fstest.MapFS{"crd.yaml": {Data: []byte(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, subresource: {status: {}}}
`)}})
	if err == nil || !strings.Contains(err.Error(), "crd.yaml:9") || !strings.Contains(err.Error(), "subresource") {
		t.Errorf("the error is %v", err)
	}
}
