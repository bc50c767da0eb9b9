package migrations_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/migrations"
)

func TestUpgradeAndRollback(t *testing.T) {
	t.Parallel()
	for method, setUp := range scenarios {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			setUp(w)
			w.options.Sample = true
			version, unchanged, writes := w.targetVersion(), w.snapshot(), w.recordWrites()

			plan := w.plan(migrations.Ready).CRDs[0]
			equal(t, "the plan's writes", nil, writes())
			equal(t, "the method", strings.Replace(method, "acrossInPlace", "inPlace", 1), plan.Method)
			equal(t, "whether it announces a hold", w.holds(), strings.Contains(fmt.Sprint(plan.Phases), "hold: "))
			equal(t, "the planned counts", migrations.Counts{Total: 2, Changed: 2}, plan.Objects)
			equal(t, "the dropped paths", []migrations.PathCount{{Path: "spec.legacy", Objects: 2}, {Path: "status.connectors", Objects: 2}}, plan.Dropped)
			if !strings.Contains(plan.Sample, "-  size: 3") || !strings.Contains(plan.Sample, "+  replicas: 3") {
				t.Errorf("the sample is\n%s", plan.Sample)
			}

			equal(t, "the counts", migrations.Counts{Total: 2, Changed: 2}, w.migrate(migrations.Migrated).CRDs[0].Objects)
			w.wantStored("a", version, newContent)
			equal(t, "storedVersions", []string{version}, w.liveCRD().Status.StoredVersions)
			equal(t, "the annotations", nil, w.get(version, "a").GetAnnotations())
			equal(t, "the owners", map[string]string{
				"owner GROUP/" + version:    "{spec:{note,ports:{k:{name:http}:{.,name,number}},replicas},status:{hint}}",
				"operator GROUP/" + version: "{status:{.,available,phase}}",
			}, w.owners("a"))
			if n := len(slices.DeleteFunc(slices.Clone(writes()), func(s string) bool { return !strings.Contains(s, "/widgets/a") })); n > 3 {
				t.Errorf("an object took %d writes", n)
			}

			count := len(writes())
			w.migrate(migrations.UpToDate)
			equal(t, "the second run's writes", []string{}, writes()[count:])

			w.rollback(migrations.RolledBack)
			unchanged()
			w.rollback(migrations.UpToDate)

			w.migrate(migrations.Migrated)
			w.must(w.apply(version, "a", "{replicas: 4, ports: [{name: http, number: 81}]}"))
			next := w.crd(version, strings.Replace(newSchema, "maximum: 100", "maximum: 200", 1))
			w.must(w.applyCRD(next))
		})
	}
}

func TestWhatWouldBeInvalidOrLostStopsTheRunBeforeAnyWrite(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", oldSchema))
	w.populate("v1", "a", "b")
	w.must(w.apply("v1", "big", "{size: 101}"))
	w.must(w.apply("v1", "bare", "{}"))
	w.must(w.apply("v1", "vetoed", "{size: 13}"))
	w.to(w.crd("v1", newSchema)).migration("v1", "v1", strings.Replace(steps, "move: {from: spec.hint, to: status.hint}",
		"require: {rule: 'self.spec.?replicas.orValue(0) != 13', message: unlucky}", 1))
	writes := w.recordWrites(call.tellsOutcome)
	problems := w.migrate(migrations.Refused).Problems
	w.wantProblem(problems, "UnaccountedField", "`remove: spec.hint`", "a", "b")
	w.wantProblem(problems, "InvalidObject", "spec.replicas: Required value", "bare")
	w.wantProblem(problems, "InvalidObject", "less than or equal to 100", "big")
	w.wantProblem(problems, "RequirementFailed", "unlucky (require at m.yaml:11)", "vetoed")
	equal(t, "the writes", nil, writes())
}

