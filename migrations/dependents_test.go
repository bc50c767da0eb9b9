package migrations_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/migrations"
)

// The dependents here are Parts, a kind of the world's own, so that any API server will do.

func (w *world) installParts() {
	w.Helper()
	w.cluster.InstallCRD(w, w.asKind("Part", w.crd("v1", twoFields)))
	w.options.OwnedResources = append(w.options.OwnedResources, schema.GroupResource{Group: w.group, Resource: "parts"})
}

func (w *world) referenceTo(version, owner string) metav1.OwnerReference {
	w.Helper()
	return metav1.OwnerReference{APIVersion: w.group + "/" + version, Kind: "Widget", Name: owner, UID: w.get(version, owner).GetUID()}
}

// addPart makes a Part that a Widget owns.
func (w *world) addPart(name, version, owner string) {
	w.Helper()
	w.check(w.applyPart(name, w.referenceTo(version, owner)))
}

func (w *world) applyPart(name string, owner metav1.OwnerReference) error {
	part := w.object("v1", name, "spec: {a: 1}")
	part.SetKind("Part")
	part.SetOwnerReferences([]metav1.OwnerReference{owner})
	_, err := w.resource("v1", "parts").Namespace(namespace).Apply(w.Context(), name, part, metav1.ApplyOptions{FieldManager: "operator"})
	return err
}

// referencedVersions returns, by dependent, the version that its first owner reference names in etcd.
func (w *world) referencedVersions(plural string) map[string]string {
	versions := map[string]string{}
	for name, object := range w.stored(plural) {
		for _, reference := range (&unstructured.Unstructured{Object: object}).GetOwnerReferences() {
			versions[name] = strings.TrimPrefix(reference.APIVersion, "GROUP/")
		}
	}
	return versions
}

// servedBy returns the versions that a request leaves Widgets served at, or nil if it is no write of their CRD.
func (w *world) servedBy(c call) (versions []string) {
	if c.Method != http.MethodPut || !c.writes(w.name()) {
		return nil
	}
	var next definition
	if json.Unmarshal(c.body, &next) != nil {
		return nil // its sender was killed
	}
	for _, v := range next.Spec.Versions {
		if v.Served {
			versions = append(versions, v.Name)
		}
	}
	return versions
}

// wantOwnersFound fails the test if a run from now on stops serving a version that a dependent names.
func (w *world) wantOwnersFound(plural string) {
	w.intercept(func(c call) {
		if served := w.servedBy(c); served != nil {
			for name, version := range w.referencedVersions(plural) {
				if !slices.Contains(served, version) {
					w.Errorf("%s names %s, and the run serves only %v", name, version, served)
				}
			}
		}
		c.forward()
	})
}

func TestOwnerReferencesAreMendedBeforeTheirVersionGoes(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"acrossInPlace", "webhook", "hostedWebhook"} {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			scenarios[method](w)
			w.installParts()
			w.addPart("p", "v1", "a")
			before := w.stored("parts")
			w.wantOwnersFound("parts")
			w.migrate(migrations.Migrated)
			equal(t, "the reference", map[string]string{"p": "v2"}, w.referencedVersions("parts"))
			part, err := w.resource("v1", "parts").Namespace(namespace).Get(t.Context(), "p", metav1.GetOptions{})
			w.must(err)
			equal(t, "the number of managers", 1, len(part.GetManagedFields()))
			w.rollback(migrations.RolledBack)
			equal(t, "the parts", before, w.stored("parts"))
		})
	}
}

func TestObjectsThatOwnEachOtherKeepTheirOwners(t *testing.T) {
	w := newWorld(t)
	scenarios["hostedWebhook"](w)
	w.must(w.patch("operator", "v1", "b", fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: GROUP/v1, kind: Widget, name: a, uid: %s}]}", w.get("v1", "a").GetUID())))
	unchanged := w.snapshot()
	w.wantOwnersFound("widgets")
	w.migrate(migrations.Migrated)
	equal(t, "the reference", map[string]string{"b": "v2"}, w.referencedVersions("widgets"))
	w.wantStored("b", "v2", newContent)
	w.rollback(migrations.RolledBack)
	unchanged()
}

func TestAReferenceWrittenAtTheLastMomentIsMendedToo(t *testing.T) {
	w := newWorld(t)
	scenarios["hostedWebhook"](w)
	w.installParts()
	w.before(atTarget(w), func() { w.addPart("late", "v1", "a") })
	w.migrate(migrations.Migrated)
	equal(t, "the reference", map[string]string{"late": "v2"}, w.referencedVersions("parts"))
}

func TestAfterAKillInPlaceADependentStillFindsItsOwner(t *testing.T) {
	w := newWorld(t)
	scenarios["acrossInPlace"](w)
	w.installParts()
	w.addPart("p", "v1", "a")
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	w.get("v1", "a")
	w.wantOwnersFound("parts")
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v2", newContent)
	equal(t, "the reference", map[string]string{"p": "v2"}, w.referencedVersions("parts"))
}

func TestReferencesThatWereStaleAlreadyAreMendedOnRequest(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v2", twoFields))
	w.must(w.apply("v2", "a", "{a: 1}"))
	w.installParts()
	stale := w.referenceTo("v2", "a")
	stale.APIVersion = w.group + "/v1"
	w.must(w.applyPart("p", stale))
	w.to(w.crd("v2", twoFields)).migrate(migrations.UpToDate)
	w.options.FixOwnerReferences = true
	w.migrate(migrations.Migrated)
	equal(t, "the reference", map[string]string{"p": "v2"}, w.referencedVersions("parts"))
}
