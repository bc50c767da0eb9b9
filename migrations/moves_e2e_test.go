//go:build e2e

package migrations_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/migrations"
)

// These share a server that has the garbage collector, and no other test's broken kinds.
func TestMoves(t *testing.T) {
	t.Parallel()
	cluster := collectedCluster(t)
	for name, test := range map[string]func(*testing.T, *world){
		"there and back":              movesThereAndBack,
		"later edits":                 movesLaterEdits,
		"edits come back":             movesEditsBack,
		"refusals":                    movesRefused,
		"to the cluster's scope":      movesToClusterScope,
		"past a release":              movesPastARelease,
		"a new scope under one name":  movesUnderOneName,
		"a killed run makes its CRDs": movesKilledWithNewCRDs,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorldOn(t, cluster)
			withMove(w)
			w.options.OwnedResources = nil
			test(t, w)
		})
	}
	const shares = 4
	for share := range shares {
		t.Run(fmt.Sprint("killed, share ", share), func(t *testing.T) {
			t.Parallel()
			movesKilled(t, newWorldOn(t, cluster), share, shares)
		})
	}
}

func (w *world) patchIn(resource, name, patch string, subresources ...string) {
	w.Helper()
	_, err := w.of(resource).Patch(w.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "editor"}, subresources...)
	w.must(err)
}

func (w *world) wantShown(resource, name, field, want string) {
	w.Helper()
	object, err := w.of(resource).Get(w.Context(), name, metav1.GetOptions{})
	w.must(err)
	equal(w, "the "+field+" of "+resource+" "+name, want, fmt.Sprint(object.Object[field]))
}

func (w *world) wantMoveProblem(problems []migrations.Problem, code, text string, names ...string) {
	w.Helper()
	for i, name := range names {
		names[i] = w.options.Namespace + "/" + name
	}
	w.wantProblem(problems, code, text, names...)
}

func movesThereAndBack(t *testing.T, w *world) {
	before := w.family(originals...)
	w.watchForHarm(originals...)
	plan := w.plan(migrations.Ready)
	w.wantProblem(plan.Warnings, migrations.CodeNotStopped, "--stop")
	w.wantMoveProblem(plan.Warnings, migrations.CodeNotCarried, "finalizers stay", "a")
	equal(t, "the originals after a plan", before, w.family(originals...))

	writes := w.recordWrites()
	report := w.migrate(migrations.Migrated).CRDs[3]
	equal(t, "the report", migrations.CRDReport{Name: w.name(), Method: migrations.MethodMove, MovesTo: "widgets.new." + w.group, Objects: migrations.Counts{Total: 1, Changed: 1}},
		migrations.CRDReport{Name: report.Name, Method: report.Method, MovesTo: report.MovesTo, Objects: report.Objects})
	equal(t, "the copies", movedFamily, w.family(copies...))
	created := func(plural string) int {
		return slices.IndexFunc(writes(), func(write string) bool { return strings.HasPrefix(write, "POST") && strings.HasSuffix(write, plural) })
	}
	equal(t, "whether the owner came first", true, created("/widgets") < created("/pieces"))
	count := len(writes())
	w.migrate(migrations.UpToDate)
	equal(t, "the writes of a second run", count, len(writes()))

	w.options.DeleteMoved = true
	moved := w.family(originals...)
	w.plan(migrations.Ready)
	equal(t, "the originals after the plan to delete them", moved, w.family(originals...))
	equal(t, "the originals deleted", 1, w.migrate(migrations.Migrated).CRDs[3].Objects.Deleted)
	equal(t, "the originals", map[string]string{}, w.family("widgets", "parts"))
	equal(t, "the copies", movedFamily, w.family(copies...))
	w.migrate(migrations.UpToDate)

	w.rollback(migrations.RolledBack)
	equal(t, "the copies after undoing the deletion", movedFamily, w.family(copies...))
	w.options.Run = w.status().LastRun.ID
	w.rollback(migrations.RolledBack)
	equal(t, "the originals", before, w.family(originals...))
	_, err := w.crds().Get(t.Context(), "widgets.new."+w.group, metav1.GetOptions{})
	equal(t, "whether the new CRD is gone", true, apierrors.IsNotFound(err))
}

