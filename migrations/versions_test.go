package migrations_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/migrations"
)

const stash = "crdshift.dev/stash"

func TestStorageMigrationThroughSomeoneElsesWebhook(t *testing.T) {
	w := newWorld(t)
	scenarios["webhook"](w)
	w.options.Converter = nil
	unchanged := w.snapshot()
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v2", newContent)
	equal(t, "storedVersions", []string{"v2"}, w.liveCRD().Status.StoredVersions)
	equal(t, "the owner's fields", "{spec:{note,ports:{k:{name:http}:{.,name,number}},replicas},status:{hint}}", w.owners("a")["owner GROUP/v2"])
	w.rollback(migrations.RolledBack)
	unchanged()
}

func TestStorageMigrationWithNoConversion(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", oldSchema, "v2", oldSchema))
	w.populate("v1", "a")
	unchanged := w.snapshot()
	report := w.to(w.crd("v2", oldSchema)).migrate(migrations.Migrated)
	equal(t, "the counts", migrations.Counts{Total: 1, Rewritten: 1}, report.CRDs[0].Objects)
	w.wantStored("a", "v2", oldContent)
	w.must(w.apply("v2", "a", "{size: 4}"))
	w.must(w.apply("v2", "a", oldSpec))
	w.rollback(migrations.RolledBack)
	unchanged()
}

func TestVersionsThatDifferAreNotJustRelabelled(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", oldSchema))
	w.populate("v1", "a")
	w.wantProblem(w.to(w.crd("v2", newSchema)).migrate(migrations.Refused).Problems, "UnaccountedField", "spec.size", "a")
}

func TestBothVersionsStayServedAndLossless(t *testing.T) {
	t.Parallel()
	for _, without := range []bool{false, true} {
		t.Run(map[bool]string{false: "through a new webhook", true: "without it"}[without], func(t *testing.T) {
			w := newWorld(t)
			w.install(w.crd("v1", oldSchema))
			w.populate("v1", "a")
			before := w.get("v1", "a")
			w.migration("v1", "v2", steps)
			_, withWebhook := w.serve()
			w.options.WithoutWebhook = without
			w.to(withWebhook(w.crd("v2", newSchema, "v1", oldSchema))).migrate(migrations.Migrated)
			w.wantStored("a", "v2", newContent)
			equal(t, "the spec at v1", before.Object["spec"], w.get("v1", "a").Object["spec"])
			equal(t, "the status at v1", before.Object["status"], w.get("v1", "a").Object["status"])
			w.migrate(migrations.UpToDate)
			w.must(w.apply("v1", "a", strings.Replace(oldSpec, "size: 3", "size: 4", 1)))

			// The next release drops v1, and with it the webhook and the stash.
			w.options.WithoutWebhook = false
			w.to(w.crd("v2", newSchema)).migrate(migrations.Migrated)
			equal(t, "the stash", "", w.get("v2", "a").GetAnnotations()[stash])
			equal(t, "whether the owner has the moved field", true, strings.Contains(w.owners("a")["owner GROUP/v2"], "replicas"))
			w.must(w.apply("v2", "a", "{replicas: 5}"))
		})
	}
}

func TestAnInjectedCABundleStays(t *testing.T) {
	t.Parallel()
	for _, without := range []bool{false, true} {
		t.Run(map[bool]string{false: "webhook", true: "inPlace"}[without], func(t *testing.T) {
			w := newWorld(t)
			w.migration("v1", "v2", steps)
			_, withWebhook := w.serve()
			w.install(withWebhook(w.crd("v1", oldSchema, "v2", newSchema)))
			w.populate("v1", "a")
			target := withWebhook(w.crd("v2", newSchema, "v1", oldSchema))
			injected := target.Spec.Conversion.Webhook.ClientConfig.CABundle
			target.Spec.Conversion.Webhook.ClientConfig.CABundle, w.options.WithoutWebhook = []byte("\n"), without
			w.to(target).migrate(migrations.Migrated)
			equal(t, "the caBundle", injected, w.liveCRD().Spec.Conversion.Webhook.ClientConfig.CABundle)
			w.migrate(migrations.UpToDate)
		})
	}
}

func TestADeadNewWebhookChangesNothing(t *testing.T) {
	w := newWorld(t)
	scenarios["acrossInPlace"](w)
	server, withWebhook := w.serve()
	w.to(withWebhook(w.crd("v2", newSchema, "v1", oldSchema)))
	server.Close()
	unchanged := w.snapshot()
	w.wantProblem(w.migrate(migrations.Refused).Problems, "ConversionFailing", "--without-webhook")
	unchanged()
}