func TestAMigrationThatIsNotIdempotentIsRefused(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", oldSchema))
	w.populate("v1", "a")
	w.to(w.crd("v1", oldSchema)).migration("v1", "v1", "- set: {spec.size: self.spec.size + 1}")
	w.wantProblem(w.migrate(migrations.Refused).Problems, "NotIdempotent", "guard the step with a when", "a")
}

func TestACRDThatTheServerRejectsStopsTheRun(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.options.CRDs[0].Spec.Scope = apiextensionsv1.ClusterScoped
	w.wantProblem(w.migrate(migrations.Refused).Problems, "CRDRejected", "spec.scope")
}

func TestOnlyTheWritesThatAreNeededAreMade(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", oldSchema))
	w.populate("v1", "both", "status")
	w.must(w.patch("owner", "v1", "status", "spec: {note: null}"))
	w.must(w.apply("v1", "none", "{size: 1}"))
	w.to(w.crd("v1", oldSchema)).migration("v1", "v1", "- remove: spec.note\n- remove: status.phase")
	writes := w.recordWrites()
	w.migrate(migrations.Migrated)
	const path = "PUT /apis/GROUP/v1/namespaces/default/widgets/"
	got := slices.Sorted(slices.Values(slices.DeleteFunc(writes(), func(s string) bool { return !strings.HasPrefix(s, path) })))
	equal(t, "the writes", []string{path + "both", path + "both/status", path + "status/status"}, got)
}

func TestTypesChangeAndImmutableFieldsMigrate(t *testing.T) {
	w := newWorld(t)
	const immutable = "x-kubernetes-validations: [{rule: self == oldSelf}]"
	w.install(w.crd("v1", `spec: {type: object, properties: {tier: {type: string, `+immutable+`}, config: {type: string},
  env: {type: object, additionalProperties: {type: string}}}}`))
	w.must(w.apply("v1", "a", `{tier: gold, config: "a: 1", env: {A: b}}`))
	w.to(w.crd("v1", `spec: {type: object, properties: {tier: {type: string, enum: [Gold], `+immutable+`},
  config: {type: object, x-kubernetes-preserve-unknown-fields: true},
  env: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
    items: {type: object, required: [name], properties: {name: {type: string}, value: {type: string}}}}}}`))
	w.migration("v1", "v1", "- map: {path: spec.tier, values: {gold: Gold}}\n- cast: {path: spec.config, from: yaml, to: object}\n- mapToList: {path: spec.env, key: name, value: value}")
	unchanged := w.snapshot()
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", "spec: {tier: Gold, config: {a: 1}, env: [{name: A, value: b}]}")
	equal(t, "the owners", map[string]string{"owner GROUP/v1": "{spec:{config:{.,a},env:{k:{name:A}:{.,name,value}},tier}}"}, w.owners("a"))
	w.rollback(migrations.RolledBack)
	unchanged()
}

func TestObjectsKeepTheDefaultsThatTheyShowed(t *testing.T) {
	w := newWorld(t)
	const schema = "spec: {type: object, properties: {keep: {type: string%s}, %s: {type: integer%s}}}"
	w.install(w.crd("v1", fmt.Sprintf(schema, "", "size", "")))
	w.must(w.apply("v1", "a", "{}"))
	w.replaceCRD("v1", w.crd("v1", fmt.Sprintf(schema, ", default: 1d", "size", ", default: 3"))) // so they were never stored
	w.to(w.crd("v1", fmt.Sprintf(schema, ", default: 7d", "replicas", ", default: 1"))).migration("v1", "v1", "- move: {from: spec.size, to: spec.replicas}")
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", "spec: {keep: 1d, replicas: 3}")
}

func TestAChangedDefaultNeedsNoMigration(t *testing.T) {
	w := newWorld(t)
	const schema = "spec: {type: object, properties: {keep: {type: string%s}}}"
	w.install(w.crd("v1", fmt.Sprintf(schema, "")))
	w.must(w.apply("v1", "a", "{}"))
	w.replaceCRD("v1", w.crd("v1", fmt.Sprintf(schema, ", default: 1d")))
	w.to(w.crd("v1", fmt.Sprintf(schema, ", default: 7d"))).migrate(migrations.Migrated)
	w.wantStored("a", "v1", "spec: {keep: 1d}")
}

