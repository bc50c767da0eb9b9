//go:build e2e

package migrations_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/webhook/certs"
	"github.com/crdshift/crdshift/migrations"
)

// The property: on a cluster that nobody else writes to, migrate ends as plan has said.
func TestPlanCanBeBelieved(t *testing.T) {
	t.Parallel()
	const usual = 24
	all, counts := seeds(t, usual), &campaignCounts{byName: map[string]int{}}
	t.Cleanup(func() {
		t.Log(counts)
		if counts.byName["seeds"] >= usual && (counts.byName["plan: ready; migrate: migrated"] == 0 || counts.byName["plan: refused; migrate: refused"] == 0) {
			t.Error("the clusters are too much alike to show anything")
		}
	})
	for _, seed := range all {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			q := &quietCluster{world: newWorld(t), random: rand.New(rand.NewPCG(uint64(seed), 3))}
			q.generate()
			counts.add("seeds")
			counts.add(q.planAndMigrate())
		})
	}
}

// What a webhook shows says nothing of a run that does without it.
func TestTheCheckDoesNotRelyOnAWebhookThatTheRunTakesOff(t *testing.T) {
	t.Parallel()
	setUp := func(t *testing.T) (*world, func(*definition) *definition) {
		w := newWorld(t)
		w.migration("v1", "v2", steps)
		_, withWebhook := w.serve()
		w.install(withWebhook(w.crd("v1", oldSchema, "v2", newSchema)))
		w.populate("v1", "a")
		w.to(w.crd("v2", newSchema))
		w.texts, w.options.Converter, w.options.WithoutWebhook = nil, nil, true
		return w, withWebhook
	}
	t.Run("one stored version", func(t *testing.T) {
		w, _ := setUp(t)
		w.wantProblem(w.plan(migrations.Refused).Problems, migrations.CodeUnaccountedField, "spec.hint", "a")
	})
	for name, migration := range map[string]string{"no Migration": "", "one that lacks a step": stepsWithoutHint} {
		t.Run("two, and "+name, func(t *testing.T) {
			w, withWebhook := setUp(t)
			w.replaceCRD("v1", withWebhook(w.crd("v2", newSchema, "v1", oldSchema)))
			if migration != "" {
				w.migration("v1", "v2", migration)
			}
			unchanged := w.snapshot()
			w.wantProblem(w.plan(migrations.Ready).Warnings, migrations.CodeUnchecked, "stored in another version")
			if migration != "" && !w.holds() { // others may have written under the bridge, so it takes a rollback
				w.wantProblem(w.migrate(migrations.Unfinished).Problems, migrations.CodeUnaccountedField, "spec.hint", "a")
				w.rollback(migrations.RolledBack)
				w.wantStored("a", "v1", oldContent)
				return
			}
			w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeUnaccountedField, "spec.hint", "a")
			unchanged()
		})
	}
}

func TestAWriteThatAdmissionMakesInvalidEndsInARetreat(t *testing.T) {
	w := newWorld(t)
	w.migration("v1", "v2", steps)
	_, withWebhook := w.serve()
	w.install(withWebhook(w.crd("v1", oldSchema, "v2", newSchema)))
	w.populate("v1", "a")
	w.to(withWebhook(w.crd("v2", newSchema, "v1", oldSchema)))
	w.admit(stripReplicas)
	unchanged := w.snapshot()
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeWriteFailed, "spec.replicas: Required value", "a")
	unchanged()
	w.options.BypassWebhooks = true
	w.migrate(migrations.Migrated)
}

var stepsWithoutHint = strings.Replace(steps, "- move: {from: spec.hint, to: status.hint}\n", "", 1)

func (q *quietCluster) planAndMigrate() (verdict string) {
	unchanged := q.snapshot()
	plan, err := migrations.Plan(q.Context(), q.config, q.options)
	q.wantReport(plan, err)
	unchanged()
	said, allowed := string(plan.Outcome), []migrations.Outcome{plan.Outcome}
	if plan.Outcome == migrations.Ready {
		allowed = []migrations.Outcome{migrations.Migrated}
	}
	if plan.Outcome == migrations.Ready && (hasCode(plan.Warnings, migrations.CodeUnchecked) || hasCode(plan.Warnings, migrations.CodeOwnersUnchecked)) {
		said, allowed = "could not judge all", append(allowed, migrations.Refused)
	}
	run, err := migrations.Migrate(q.Context(), q.config, q.options)
	q.wantReport(run, err)
	if !slices.Contains(allowed, run.Outcome) {
		q.Fatalf("plan: %s, with %+v and %+v\nmigrate: %s, with %+v", said, plan.Problems, plan.Warnings, run.Outcome, run.Problems)
	}
	if run.Outcome == migrations.Refused {
		unchanged()
	}
	return fmt.Sprintf("plan: %s; migrate: %s", said, run.Outcome)
}

func (q *quietCluster) wantReport(report *migrations.Report, err error) {
	q.Helper()
	if report == nil {
		q.Fatal(err)
	}
}

// quietCluster makes one seed's cluster and command line.
type quietCluster struct {
	*world
	random *rand.Rand
}

// choose logs its choice, for the message of a failure. A choice that is given twice is twice as likely.
func (q *quietCluster) choose(what string, choices ...string) string {
	choice := choices[q.random.IntN(len(choices))]
	q.Logf("%s: %s", what, choice)
	return choice
}

