package webhook_test

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/conversion/webhook"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

const stash = "crdshift.dev/stash"

// api is the Widget CRD, in a group of its own, behind a real API server. Its
// methods work on the object with the given name.
type api struct {
	*testing.T
	group, name string
}

var groups atomic.Int32

func serveWidgets(t *testing.T, stored, reviewVersion string) api {
	group := fmt.Sprintf("g%d.example.com", groups.Add(1))
	files := fstest.MapFS{}
	for _, name := range []string{"crd.yaml", "migration.yaml"} {
		files[name] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(string(must(os.ReadFile("../../testdata/across-versions/"+name))), "example.com", group))}
	}
	crds := must(conversion.LoadCRDs(files))
	server := httptest.NewTLSServer(newHandler(must(conversion.Load(files)), webhook.Options{CRDs: crds}))
	t.Cleanup(server.Close)

	crd := crds[0].DeepCopy()
	crd.Status = apiextensionsv1.CustomResourceDefinitionStatus{}
	for i := range crd.Spec.Versions {
		crd.Spec.Versions[i].Storage = crd.Spec.Versions[i].Name == stored
	}
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{reviewVersion},
		ClientConfig: &apiextensionsv1.WebhookClientConfig{
			URL:      new(server.URL + webhook.Path),
			CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		},
	}}
	testcluster.Shared(t).InstallCRD(t, crd)
	return api{T: t, group: group}
}

func (a api) at(version string) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(testcluster.Shared(a).Config).Resource(schema.GroupVersionResource{Group: a.group, Version: version, Resource: "widgets"}).Namespace("default")
}

func value(text string) (v map[string]any) {
	if err := utilyaml.Unmarshal([]byte(text), &v); err != nil {
		panic(err)
	}
	return v
}

func (a api) object(version, spec string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: value(fmt.Sprintf("{apiVersion: %s/%s, kind: Widget, metadata: {name: %s}, spec: %s}", a.group, version, a.name, spec))}
}

func (a api) ok(o *unstructured.Unstructured, err error) *unstructured.Unstructured {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
	return o
}

func (a api) create(version, spec string) {
	a.Helper()
	a.ok(a.at(version).Create(a.Context(), a.object(version, spec), metav1.CreateOptions{FieldValidation: "Strict"}))
}

func (a api) get(version string) *unstructured.Unstructured {
	a.Helper()
	return a.ok(a.at(version).Get(a.Context(), a.name, metav1.GetOptions{}))
}

func (a api) patch(version, patch string, subresource ...string) {
	a.Helper()
	a.ok(a.at(version).Patch(a.Context(), a.name, types.MergePatchType, must(utilyaml.ToJSON([]byte("---\n"+patch))), metav1.PatchOptions{}, subresource...))
}

func (a api) tryApply(manager, version, spec string) (*unstructured.Unstructured, error) {
	return a.at(version).Apply(a.Context(), a.name, a.object(version, spec), metav1.ApplyOptions{FieldManager: manager})
}

func (a api) apply(manager, version, spec string) *unstructured.Unstructured {
	a.Helper()
	return a.ok(a.tryApply(manager, version, spec))
}

func (a api) want(version, spec string) {
	a.Helper()
	if diff := cmp.Diff(value(spec), a.get(version).Object["spec"]); diff != "" {
		a.Errorf("spec at %s (-want +got):\n%s", version, diff)
	}
}

