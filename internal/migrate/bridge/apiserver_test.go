// On kube-apiserver, every test of the migrator stands on these bridges, which saves starting one here.
//go:build !e2e

package bridge

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// site is a bridge that is installed in a group of its own.
type site struct {
	*testing.T
	group string
}

var sites atomic.Int32

func install(t *testing.T, spec crdSpec) site {
	t.Helper()
	spec.Group = fmt.Sprintf("site%d.example.com", sites.Add(1))
	testcluster.Shared(t).InstallCRD(t, &definition{ObjectMeta: metav1.ObjectMeta{Name: "widgets." + spec.Group}, Spec: spec})
	return site{t, spec.Group}
}

func (s site) at(version string) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(testcluster.Shared(s).Config).Resource(schema.GroupVersionResource{Group: s.group, Version: version, Resource: "widgets"})
}

func (s site) apply(version, manager, name, spec string) (*unstructured.Unstructured, error) {
	object := parse[*unstructured.Unstructured](s.T, fmt.Sprintf("{apiVersion: %s/%s, kind: Widget, metadata: {name: %s}, spec: {%s}}", s.group, version, name, spec))
	return s.at(version).Apply(s.Context(), name, object, metav1.ApplyOptions{FieldManager: manager})
}

// wantSpec applies a spec at v1, and compares what the object then has.
func (s site) wantSpec(manager, name, spec, want string) {
	s.Helper()
	got, err := s.apply("v1", manager, name, spec)
	if err != nil {
		s.Fatalf("applying {%s}: %v", spec, err)
	}
	wanted := parse[*unstructured.Unstructured](s.T, "{kind: Widget, spec: {"+want+"}}")
	if diff := cmp.Diff(wanted.Object["spec"], got.Object["spec"]); diff != "" {
		s.Errorf("applying {%s} (-want +got):\n%s", spec, diff)
	}
}

func TestBothShapesAreStoredWhole(t *testing.T) {
	t.Parallel()
	s := install(t, within(t,
		"required: [size], x-kubernetes-validations: [{rule: self.size > 0}], properties: {size: {type: integer}, timeout: {type: string}}",
		"required: [replicas], properties: {replicas: {type: integer}, timeout: {type: integer}}",
		"spec.size", "spec.replicas", "spec.timeout").Served("v1", nil, true))
	for i, spec := range []string{"size: 1, timeout: 1m", "replicas: 1, timeout: 60", "size: 0, fromAnEarlierRelease: {a: [b]}"} {
		s.wantSpec("git", fmt.Sprint("w", i), spec, spec)
	}
}

func TestOnlyTheFieldsThatStayAreDefaulted(t *testing.T) {
	t.Parallel()
	b := within(t,
		"properties: {tier: {type: string, default: a}, legacy: {type: boolean, default: true}, timeout: {type: string, default: 1m}}",
		"properties: {tier: {type: string, default: b}, zone: {type: string, default: east}, timeout: {type: integer}}", "spec.timeout")
	install(t, b.Served("v1", nil, true)).wantSpec("git", "a", "size: 1", "size: 1, tier: a")
	b.NoDefaults = true
	install(t, b.Served("v1", nil, true)).wantSpec("git", "a", "size: 1", "size: 1")
}

func portsBy(key string) string {
	return fmt.Sprintf(`properties: {ports: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [%s],
		items: {type: object, required: [%[1]s], properties: {%[1]s: {type: string}}}}}`, key)
}

func TestAKeyedListIsStillOwnedByElement(t *testing.T) {
	t.Parallel()
	s := install(t, within(t, portsBy("name"), portsBy("name"), "spec.ports[*].port").Served("v1", nil, true))
	s.wantSpec("git", "a", "ports: [{name: web, port: 80}]", "ports: [{name: web, port: 80}]")
	s.wantSpec("mesh", "a", "ports: [{name: proxy}]", "ports: [{name: web, port: 80}, {name: proxy}]")
}

func TestAListWhoseKeyIsRenamedTakesBothKeys(t *testing.T) {
	t.Parallel()
	s := install(t, within(t, portsBy("name"), portsBy("id"), "spec.ports[*].name", "spec.ports[*].id").Served("v1", nil, true))
	s.wantSpec("git", "old", "ports: [{name: web}]", "ports: [{name: web}]")
	s.wantSpec("git", "new", "ports: [{id: web}]", "ports: [{id: web}]")
}

func across(t *testing.T) Bridge {
	return Bridge{From: widgets(t, versionWith("v1", stored, sized)), To: widgets(t, versionWith("v2", stored, "properties: {replicas: {type: integer}}"))}
}

func TestAnObjectKeepsShowingItsVersionAfterOthersWrites(t *testing.T) {
	t.Parallel()
	b := across(t)
	b.Reveals = true
	s := install(t, b.Served("v2", nil, true))
	objects := map[string][]byte{}
	for _, version := range []string{"v1", "v2"} {
		objects[version] = fmt.Appendf(nil, `{"apiVersion":"%s/%s","kind":"Widget","metadata":{"name":"%[2]s","uid":"%[2]s"}}`, s.group, version)
	}
	if err := testcluster.Shared(t).Store(s.group, "widgets", objects); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]any{"v1": "v1", "v2": nil} {
		_, err := s.at("v2").Patch(t.Context(), name, types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
		got, getErr := s.at("v1").Get(t.Context(), name, metav1.GetOptions{})
		if err != nil || getErr != nil || got.Object[StoredAsField] != want {
			t.Errorf("the object in %s: %v, %v, %v", name, got, err, getErr)
		}
	}
}

func TestWhatBothCRDsSayOfOtherFieldsStaysInForce(t *testing.T) {
	t.Parallel()
	schema := func(count string) string {
		return fmt.Sprintf(`required: [volume, %[1]s], x-kubernetes-validations: [{rule: 'self.low <= self.high'}, {rule: self.%[1]s > 0}],
  properties: {%[1]s: {type: integer}, low: {type: integer, default: 0}, high: {type: integer, default: 5, maximum: 9},
    volume: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]},
    ports: {type: array, maxItems: 1, items: {type: object, properties: {name: {type: string, enum: [web]}, %[1]s: {type: integer}}}}}`, count)
	}
	s := install(t, within(t, schema("size"), schema("replicas"), "spec.size", "spec.replicas", "spec.ports[*].size", "spec.ports[*].replicas").Served("v1", nil, true))
	s.wantSpec("git", "a", "volume: a, size: 0, ports: [{replicas: 1}]", "volume: a, size: 0, ports: [{replicas: 1}], low: 0, high: 5")
	for _, spec := range []string{"volume: b", "size: 1", "volume: a, high: 10", "volume: a, low: 6", "volume: a, ports: [{name: x}]", "volume: a, ports: [{}, {}]"} {
		if _, err := s.apply("v1", "git", "a", spec); !apierrors.IsInvalid(err) {
			t.Errorf("applying {%s}: %v", spec, err)
		}
	}
}
