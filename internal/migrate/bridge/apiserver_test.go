// On kube-apiserver, every test of the migrator stands on these bridges, which saves starting one here.
//go:build !e2e

package bridge

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/internal/testcluster"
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

func TestThePrivateVersionShowsInWhichVersionAnObjectIsStored(t *testing.T) {
	t.Parallel()
	s := install(t, across(t).Private("v2"))
	objects := map[string][]byte{}
	for _, version := range []string{"v1", "v2"} {
		objects[version] = fmt.Appendf(nil, `{"apiVersion":"%s/%s","kind":"Widget","metadata":{"name":"%[2]s"}}`, s.group, version)
	}
	if err := testcluster.Shared(t).Store(s.group, "widgets", objects); err != nil {
		t.Fatal(err)
	}
	for version := range objects {
		got, err := s.at(marks.PrivateVersion).Get(t.Context(), version, metav1.GetOptions{})
		if err != nil || got.Object[StoredAsField] != version {
			t.Errorf("the object in %s: %v, %v", version, got, err)
		}
		if _, err := s.at(version).List(t.Context(), metav1.ListOptions{}); !apierrors.IsNotFound(err) {
			t.Errorf("listing %s, which is not to be served: %v", version, err)
		}
	}
}

// To the garbage collector, a 404 means that an owner has gone.
func TestAReadOnlyBridgeShowsEveryOwnerAndRefusesWrites(t *testing.T) {
	t.Parallel()
	s := install(t, across(t).ReadOnly("v2", nil))
	if _, err := s.apply(marks.PrivateVersion, "crdshift", "a", "replicas: 1"); err != nil {
		t.Fatalf("the migrator's write: %v", err)
	}
	for _, version := range []string{"v1", "v2"} {
		if _, err := s.at(version).Get(t.Context(), "a", metav1.GetOptions{}); err != nil {
			t.Errorf("reading at %s: %v", version, err)
		}
		if _, err := s.apply(version, "git", "a", "size: 2"); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "read-only while crdshift migrates") {
			t.Errorf("writing at %s: %v", version, err)
		}
	}
}