// rarely is choose for a fault that two clusters in three are without.
func (q *quietCluster) rarely(what string, faults ...string) string {
	return q.choose(what, slices.Concat(faults, slices.Repeat([]string{"none"}, 2*len(faults)))...)
}

func (q *quietCluster) generate() {
	version := q.choose("the version", "v1", "v2", "v2", "v2")
	q.migration("v1", version, steps)
	afterwards := q.generateLive(version)
	q.generateObjects()
	q.generateAdmission()
	afterwards()
	q.generateTarget(version)
	q.generateOptions(version)
}

// generateLive installs the old CRD, and returns what happens to that once it has objects.
func (q *quietCluster) generateLive(version string) (afterwards func()) {
	lives := []string{"one version", "one version", "an earlier version too", "the target came first"}
	if version != "v1" {
		lives = append(lives, "a webhook", "a webhook", "a dead webhook", "two stored versions")
	}
	live := q.choose("the live CRD", lives...)
	switch live {
	case "one version":
		q.install(q.crd("v1", oldSchema))
		return func() {}
	case "an earlier version too":
		q.install(q.crd("v1", oldSchema, "v1beta1", oldSchema))
		q.populate("v1beta1", "early")
		return func() {}
	case "the target came first":
		q.install(q.crd("v1", oldSchema))
		if version == "v1" {
			return func() { q.replaceCRD("v1", q.crd("v1", newSchema)) }
		}
		return func() { q.replaceCRD("v1", q.crd("v2", newSchema, "v1", oldSchema)) }
	}
	server, withWebhook := q.serve()
	q.install(withWebhook(q.crd("v1", oldSchema, "v2", newSchema)))
	return map[string]func(){
		"a webhook": func() {}, "a dead webhook": server.Close,
		"two stored versions": func() {
			q.replaceCRD("v1", withWebhook(q.crd("v2", newSchema, "v1", oldSchema)))
			q.must(q.apply("v2", "new", newSpec))
		},
	}[live]
}

func (q *quietCluster) generateObjects() {
	q.populate("v1", "a", "b")
	switch q.rarely("an odd object", "too large a size", "no size", "in a namespace that is gone", "being deleted") {
	case "too large a size":
		q.must(q.apply("v1", "odd", "{size: 500}"))
	case "no size":
		q.must(q.apply("v1", "odd", "{note: text}"))
	case "in a namespace that is gone":
		q.leaveWithoutNamespace("gone-" + q.group[:5])
	case "being deleted":
		q.populate("v1", "odd")
		q.must(q.patch("operator", "v1", "odd", "metadata: {finalizers: [GROUP/hold]}"))
		q.must(q.widgets("v1").Delete(q.Context(), "odd", metav1.DeleteOptions{}))
	}
	if q.rarely("dependents", "one") != "none" {
		q.installParts()
		q.addPart("p", "v1", "a")
	}
}

func (q *quietCluster) generateAdmission() {
	allow := func(_, _ string) string { return "" }
	switch q.rarely("admission", "allows", "denies one", "denies the new shape", "strips a field", "is dead", "a policy on the old shape") {
	case "allows":
		q.admit(allow)
	case "denies one":
		q.admit(denyA)
	case "denies the new shape":
		q.admit(denyReplicas)
	case "strips a field":
		q.admit(stripReplicas)
	case "is dead":
		q.admit(allow).Close()
	case "a policy on the old shape":
		if q.cluster.Minor >= 30 {
			q.policy("GROUP", "widgets", "object.spec.size <= 5")
		}
	}
}

func (q *quietCluster) generateTarget(version string) {
	q.to(q.crd(version, newSchema))
	if version == "v1" || q.choose("the old version", "goes", "stays") == "goes" {
		return
	}
	target := q.crd("v2", newSchema, "v1", oldSchema)
	q.to(target)
	webhook := q.choose("the target's webhook", "none", "works", "works", "works", "is dead", "has the wrong CA", "has no Service")
	if webhook == "none" {
		return
	}
	server, withWebhook := q.serve()
	client := withWebhook(target).Spec.Conversion.Webhook.ClientConfig
	switch webhook {
	case "is dead":
		server.Close()
	case "has the wrong CA":
		other, err := certs.Issue([]string{"127.0.0.1"}, time.Now(), time.Hour)
		q.must(err)
		client.CABundle = other.CA
	case "has no Service":
		client.URL, client.Service = nil, &apiextensionsv1.ServiceReference{Namespace: namespace, Name: "absent"}
	}
}

func (q *quietCluster) generateOptions(version string) {
	switch q.choose("the Migration", append(slices.Repeat([]string{"is right"}, 8), "is not given", "lacks a step")...) {
	case "is not given":
		q.texts, q.options.Converter = nil, nil
	case "lacks a step":
		q.texts = nil
		q.migration("v1", version, stepsWithoutHint)
	}
	switch q.choose("the webhook option", "none", "none", "host", "host", "without") {
	case "host":
		q.host()
	case "without":
		q.options.WithoutWebhook = true
	}
	if q.rarely("--stop", "given") != "none" {
		q.operator()
	}
	q.options.BypassWebhooks = q.rarely("--bypass-webhooks", "given") != "none"
}
