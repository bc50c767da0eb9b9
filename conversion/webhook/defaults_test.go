package webhook_test

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/conversion/webhook"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

const withDefaults = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: false
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      rules: {type: array, items: {type: object, properties: {port: {type: integer}, note: {type: string}}}},
      backends: {type: array, items: {type: object, properties: {port: {type: integer}}}},
      args: {type: array, items: {type: object, properties: {name: {type: string}, value: {type: string}}}}}}}}}
  - name: v2
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      rules: {type: array, items: {type: object, properties: {port: {type: integer}, proto: {type: string, default: TCP}}}},
      backends: {type: object, properties: {port: {type: integer}, weight: {type: integer, default: 1}}},
      args: {type: object, additionalProperties: {type: string}}}}}}}
---
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata: {name: v2}
spec:
  group: %[1]s
  kind: Widget
  from: v1
  to: v2
  steps:
  - remove: spec.rules[*].note
  - unwrap: spec.backends
  - listToMap: {path: spec.args, key: name, value: value}
`

func TestTheStashOutlivesTheDefaultsOfTheStoredVersion(t *testing.T) {
	for _, knowsCRD := range []bool{true, false} {
		a := api{T: t, group: fmt.Sprintf("g%d.example.com", groups.Add(1))}
		files := fstest.MapFS{"all.yaml": {Data: fmt.Appendf(nil, withDefaults, a.group)}}
		crds, options := must(conversion.LoadCRDs(files)), webhook.Options{}
		if knowsCRD {
			options.CRDs = crds
		}
		server := httptest.NewTLSServer(newHandler(must(conversion.Load(files)), options))
		t.Cleanup(server.Close)
		crd := crds[0].DeepCopy()
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		}}
		testcluster.Shared(t).InstallCRD(t, crd)

		sent := value(fmt.Sprintf(`{apiVersion: %s/v1, kind: Widget, metadata: {name: w}, spec: {rules: [{port: 80, note: kept}], backends: [{port: 1}, {port: 2}],
  args: [{name: a, value: first}, {name: b, value: only}, {name: a, value: second}]}}`, a.group))
		must(a.at("v1").Create(t.Context(), &unstructured.Unstructured{Object: sent}, metav1.CreateOptions{}))
		// A write at the stored version stores its defaults.
		stored := must(a.at("v2").Get(t.Context(), "w", metav1.GetOptions{}))
		stored.SetLabels(map[string]string{"written": "at-v2"})
		must(a.at("v2").Update(t.Context(), stored, metav1.UpdateOptions{}))
		if diff := cmp.Diff(sent["spec"], must(a.at("v1").Get(t.Context(), "w", metav1.GetOptions{})).Object["spec"]); diff != "" {
			t.Errorf("with the CRD %v (-sent +got):\n%s", knowsCRD, diff)
		}
	}
}
