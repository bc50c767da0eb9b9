package crd

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// Git repositories hold such CRDs, so every later release has to contract this one.
const expandedFormat1 = `
metadata:
  annotations:
    crdshift.dev/expanded: '{"format":1,"first":"a","last":"a","nodes":{"v1":{"spec.size":null,"spec.ttl":{"type":"integer"}}}}'
spec:
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              size: {type: integer, description: "Deprecated, and converted by crdshift: use spec.replicas."}
              ttl: {x-kubernetes-int-or-string: true, description: "Deprecated, and converted by crdshift: its old form."}
`

func TestExpansionFormat1Opens(t *testing.T) {
	var c, later apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal([]byte(expandedFormat1), &c); err != nil || !IsExpanded(&c) {
		t.Fatalf("it is not taken for expanded: %v", err)
	}
	fields := RootOf(Contracted(&c), "v1").Properties["spec"].Properties
	if len(fields) != 1 || fields["ttl"].Type != "integer" || !IsExpanded(&c) {
		t.Errorf("contracted, it has %+v", fields)
	}
	if err := yaml.Unmarshal([]byte(strings.Replace(expandedFormat1, `"format":1`, `"format":2`, 1)), &later); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadExpansion(&later); err == nil || !strings.Contains(err.Error(), "use a newer crdshift") {
		t.Errorf("format 2: %v", err)
	}
}
