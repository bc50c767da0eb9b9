package migrations_test

import (
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdshift/crdshift/migrations"
)

// What clients have to do without while a kind changes its version.

// wantSpecThroughout reads an object ahead of every write that the runs from now on make, and
// right after it. One of some versions has to be served, and to show its own shape. It returns
// a function that counts the reads.
func (w *world) wantSpecThroughout(name string, specs map[string]string) (reads func() int32) {
	var count atomic.Int32
	read := func(after call) {
		var failures []error
		for _, version := range slices.Sorted(maps.Keys(specs)) {
			object, err := w.widgets(version).Get(w.Context(), name, metav1.GetOptions{})
			if err == nil {
				count.Add(1)
				// It goes with the rewrite, since no stash is kept for a version that leaves.
				unstructured.RemoveNestedField(object.Object, "spec", "legacy")
				equal(w, "the spec at "+version+", at "+after.Method+" "+after.URL.Path, w.object(version, name, "spec: "+specs[version]).Object["spec"], object.Object["spec"])
				return
			}
			failures = append(failures, err)
		}
		w.Errorf("at %s %s: %v", after.Method, after.URL.Path, errors.Join(failures...))
	}
	w.intercept(func(c call) {
		if !isWork(c) {
			c.forward()
			return
		}
		read(c)
		reply := c.land()
		read(c)
		c.send(reply)
	})
	return count.Load
}

func TestAHostedWebhookThatNeverAnswersIsNamed(t *testing.T) {
	w := newWorld(t)
	scenarios["hostedWebhook"](w)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	defer silent.Close()
	w.options.WebhookURL = "https://" + silent.Addr().String()
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeConversionFailing, "no answer from the conversion webhook")
	w.wantStored("a", "v1", oldContent)
}

func TestAHostedRunFailsNoRead(t *testing.T) {
	w := newWorld(t)
	scenarios["hostedWebhook"](w)
	w.installParts()
	w.addPart("p", "v1", "a")
	unchanged := w.snapshot()
	plan := w.plan(migrations.Ready)
	equal(t, "the method", migrations.MethodHostedWebhook, plan.CRDs[0].Method)
	reads := w.wantSpecThroughout("a", map[string]string{"v1": oldSpec, "v2": newSpec})
	report := w.migrate(migrations.Migrated)
	equal(t, "whether there is an outage", false, hasCode(slices.Concat(plan.Warnings, report.Warnings), migrations.CodeOutage))
	equal(t, "whether anything was read", true, reads() > 0)
	equal(t, "the conversion", apiextensionsv1.NoneConverter, w.liveCRD().Spec.Conversion.Strategy)
	w.wantStored("a", "v2", newContent)
	w.direct()
	w.rollback(migrations.RolledBack)
	unchanged()

	w.migrate(migrations.Migrated)
	if out, err := w.command("rollback", w.name()).CombinedOutput(); err != nil {
		t.Fatalf("the program's rollback: %v\n%s", err, out)
	}
	unchanged()
}

func TestStepsThatOnlyAddAndRemoveNeedNoWebhookAndNoOutage(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", twoFields))
	w.must(w.apply("v1", "w", "{a: 1, b: 2}"))
	unchanged := w.snapshot()
	w.to(w.crd("v2", "spec: {type: object, required: [c], properties: {b: {type: integer}, c: {type: integer}}}"))
	w.migration("v1", "v2", "- remove: spec.a\n- default: {path: spec.c, value: 3}")
	w.before(writing("/widgets/w"), func() {
		w.check(w.apply("v1", "old", "{a: 4, b: 5}"))
		w.check(w.apply("v2", "new", "{c: 6}"))
	})
	report := w.migrate(migrations.Migrated)
	equal(t, "the method", migrations.MethodInPlace, report.CRDs[0].Method)
	w.wantStored("w", "v2", "spec: {b: 2, c: 3}")
	w.wantStored("old", "v2", "spec: {b: 5, c: 3}")
	w.wantStored("new", "v2", "spec: {c: 6}")
	for _, name := range []string{"old", "new"} {
		w.must(w.widgets("v2").Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	w.rollback(migrations.RolledBack)
	unchanged()
}

func TestARunInPlaceServesTheOldVersionAndWarnsOfWhatItShows(t *testing.T) {
	w := newWorld(t)
	scenarios["acrossInPlace"](w)
	w.wantProblem(w.plan(migrations.Ready).Warnings, migrations.CodeOutage, "in the shape that it has reached")
	w.options.Concurrency = 1
	w.before(writing("/widgets/b"), func() {
		equal[any](t, "the new field at the old version", int64(3), valueAt(w.get("v1", "a").Object, "spec.replicas"))
		equal[any](t, "the old field of an object that is still to come", int64(3), valueAt(w.get("v1", "b").Object, "spec.size"))
	})
	w.wantProblem(w.migrate(migrations.Migrated).Warnings, migrations.CodeOutage, "in the shape that it has reached")
}

func TestWhatAClientCopiesFromAnEarlierBridgeDoesNotStopARun(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.before(writing("/widgets/a"), func() {
		w.check(w.patch("updater", "v1", "b", "crdshiftStoredAs: v1"))
		equal(t, "whether etcd has it", true, strings.Contains(w.raw()[namespace+"/b"], `"crdshiftStoredAs":`))
	})
	w.options.Concurrency = 1
	w.migrate(migrations.Migrated)
	w.wantStored("b", "v1", newContent)
}