func TestTheLastAppliedConfigurationFollows(t *testing.T) {
	t.Parallel()
	for method, setUp := range scenarios {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			setUp(w)
			const key = "kubectl.kubernetes.io/last-applied-configuration"
			w.must(w.patch("kubectl", "v1", "a", `metadata: {annotations: {`+key+`: '{"apiVersion":"GROUP/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"size":3}}'}}`))
			w.migrate(migrations.Migrated)
			want := fmt.Sprintf(`{"apiVersion":"%s/%s","kind":"Widget","metadata":{"name":"a"},"spec":{"replicas":3}}`+"\n", w.group, w.targetVersion())
			equal(t, "the annotation", want, w.get(w.targetVersion(), "a").GetAnnotations()[key])
		})
	}
}

func TestAnObjectStuckDeletingCanDropItsFinalizer(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.must(w.patch("operator", "v1", "a", "metadata: {finalizers: [example.com/hold]}"))
	w.must(w.widgets("v1").Delete(t.Context(), "a", metav1.DeleteOptions{}))
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", newContent)
	w.must(w.patch("operator", "v1", "a", "metadata: {finalizers: null}"))
	if _, err := w.widgets("v1").Get(t.Context(), "a", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("it is still there: %v", err)
	}
}

// withEmit adds to a world a new kind Gadget, which a step emits, and a cluster-scoped kind Zone that changes.
func withEmit(w *world) {
	other := func(kind, schema string) *definition { return w.asKind(kind, w.crd("v1", schema)) }
	oldZone, newZone := other("Zone", oldSchema), other("Zone", newSchema)
	oldZone.Spec.Scope, newZone.Spec.Scope = apiextensionsv1.ClusterScoped, apiextensionsv1.ClusterScoped
	w.install(w.crd("v1", oldSchema))
	w.install(oldZone)
	w.populate("v1", "a")
	zone := w.object("v1", "z", "spec: {size: 1}")
	zone.SetKind("Zone")
	_, err := w.resource("v1", "zones").Create(w.Context(), zone, metav1.CreateOptions{FieldManager: "owner"})
	w.must(err)
	w.to(w.crd("v1", newSchema), other("Gadget", newSchema), newZone).migration("v1", "v1", steps)
	w.texts[0] = strings.Replace(w.texts[0], "kind: Widget", "kind: Zone", 1)
	w.migration("v1", "v1", `- when: has(self.spec.size)
  emit: "{'apiVersion': 'GROUP/v1', 'kind': 'Gadget', 'metadata': {'name': self.metadata.name}, 'spec': {'replicas': self.spec.size}}"`+steps)
}

func TestSeveralCRDsWithEmit(t *testing.T) {
	w := newWorld(t)
	withEmit(w)
	unchanged, zones := w.snapshot(), w.stored("zones", "generation")
	equal(t, "the planned counts", migrations.Counts{Total: 1, Changed: 1, Emitted: 1}, w.plan(migrations.Ready).CRDs[0].Objects)
	equal(t, "the counts", migrations.Counts{Total: 1, Changed: 1, Emitted: 1}, w.migrate(migrations.Migrated).CRDs[0].Objects)
	equal[any](t, "the zone", map[string]any{"replicas": 1.0}, w.stored("zones")["z"]["spec"])
	equal[any](t, "the gadget", map[string]any{"replicas": 3.0}, w.stored("gadgets")["a"]["spec"])
	w.migrate(migrations.UpToDate)

	w.rollback(migrations.RolledBack)
	unchanged()
	equal(t, "the zones", zones, w.stored("zones", "generation"))
	if _, err := w.crds().Get(t.Context(), "gadgets."+w.group, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the new CRD is still there: %v", err)
	}

	w.migrate(migrations.Migrated)
	gadget := w.object("v1", "a", "spec: {replicas: 9}")
	gadget.SetKind("Gadget")
	_, err := w.resource("v1", "gadgets").Namespace(namespace).Apply(t.Context(), "a", gadget, metav1.ApplyOptions{FieldManager: "owner"})
	w.must(err)
	w.wantProblem(w.rollback(migrations.Refused).Problems, "CreatedSince", "", "a")
	w.options.CRDs[1].Spec.Versions[0].Schema.OpenAPIV3Schema.Description = "the next release"
	w.must(w.applyCRD(w.options.CRDs[1]))
}