var scenarios = map[string]func(api){
	"plain": func(a api) {
		a.create("v1", "{size: 9007199254740993, timeout: 1m30s}")
		a.want("v2", "{scale: {replicas: 9007199254740993}, timeout: 90}")
		a.patch("v2", "{spec: {scale: {replicas: 2}, timeout: 300}}")
		a.want("v1", "{size: 2, timeout: 5m0s}")
		if got := a.get("v2").GetAnnotations(); got != nil {
			a.Errorf("nothing is lost, yet it has annotations %v", got)
		}
	},
	"old-fields-outlive-an-edit": func(a api) {
		a.create("v1", "{size: 1, timeout: 90500ms, legacy: kept}")
		a.want("v2", "{scale: {replicas: 1}, timeout: 90}")
		a.patch("v2", "{spec: {colour: red}}")
		a.want("v1", "{size: 1, timeout: 90500ms, legacy: kept, colour: red}")
		if got := a.get("v1").GetAnnotations(); got != nil {
			a.Errorf("back at v1 it has annotations %v", got)
		}
	},
	"new-fields-outlive-an-edit": func(a api) {
		a.create("v2", "{zone: north}")
		a.patch("v1", "{spec: {size: 4, legacy: too}}")
		a.want("v2", "{zone: north, scale: {replicas: 4}}")
		a.want("v1", "{size: 4, legacy: too}")
	},
	"an-edit-beats-the-stash": func(a api) {
		a.create("v1", "{timeout: 90500ms, legacy: kept}")
		a.patch("v2", "{spec: {timeout: 10}}")
		a.want("v1", "{timeout: 10s, legacy: kept}")
	},
	"list-elements-go-by-key": func(a api) {
		a.create("v1", "{ports: [{port: 80, note: web}, {port: 22, note: ssh}, {port: 53, note: dns}]}")
		a.patch("v2", "{spec: {ports: [{port: 443}, {port: 53}, {port: 80}]}}")
		a.want("v1", "{ports: [{port: 443}, {port: 53, note: dns}, {port: 80, note: web}]}")
	},
	"status": func(a api) {
		a.create("v1", "{size: 1}")
		a.patch("v1", "{status: {phase: Up, message: fine}}", "status")
		a.patch("v2", "{spec: {colour: red}}")
		a.patch("v2", "{status: {phase: Down}}", "status")
		if diff := cmp.Diff(value("{phase: Down, message: fine}"), a.get("v1").Object["status"]); diff != "" {
			a.Error(diff)
		}
	},
	"an-edited-stash-cannot-break-the-schema": func(a api) {
		a.create("v1", "{owner: me, legacy: kept}")
		o := a.get("v2")
		o.SetAnnotations(map[string]string{stash: strings.Replace(o.GetAnnotations()[stash], `"me"`, `"longer than ten"`, 1)})
		a.ok(a.at("v2").Update(a.Context(), o, metav1.UpdateOptions{}))
		a.want("v1", "{legacy: kept}")
	},
	"a-damaged-stash-is-ignored": func(a api) {
		a.create("v1", "{size: 1, legacy: lost}")
		a.patch("v2", "{metadata: {annotations: {"+stash+": '{'}}}")
		a.want("v1", "{size: 1}")
	},
	"two-appliers": func(a api) {
		a.apply("old", "v1", "{size: 1, legacy: kept, timeout: 90500ms}")
		settled := a.apply("new", "v2", "{zone: north, colour: red}").GetResourceVersion()
		if again := a.apply("old", "v1", "{size: 1, legacy: kept, timeout: 90500ms}").GetResourceVersion(); again != settled {
			a.Error("applying the same again changed the object")
		}
		a.apply("old", "v1", "{size: 2, legacy: changed, timeout: 90500ms}")
		a.apply("new", "v2", "{zone: south, colour: red}")
		a.want("v1", "{size: 2, legacy: changed, timeout: 90500ms, colour: red}")
		a.want("v2", "{scale: {replicas: 2}, timeout: 90, zone: south, colour: red}")
		if _, err := a.tryApply("new", "v2", "{zone: south, scale: {replicas: 7}}"); !apierrors.IsConflict(err) {
			a.Errorf("taking the other manager's moved field: %v", err)
		}
	},
	"an-applier-drops-its-last-stashed-field": func(a api) {
		a.apply("old", "v1", "{size: 1, legacy: going}")
		a.apply("new", "v2", "{zone: north}")
		a.apply("old", "v1", "{size: 1}")
		a.want("v1", "{size: 1}")
		a.want("v2", "{scale: {replicas: 1}, zone: north}")
	},
	"a-lone-applier-drops-one-of-two-stashed-fields": func(a api) {
		a.apply("old", "v1", "{size: 1, legacy: going, owner: me}")
		a.apply("old", "v1", "{size: 1, owner: me}")
		a.want("v1", "{size: 1, owner: me}")
	},
	// The limit in docs/reference/webhook.md. The API server prunes at each manager's
	// version by comparing sets of fields, and at v2 only the stash's value differs.
	"one-of-two-stashed-fields-stays-beside-another-version": func(a api) {
		a.apply("old", "v1", "{size: 1, legacy: going, owner: me}")
		a.apply("new", "v2", "{zone: north}")
		a.apply("old", "v1", "{size: 1, owner: me}")
		a.want("v1", "{size: 1, legacy: going, owner: me}")
		a.patch("v1", "{spec: {legacy: null}}")
		a.want("v1", "{size: 1, owner: me}")
		a.want("v2", "{scale: {replicas: 1}, zone: north}")
	},
}

func TestBehindAnAPIServer(t *testing.T) {
	for stored, reviewVersion := range map[string]string{"v1": "v1", "v2": "v1beta1"} {
		t.Run(stored+" stored", func(t *testing.T) {
			t.Parallel()
			served := serveWidgets(t, stored, reviewVersion)
			for name, scenario := range scenarios {
				t.Run(name, func(t *testing.T) { scenario(api{t, served.group, name}) })
			}
			for _, version := range []string{"v1", "v2"} {
				if list, err := served.at(version).List(t.Context(), metav1.ListOptions{}); err != nil || len(list.Items) != len(scenarios) {
					t.Errorf("listing %s: %v", version, err)
				}
			}
		})
	}
}

func TestWhatCannotBeStashedIsRefused(t *testing.T) {
	a := serveWidgets(t, "v2", "v1")
	a.name = "large"
	_, err := a.at("v1").Create(t.Context(), a.object("v1", "{legacy: "+strings.Repeat("x", 270000)+"}"), metav1.CreateOptions{})
	if err == nil || !strings.Contains(err.Error(), "256 KiB") {
		t.Errorf("got %.300v", err)
	}
}
