package migrations_test

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// These tests use no code of the migrator. They hold the API server to the behaviour
// that the migrator is built on, so that a release which changes it is noticed.

const (
	twoFields = "spec: {type: object, properties: {a: {type: integer}, b: {type: integer}}}\nstatus: {type: object, properties: {c: {type: integer}}}"
	oneField  = "spec: {type: object, properties: {b: {type: integer}}}\nstatus: {type: object, properties: {c: {type: integer}}}"
	anyField  = "spec: {x-kubernetes-preserve-unknown-fields: true}"
)

func (w *world) wantSpec(version, want string) {
	w.Helper()
	equal(w, "the spec", w.object(version, "w", "spec: "+want).Object["spec"], w.get(version, "w").Object["spec"])
}

func (w *world) wantError(err error, text string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestServerHidesAFieldUntilAnyWriteDestroysIt(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", twoFields))
	w.must(w.apply("v1", "w", "{a: 1, b: 2}"))
	w.replaceCRD("v1", w.crd("v1", oneField))
	w.wantSpec("v1", "{b: 2}")
	w.replaceCRD("v1", w.crd("v1", anyField))
	w.wantSpec("v1", "{a: 1, b: 2}")

	w.replaceCRD("v1", w.crd("v1", oneField))
	before := w.get("v1", "w")
	after, err := w.widgets("v1").Update(t.Context(), before, metav1.UpdateOptions{})
	w.must(err)
	w.wantStored("w", "v1", "spec: {b: 2}")
	equal(t, "whether the resourceVersion moved", true, before.GetResourceVersion() != after.GetResourceVersion())
	equal(t, "the generation", before.GetGeneration(), after.GetGeneration())
	equal(t, "the owner's fields, which still tell of it", "{spec:{a,b}}", w.owners("w")["owner GROUP/v1"])

	after.Object["spec"] = map[string]any{"a": 1}
	_, err = w.widgets("v1").Update(t.Context(), after, metav1.UpdateOptions{FieldValidation: "Strict"})
	w.wantError(err, `unknown field "spec.a"`)
}

func TestServerDefaultsByTheStoredVersionAndPrunesByTheRequestedOne(t *testing.T) {
	w := newWorld(t)
	withDefault := func(value string) string {
		return strings.Replace(twoFields, "b: {type: integer}", "b: {type: integer, default: "+value+"}", 1)
	}
	w.install(w.crd("v1", twoFields))
	w.must(w.apply("v1", "w", "{a: 1}"))
	w.replaceCRD("v1", w.crd("v2", withDefault("2"), "v1", withDefault("1"), "v3", oneField))
	w.wantSpec("v3", "{b: 1}")
	w.must(w.patch("other", "v1", "w", "spec: {b: null}"))
	w.wantSpec("v1", "{a: 1, b: 1}")
}

func TestServerTakesSpecAndStatusInSeparateWrites(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", twoFields))
	w.must(w.apply("v1", "w", "{a: 1}"))
	w.must(w.patch("other", "v1", "w", "{spec: {a: 2}, status: {c: 2}}"))
	w.wantStored("w", "v1", "spec: {a: 2}")
	w.must(w.patch("other", "v1", "w", "status: {c: 3}\nspec: {a: 3}"))
	w.wantStored("w", "v1", "{spec: {a: 2}, status: {c: 3}}")
}

func TestServerRefusesWritesThatOnlyABridgeAllows(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", "spec: {type: object, properties: {a: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}}}"))
	w.must(w.apply("v1", "w", "{a: text}"))
	w.wantError(w.patch("other", "v1", "w", "spec: {a: other}"), "self == oldSelf")
	w.replaceCRD("v1", w.crd("v1", "spec: {type: object, required: [b], properties: {a: {type: string}, b: {type: string}}}"))
	w.wantError(w.patch("other", "v1", "w", "spec: {a: other}"), "spec.b: Required value")
	equal(t, "whether an invalid object takes a label", w.cluster.Minor >= 30, w.patch("other", "v1", "w", "metadata: {labels: {k: v}}") == nil)
	w.replaceCRD("v1", w.crd("v1", anyField))
	w.must(w.patch("other", "v1", "w", "spec: {a: {now: an object}}"))
	w.wantError(w.applyCRD(w.crd("v1", `spec: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k],
  items: {type: object, properties: {k: {type: string}}}}`)), "must have a default or be a required property")
}

func TestServerGivesAMovedFieldToTheWriterUntilASecondWrite(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", twoFields))
	w.must(w.apply("v1", "w", "{a: 1}"))
	object := w.get("v1", "w")
	entries := []any{map[string]any{
		"manager": "owner", "operation": "Apply", "apiVersion": w.group + "/v1", "fieldsType": "FieldsV1",
		"fieldsV1": map[string]any{"f:spec": map[string]any{"f:b": map[string]any{}}},
	}}
	for _, conflicts := range []bool{true, false} {
		object.Object["spec"] = map[string]any{"b": int64(1)}
		w.must(unstructured.SetNestedSlice(object.Object, entries, "metadata", "managedFields"))
		var err error
		object, err = w.widgets("v1").Update(t.Context(), object, metav1.UpdateOptions{FieldManager: "mover"})
		w.must(err)
		equal(t, "whether the owner meets a conflict", conflicts, apierrors.IsConflict(w.apply("v1", "w", "{b: 2}")))
	}
}

func TestServerLetsAnOldWatchOutliveACRDChange(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", twoFields))
	closed := w.watchUntilClosed("v1")
	w.must(w.apply("v1", "w", "{a: 1, b: 2}"))
	w.must(w.applyCRD(w.crd("v1", oneField)))
	equal[any](t, "what the watch saw", map[string]any{"a": int64(1), "b": int64(2)}, (<-closed)[0].Object["spec"])
	w.wantSpec("v1", "{b: 2}") // once it has closed, the change is in force
}