func TestAnEmittedObjectThatExistsIsKept(t *testing.T) {
	w := newWorld(t)
	withEmit(w)
	w.install(w.options.CRDs[1])
	gadget := w.object("v1", "a", "spec: {replicas: 9}")
	gadget.SetKind("Gadget")
	_, err := w.resource("v1", "gadgets").Namespace(namespace).Create(t.Context(), gadget, metav1.CreateOptions{})
	w.must(err)
	gadgets := w.stored("gadgets")
	w.wantProblem(w.migrate(migrations.Migrated).Warnings, "EmitKept", "exists already", "a")
	w.rollback(migrations.RolledBack)
	equal(t, "the gadgets", gadgets, w.stored("gadgets"))
}

func TestRescueAfterTheNewCRDWasAppliedFirst(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", oldSchema))
	w.populate("v1", "a", "written")
	lenient := w.crd("v1", strings.Replace(newSchema, "required: [replicas]", "", 1))
	w.replaceCRD("v1", lenient)
	w.must(w.patch("operator", "v1", "written", "status: {phase: Down}"))
	w.to(lenient).migration("v1", "v1", strings.Replace(steps, "- remove: spec.legacy", "", 1))
	unchanged := w.snapshot()
	w.wantProblem(w.plan(migrations.Ready).Warnings, "Unchecked", "values that the live CRD hides")
	report := w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", newContent)
	w.wantProblem(report.Warnings, "DataDestroyed", "spec.size was set once", "written")
	equal(t, "the hidden data", []migrations.PathCount{{Path: "spec.legacy", Objects: 1}}, report.CRDs[0].Hidden)
	writes := w.recordWrites()
	w.migrate(migrations.UpToDate)
	equal(t, "the second run's writes", nil, writes())
	w.rollback(migrations.RolledBack)
	unchanged()
}

func TestAFailedCheckUnderTheBridgePutsTheCRDBack(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.must(w.apply("v1", "big", "{size: 101}"))
	w.replaceCRD("v1", w.options.CRDs[0])
	unchanged, raw := w.snapshot(), w.raw()
	w.wantProblem(w.plan(migrations.Ready).Warnings, "Unchecked", "spec.replicas: Required value", "a", "b", "big")
	w.wantProblem(w.migrate(migrations.Refused).Problems, "InvalidObject", "less than or equal to 100", "big")
	unchanged()
	equal(t, "etcd", raw, w.raw())
}

func TestARunThatOnlyLooksDoesNotReplaceTheRecord(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	unchanged := w.snapshot()
	w.migrate(migrations.Migrated)
	w.migration("v1", "v1", "- remove: spec.neverThere")
	raw := w.raw()
	w.migrate(migrations.UpToDate)
	equal(t, "etcd", raw, w.raw())
	w.rollback(migrations.RolledBack)
	unchanged()
}

func TestOthersMetadataOnTheCRDStays(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	live := w.liveCRD()
	live.Labels, live.Annotations = map[string]string{"team": "a", "release": "1"}, map[string]string{"note": "b"}
	_, err := w.crds().Update(t.Context(), live, metav1.UpdateOptions{})
	w.must(err)
	w.options.CRDs[0].Labels = map[string]string{"release": "2"}
	unchanged := w.snapshot()
	w.migrate(migrations.Migrated)
	equal(t, "the labels", map[string]string{"team": "a", "release": "2"}, w.liveCRD().Labels)
	equal(t, "the annotation", "b", w.liveCRD().Annotations["note"])
	w.rollback(migrations.RolledBack)
	unchanged()
}

