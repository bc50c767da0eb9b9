package migrations_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/migrations"
)

// What the check refuses, and what it must not.

func TestARuleThatWouldFreezeAnObjectStopsTheRun(t *testing.T) {
	w := newWorld(t)
	const schema = "spec: {type: object, properties: {size: {type: integer}, tier: {type: string}}%s}"
	w.install(w.crd("v1", fmt.Sprintf(schema, "")))
	w.must(w.apply("v1", "frozen", "{size: 1}"))
	w.must(w.apply("v1", "fine", "{tier: gold}"))
	w.to(w.crd("v1", fmt.Sprintf(schema, ", x-kubernetes-validations: [{rule: self.tier == oldSelf.tier}]")))
	w.wantProblem(w.plan(migrations.Refused).Problems, migrations.CodeInvalidObject, "no such key: tier", "frozen")
}

func TestARuleForCreationDoesNotStopTheRun(t *testing.T) {
	w := newWorld(t)
	if w.cluster.Minor < 30 {
		t.Skip("optionalOldSelf is off before Kubernetes 1.30")
	}
	c := w.crd("v1", `spec: {type: object, properties: {phase: {type: string,
  x-kubernetes-validations: [{rule: "oldSelf.hasValue() || self == 'Draft'", optionalOldSelf: true}]}}}`)
	w.install(c)
	w.must(w.apply("v1", "a", "{phase: Draft}"))
	w.must(w.apply("v1", "a", "{phase: Live}"))
	w.to(c).migrate(migrations.UpToDate)
}

func TestAnObjectThatWouldFitOnlyWithoutItsOwnersIsRefused(t *testing.T) {
	w := newWorld(t)
	const schema = "spec: {type: object, properties: {blob: {type: string}, pad: {type: string}, %s: {type: object, additionalProperties: {type: string}}}}"
	w.install(w.crd("v1", fmt.Sprintf(schema, "table")))
	var table strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&table, "key-%05d-abcdefghijklmnopqrst: v, ", i)
	}
	w.must(w.apply("v1", "large", fmt.Sprintf("{blob: %s, table: {%s}}", strings.Repeat("x", 1536<<10-170_000), &table)))
	pad := func(size int) {
		w.texts = nil
		w.to(w.crd("v1", fmt.Sprintf(schema, "entries"))).migration("v1", "v1",
			"- move: {from: spec.table, to: spec.entries}\n- default: {path: spec.pad, value: "+strings.Repeat("p", size)+"}")
	}
	pad(40_000)
	w.wantProblem(w.plan(migrations.Refused).Problems, migrations.CodeTooLarge, "1.5 MiB", "large")
	pad(10_000)
	w.migrate(migrations.Migrated)
	equal(t, "whether the owner has the table", true, strings.Contains(w.owners("large")["owner GROUP/v1"], "entries:{key-00000"))
}

func TestASubresourceThatGoesIsNamed(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", twoFields))
	next := w.crd("v1", twoFields)
	next.Spec.Versions[0].Subresources = nil
	w.wantProblem(w.to(next).plan(migrations.Ready).Warnings, migrations.CodeSubresourceRemoved, "no status subresource")
}

// The CRD serves two versions, so reads could be pruned. This field is there to see all the same.
func TestAFaultInPlainSightStopsAPlan(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1beta1", twoFields, "v1alpha1", oneField))
	w.must(w.apply("v1beta1", "w", "{a: 1, b: 9}"))
	problems := w.to(w.crd("v1", "spec: {type: object, properties: {b: {type: integer, maximum: 5}}}")).plan(migrations.Refused).Problems
	w.wantProblem(problems, migrations.CodeUnaccountedField, "spec.a", "w")
	w.wantProblem(problems, migrations.CodeInvalidObject, "spec.b", "w")
}

func TestPlanAndMigrateSayWhatTheCatalogueKnows(t *testing.T) {
	t.Parallel()
	for code, target := range map[string][]string{
		migrations.CodeNoWebhook: {"v2", oneField, "v1", twoFields},
		migrations.CodeDowngrade: {"v1beta1", twoFields},
	} {
		t.Run(code, func(t *testing.T) {
			w := newWorld(t)
			w.install(w.crd("v1", twoFields))
			w.must(w.apply("v1", "w", "{b: 1}"))
			w.wantProblem(w.to(w.crd(target...)).plan(migrations.Ready).Warnings, code, "")
			w.wantProblem(w.migrate(migrations.Migrated).Warnings, code, "")
		})
	}
	t.Run(migrations.CodeNotEstablished, func(t *testing.T) {
		w := newWorld(t)
		old, next := w.crd("v1", twoFields), w.asKind("Gadget", w.crd("v1", twoFields))
		old.Spec.Names.ShortNames, next.Spec.Names.ShortNames = []string{"wg"}, []string{"wg"}
		w.cluster.InstallCRD(t, old)
		w.wantProblem(w.to(next).plan(migrations.Refused).Problems, migrations.CodeNotEstablished, "the name wg is taken")
		w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeNotEstablished, "the name wg is taken")
	})
}

func TestAWorkingWebhookIsNotTakenOffUnasked(t *testing.T) {
	w := newWorld(t)
	scenarios["webhook"](w)
	w.texts, w.options.Converter = nil, nil
	w.to(w.crd("v1", oldSchema, "v2", newSchema))
	unchanged := w.snapshot()
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeNoWebhook, "takes it off")
	unchanged()
}

func TestNoVersionStaysServedAtWhichAWritePrunesWhatTheRunHasMoved(t *testing.T) {
	w := newWorld(t)
	scenarios["acrossInPlace"](w)
	next := w.crd("v2", newSchema, "v1", oldSchema)
	w.wantProblem(w.to(next).migrate(migrations.Refused).Problems, migrations.CodeNoWebhook, "served: false")
	next.Spec.Versions[1].Served = false
	w.migrate(migrations.Migrated)
}