func movesLaterEdits(t *testing.T, w *world) {
	w.migrate(migrations.Migrated)
	w.patchIn("widgets", "a", `{"spec":{"size":4}}`)
	w.patchIn("widgets", "a", `{"status":{"ready":4}}`, "status")
	w.patchIn("widgets.new", "a", `{"metadata":{"labels":{"new":"x"}}}`)
	w.applyTo("widgets", "owner", "{apiVersion: GROUP/v1, kind: Widget, metadata: {name: b}, spec: {size: 1}}")
	w.migrate(migrations.Migrated)
	w.wantShown("widgets.new", "a", "status", "map[available:4 phase:Up]")
	w.wantShown("widgets.new", "b", "spec", "map[replicas:1]")
	if got := w.family("widgets.new")["new.GROUP/v1 Widget a"]; !strings.Contains(got, "replicas:4") || !strings.Contains(got, "[.metadata.labels.new .spec.replicas]") {
		t.Errorf("the copy is\n%s", got)
	}

	// An edit of the copy alone stands, and so does its deletion.
	w.patchIn("widgets.new", "a", `{"spec":{"note":"new"}}`)
	w.must(w.of("widgets.new").Delete(t.Context(), "b", metav1.DeleteOptions{}))
	w.migrate(migrations.UpToDate)
	w.patchIn("widgets", "a", `{"spec":{"size":5}}`)
	w.options.DeleteMoved = true
	w.wantMoveProblem(w.migrate(migrations.Refused).Problems, migrations.CodeEditedTwice, "their spec edited", "a")
	w.patchIn("widgets.new", "a", `{"metadata":{"annotations":{"`+marks.KeepCopyAnnotation+`":"true"}}}`)
	w.wantMoveProblem(w.migrate(migrations.Refused).Problems, migrations.CodeNoCopy, "is gone", "b")
	w.patchIn("widgets", "b", `{"metadata":{"annotations":{"`+marks.MovedToAnnotation+`":null}}}`)
	w.migrate(migrations.Migrated)
	w.wantShown("widgets.new", "b", "spec", "map[replicas:1]")
	w.wantShown("widgets.new", "a", "spec", "map[note:new ports:[map[name:http number:80]] replicas:4]")
	equal(t, "the Widgets of both kinds", 2, len(w.family("widgets", "widgets.new")))
}