func TestRollbackAfterTheOldCRDWasPutBackByHand(t *testing.T) {
	w := newWorld(t)
	w.options.NoGuard = true
	scenarios["inPlace"](w)
	objects := w.stored("widgets", "generation")
	w.migrate(migrations.Migrated)
	w.replaceCRD("v1", w.crd("v1", oldSchema))
	w.rollback(migrations.RolledBack)
	equal(t, "the objects", objects, w.stored("widgets", "generation"))
}

func TestAMissingCRDCanBeLeftToItsRelease(t *testing.T) {
	w := newWorld(t)
	withEmit(w)
	idle := w.crd("v1", newSchema)
	idle.Name, idle.Spec.Names.Kind, idle.Spec.Names.Plural = "idles."+w.group, "Idle", "idles"
	w.options.CRDs, w.options.SkipMissingCRDs = append(w.options.CRDs, idle), true
	w.migrate(migrations.Migrated)
	equal(t, "the number of emitted objects", 1, len(w.stored("gadgets")))
	if _, err := w.crds().Get(t.Context(), idle.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("a CRD that nothing needs was created: %v", err)
	}
}

// Kubernetes 1.29 drops selectableFields from a CRD, and later releases want their types.
func TestTheBridgeTakesEveryKindOfSchema(t *testing.T) {
	w := newWorld(t)
	build := func(extra string) *definition {
		c := w.crd("v1", `spec: {type: object, default: {}, properties: {`+extra+`
  tier: {type: string, enum: [gold], default: gold},
  tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
  pairs: {type: array, x-kubernetes-list-type: set, items: {type: object, x-kubernetes-map-type: atomic, properties: {k: {type: string}}}},
  selector: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}},
  pools: {type: object, additionalProperties: {type: object, properties: {size: {type: integer, default: 1}}}},
  template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true},
  maybe: {type: string, nullable: true, default: text},
  ports: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [port, protocol], items: {type: object, required: [port],
    properties: {port: {x-kubernetes-int-or-string: true}, protocol: {type: string, default: TCP}}}}}}`)
		c.Spec.Versions[0].SelectableFields = []apiextensionsv1.SelectableField{{JSONPath: ".spec.tier"}}
		return c
	}
	w.cluster.InstallCRD(t, build("old: {type: string},"))
	w.must(w.apply("v1", "a", `{old: x, tags: [a], selector: {k: v}, pools: {p: {}}, maybe: null, ports: [{port: 53}, {port: 53, protocol: UDP}],
  template: {apiVersion: v1, kind: Pod, metadata: {name: p}}}`))
	owners, unchanged := w.owners("a")["owner GROUP/v1"], w.snapshot()
	w.to(build("renamed: {type: string},")).migration("v1", "v1", "- move: {from: spec.old, to: spec.renamed}")
	w.migrate(migrations.Migrated)
	equal(t, "the owner's fields", strings.NewReplacer("old,", "", "selector,", "renamed,selector,").Replace(owners), w.owners("a")["owner GROUP/v1"])
	writes := w.recordWrites()
	w.migrate(migrations.UpToDate)
	equal(t, "the second run's writes", nil, writes())
	w.rollback(migrations.RolledBack)
	unchanged()
}

func TestTheCureForAFieldInAListIsAStepThatLoads(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.texts = nil
	w.migration("v1", "v1", strings.Replace(steps, "- at: spec.ports[*]\n  move: {from: port, to: number}", "", 1))
	cure := strings.Split(w.plan(migrations.Refused).Problems[0].Cure, "`")[1]
	w.migration("v1", "v1", "- "+strings.Replace(cure, "...", "number", 1))
	w.plan(migrations.Ready)
}