func TestADeadOldWebhookIsTakenOff(t *testing.T) {
	w := newWorld(t)
	w.migration("v1", "v2", steps)
	server, withWebhook := w.serve()
	w.install(withWebhook(w.crd("v1", oldSchema, "v2", newSchema)))
	w.populate("v1", "old")
	w.replaceCRD("v1", withWebhook(w.crd("v2", newSchema, "v1", oldSchema)))
	w.must(w.apply("v2", "new", newSpec))
	server.Close()
	objects := w.stored("widgets", "generation")
	equal(t, "the method", migrations.MethodInPlace, w.to(w.crd("v2", newSchema)).migrate(migrations.Migrated).CRDs[0].Method)
	w.wantStored("old", "v2", newContent)
	w.wantStored("new", "v2", "spec: "+newSpec)
	w.rollback(migrations.RolledBack)
	equal(t, "the object at the storage version", objects["new"], w.stored("widgets", "generation")["new"])
	w.wantStored("old", "v2", newContent) // which can be read with no webhook
	_, withWebhook = w.serve()
	w.replaceCRD("v2", withWebhook(w.crd("v2", newSchema, "v1", oldSchema)))
	for _, part := range []string{"spec", "status"} {
		equal(t, "its "+part+" at v1, once a webhook is back", w.object("v1", "old", oldContent[1:len(oldContent)-1]).Object[part], w.get("v1", "old").Object[part])
	}
}

func TestDowngrade(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v2", newSchema))
	w.must(w.apply("v2", "a", newSpec))
	w.to(w.crd("v1", oldSchema)).migration("v1", "v2", steps)
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", "spec: {size: 3, note: keep, ports: [{name: http, port: 80}]}")
	w.must(w.apply("v1", "a", "{size: 4}"))
}

func TestRescueAcrossVersionsTellsStoredShapesApart(t *testing.T) {
	w := newWorld(t)
	// Both shapes have spec.size, so only the stored version says what it means.
	const schema = "spec: {type: object, properties: {size: {type: integer}}}"
	w.install(w.crd("v1", schema))
	w.must(w.apply("v1", "old", "{size: 2}"))
	w.replaceCRD("v1", w.crd("v2", schema, "v1", schema))
	w.must(w.apply("v2", "new", "{size: 5000}"))
	w.to(w.crd("v2", schema)).migration("v1", "v2", "- cast: {path: spec.size, from: seconds, to: milliseconds}")
	w.migrate(migrations.Migrated)
	w.wantStored("old", "v2", "spec: {size: 2000}")
	w.wantStored("new", "v2", "spec: {size: 5000}")
}

func TestStoredVersionsTrimmedTooEarly(t *testing.T) {
	t.Parallel()
	for _, removed := range []bool{false, true} {
		t.Run(map[bool]string{false: "the version is still listed", true: "the version is gone"}[removed], func(t *testing.T) {
			w := newWorld(t)
			scenarios["acrossInPlace"](w)
			w.replaceCRD("v1", w.crd("v2", newSchema, "v1", oldSchema))
			_, err := w.crds().Patch(t.Context(), w.name(), types.MergePatchType, []byte(`{"status":{"storedVersions":["v2"]}}`), metav1.PatchOptions{}, "status")
			w.must(err)
			if removed {
				w.replaceCRD("v2", w.options.CRDs[0])
				if _, err := w.widgets("v2").List(t.Context(), metav1.ListOptions{}); err == nil {
					t.Fatal("the cluster is not broken")
				}
			}
			w.migrate(migrations.Migrated)
			w.wantStored("a", "v2", newContent)
			w.must(w.apply("v2", "a", "{replicas: 4}"))
		})
	}
}

func TestOwnersAtAVersionThatIsGoneAreRelabelled(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v2", newSchema, "v1", newSchema))
	w.must(w.apply("v1", "a", newSpec))
	w.replaceCRD("v1", w.crd("v2", newSchema))
	if w.apply("v2", "a", newSpec) == nil && w.cluster.Full {
		t.Fatal("the cluster is not broken")
	}
	w.to(w.crd("v2", newSchema)).migrate(migrations.Migrated)
	w.must(w.apply("v2", "a", "{replicas: 4}"))
}

func TestAnOwnerAtAVersionThatWasOnlyAnotherNameKeepsItsFields(t *testing.T) {
	t.Parallel()
	for _, method := range []string{migrations.MethodInPlace, migrations.MethodHostedWebhook, migrations.MethodWebhook} {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			w.install(w.crd("v1", oldSchema, "v1beta1", oldSchema))
			w.populate("v1beta1", "a")
			w.to(w.crd("v2", newSchema)).migration("v1", "v2", steps)
			switch method {
			case migrations.MethodHostedWebhook:
				w.host()
			case migrations.MethodWebhook: // which has to know every version
				w.migration("v1beta1", "v1", "- remove: spec.unused")
				_, withWebhook := w.serve()
				w.to(withWebhook(w.crd("v2", newSchema, "v1", oldSchema))).options.Converter = nil
			}
			equal(t, "the method", method, w.migrate(migrations.Migrated).CRDs[0].Method)
			w.must(w.apply("v2", "a", "{replicas: 4}"))
			w.wantStored("a", "v2", "{spec: {replicas: 4}, status: {available: 2, hint: h, phase: Up}}")
		})
	}
}