func movesEditsBack(t *testing.T, w *world) {
	w.options.CRDs[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["novel"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	w.options.DeleteMoved = true
	w.migrate(migrations.Migrated)
	w.watchForHarm("widgets.new", "configmaps")
	w.patchIn("widgets.new", "a", `{"metadata":{"finalizers":["`+cleanUp+`"]},"spec":{"replicas":7,"novel":"x"}}`)
	w.patchIn("widgets.new", "a", `{"status":{"available":7}}`, "status")
	w.wantMoveProblem(w.rollback(migrations.Refused).Problems, migrations.CodeEditedSince, "spec.novel", "a")
	w.patchIn("widgets.new", "a", `{"spec":{"novel":null}}`)
	w.rollback(migrations.RolledBack)
	w.wantShown("widgets", "a", "spec", "map[hint:h legacy:true note:keep ports:[map[name:http port:80]] size:7]")
	w.wantShown("widgets", "a", "status", "map[connectors:0 phase:Up ready:7]")
}

func movesRefused(t *testing.T, w *world) {
	w.install(w.options.CRDs[0])
	texts := w.texts[:1]
	refuses := func(steps, code, text string, names ...string) {
		t.Helper()
		w.texts = slices.Clip(texts)
		w.moveOf("Widget", "Widget", moveSteps+"\n"+steps)
		writes := w.recordWrites(call.tellsOutcome)
		w.wantMoveProblem(w.migrate(migrations.Refused).Problems, code, text, names...)
		equal(t, "the writes", 0, len(writes()))
	}
	refuses(`- set: {metadata.namespace: "'absent'"}`, migrations.CodeNamespaceGone, "namespace absent", "a")
	refuses(`- set: {metadata.namespace: "'default'"}`, migrations.CodeOwnerOutOfReach, "could not own configmaps", "a")
	refuses(`- set: {metadata.name: "'Not a name'"}`, migrations.CodeInvalidObject, "metadata.name", "a")
	refuses("- move: {from: spec.note, to: spec.nowhere}", migrations.CodeUnaccountedField, "spec.nowhere", "a")
	w.applyTo("widgets", "owner", "{apiVersion: GROUP/v1, kind: Widget, metadata: {name: b, finalizers: ["+cleanUp+"]}, spec: {size: 1}}")
	refuses(`- set: {metadata.name: "'one'"}`, migrations.CodeNameTaken, "2 objects would all become", "a", "b")
	w.must(w.of("widgets").Delete(t.Context(), "b", metav1.DeleteOptions{}))
	refuses("", migrations.CodeTerminating, "being deleted", "b")
	w.applyTo("widgets.new", "other", "{apiVersion: new.GROUP/v1, kind: Widget, metadata: {name: a}, spec: {replicas: 1}}")
	refuses("", migrations.CodeNameTaken, "another Widget", "a")

	w.texts, w.options.Converter = nil, nil
	w.wantMoveProblem(w.plan(migrations.Ready).Warnings, migrations.CodeLeftBehind, "take the place of "+w.name(), "a", "b")
}

func movesToClusterScope(t *testing.T, w *world) {
	before := w.family(originals...)
	w.watchForHarm(originals...)
	w.options.CRDs[0].Spec.Scope = apiextensionsv1.ClusterScoped
	w.texts = w.texts[:1]
	w.moveOf("Widget", "Widget", moveSteps+`
- set: {metadata.name: object.metadata.namespace + "-" + object.metadata.name}`)
	w.options.DeleteMoved = true
	w.migrate(migrations.Migrated)
	for name, dependent := range w.family("pieces.new", "configmaps") {
		if !strings.Contains(dependent, "new.GROUP/v1 Widget "+w.options.Namespace+"-a") && !strings.HasSuffix(name, "of-p") {
			t.Errorf("%s is\n%s", name, dependent)
		}
	}
	w.rollback(migrations.RolledBack)
	equal(t, "the originals", before, w.family(originals...))
}

// The cluster has missed a Migration before the move, and the release has one after it.
func movesPastARelease(_ *testing.T, w *world) {
	w.texts = w.texts[:1]
	w.namedMigration("before", "v1", "v1", move("size", "count"))
	w.moveOf("Widget", "Widget", strings.Replace(moveSteps, "spec.size, to: spec.replicas", "spec.count, to: spec.amount", 1))
	w.namedMigration("after", "v1", "v1", move("amount", "replicas"))
	w.texts[3] = strings.Replace(w.texts[3], "group: ", "group: new.", 1)
	w.loadMigrations()
	w.migrate(migrations.Migrated)
	equal(w, "the copies", movedFamily, w.family(copies...))
	w.migrate(migrations.UpToDate)
}

// It follows the manual.
func movesUnderOneName(t *testing.T, w *world) {
	w.watchForHarm("configmaps", "parts")
	next := w.crd("v1", oldSchema)
	next.Spec.Scope = apiextensionsv1.ClusterScoped
	w.texts, w.options.Converter = nil, nil
	w.wantProblem(w.to(next).plan(migrations.Refused).Problems, migrations.CodeScopeChanged, "interim."+w.group)
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeScopeChanged, "interim."+w.group)

	_, steps, _ := strings.Cut(readText(t, "../docs/moves.md"), "## A new scope under the same name")
	_, steps, _ = strings.Cut(steps, "```sh\n")
	steps, _, _ = strings.Cut(steps, "```")
	dir := t.TempDir()
	text, err := yaml.Marshal(next)
	w.must(errors.Join(err, os.WriteFile(dir+"/crd.yaml", text, 0o600)))
	said, _ := w.cluster.Shell(t, "crdshift doctor --crd "+dir+"/crd.yaml").Output()
	if !strings.Contains(string(said), "ScopeChanged") || strings.Contains(string(said), "cure:") {
		t.Errorf("doctor says:\n%s", said)
	}
	w.operator()
	w.cluster.Run(t, "cd "+dir+"\n"+strings.NewReplacer("example.com", w.group, `example\.com`, w.group, "-n shop", "--settle=0 -n "+w.options.Namespace).Replace(steps))

	moved, err := w.resource("v1", "widgets").Get(t.Context(), w.options.Namespace+"-a", metav1.GetOptions{})
	w.must(err)
	equal(t, "the Widget", "map[hint:h legacy:true note:keep ports:[map[name:http port:80]] size:3] map[connectors:0 phase:Up ready:2]", fmt.Sprint(moved.Object["spec"], moved.Object["status"]))
	for _, resource := range []string{"parts/p", "configmaps/of-a"} {
		resource, name, _ := strings.Cut(resource, "/")
		dependent, err := w.of(resource).Get(t.Context(), name, metav1.GetOptions{})
		w.must(err)
		equal(t, "the owner of "+name, moved.GetUID(), dependent.GetOwnerReferences()[0].UID)
	}
}

func movesKilledWithNewCRDs(t *testing.T, w *world) {
	before := w.family(originals...)
	w.watchForHarm(originals...)
	for _, path := range []string{"/pieces.new." + w.group, "/pieces", "/parts/p", "/configmaps/of-a"} {
		w.signalAt(os.Kill, 1, func(c call) bool { return isWork(c) && c.writes(path) }, "migrate")
		_, err := migrations.Rollback(t.Context(), w.config, "widgets.new."+w.group, w.options)
		w.must(err)
		equal(t, "the originals after a kill at "+path, withoutStrays(before), withoutStrays(w.family(originals...)))
	}
}

// movesKilled kills a run after each of a share of its writes, and then goes on or back; and so for a rollback.
// The garbage collector knows all four kinds. In every second share, it has to do the orphaning.
func movesKilled(t *testing.T, w *world, share, shares int) {
	withMove(w)
	for _, c := range w.options.CRDs {
		w.install(c)
	}
	if share%2 == 0 {
		w.options.OwnedResources = nil
	}
	w.options.DeleteMoved = true
	w.cluster.AwaitCollector(t, "new."+w.group+"/v1", "Piece")
	before := w.family(originals...)
	w.watchForHarm("widgets", "parts", "widgets.new", "pieces.new", "configmaps")
	// How many writes let go of an orphaned object depends on whether the collector is quicker.
	isObjectWrite := func(c call) bool {
		isInNamespace := strings.Contains(c.URL.Path, "/namespaces/"+w.options.Namespace+"/") && !strings.Contains(c.URL.Path, "/leases")
		return c.isWrite() && isInNamespace && !c.tellsOutcome() && !bytes.Contains(c.body, []byte("deletionTimestamp"))
	}
	var count atomic.Int32
	w.intercept(func(c call) {
		if !isObjectWrite(c) {
			c.forward()
		} else if c.relay() != http.StatusConflict {
			count.Add(1)
		}
	})
	w.migrate(migrations.Migrated)
	writes := int(count.Swap(0))
	w.rollback(migrations.RolledBack)
	rollbackWrites := int(count.Load())
	w.direct()
	const racing = 1 // a part of the backup that a conflict may have added
	wantBack := func(when string) {
		if report, err := migrations.Rollback(t.Context(), w.config, w.name(), w.options); err != nil {
			t.Fatalf("%s: %v\n%+v", when, err, report)
		}
		equal(t, "the originals "+when, withoutStrays(before), withoutStrays(w.family(originals...)))
		equal(t, "the copies "+when, map[string]string{}, w.family("widgets.new", "pieces.new"))
	}
	for n := 1 + share; n <= max(writes, rollbackWrites)-racing && !t.Failed(); n += shares {
		if n <= writes-racing {
			w.signalAt(os.Kill, n, isObjectWrite, "migrate", "--delete-moved")
			wantBack(fmt.Sprint("after a run that was killed at write ", n))
			w.signalAt(os.Kill, n, isObjectWrite, "migrate", "--delete-moved")
		}
		w.migrate(migrations.Migrated)
		equal(t, fmt.Sprint("the objects after a kill at write ", n), withoutStrays(movedFamily), withoutStrays(w.family(append(copies, "widgets", "parts")...)))
		if n <= rollbackWrites-racing {
			w.signalAt(os.Kill, n, isObjectWrite, "rollback", w.name())
		}
		wantBack(fmt.Sprint("after a rollback that was killed at write ", n))
	}
}

// withoutStrays leaves out who manages a ConfigMap's owner reference, which a kill between its two writes leaves with the migrator.
func withoutStrays(family map[string]string) map[string]string {
	out := map[string]string{}
	for name, text := range family {
		if out[name] = text; strings.Contains(name, "ConfigMap") {
			out[name] = strings.Join(strings.Split(text, "\n")[:3], "\n")
		}
	}
	return out
}
