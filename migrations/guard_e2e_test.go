//go:build e2e

package migrations_test

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/migrations"
)

func TestAGuardRefusesTheOldCRD(t *testing.T) {
	w := newWorld(t)
	old, next := withReshaping(w, "a")
	w.options.Guard = true
	if _, err := w.kube().AdmissionregistrationV1().ValidatingAdmissionPolicies().List(t.Context(), metav1.ListOptions{}); err != nil {
		unchanged := w.snapshot()
		w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeGuardFailed, "1.30")
		unchanged()
		return
	}
	w.migrate(migrations.Migrated)
	inElement := next.DeepCopy()
	delete(inElement.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["allow"].Items.Schema.Properties, "cidr")
	for _, c := range []*definition{old, inElement} {
		if err := w.applyCRD(c); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "run `crdshift rollback "+w.name()) {
			t.Errorf("applying a CRD that prunes: %v", err)
		}
	}
	next.Spec.Names.ShortNames = []string{"w" + w.group[:5]}
	w.must(w.applyCRD(next))

	// The next run gets past it, and so does that release's own apply.
	third := next.DeepCopy()
	spec := third.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties
	spec["grade"] = spec["class"]
	delete(spec, "class")
	w.to(third).namedMigration("grade", "v1", "v1", move("class", "grade"))
	w.options.Guard = false
	w.migrate(migrations.Migrated)
	w.must(w.applyCRD(third))
	w.rollback(migrations.RolledBack)
	w.options.Run = w.status().LastRun.ID
	w.rollback(migrations.RolledBack)
	w.must(w.applyCRD(old))
	w.wantStored("a", "v1", unshaped())
}

func TestARunLeavesEventsAndNamesItsClusterAndUser(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	report := w.migrate(migrations.Migrated)
	equal(t, "the cluster", strings.TrimSuffix(w.config.Host, "/"), report.Cluster)
	w.rollback(migrations.RolledBack)
	events, err := w.kube().CoreV1().Events(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + w.name()})
	w.must(err)
	var reasons []string
	for _, e := range events.Items {
		reasons = append(reasons, e.Reason)
		equal(t, "whether the message names the run", true, strings.Contains(e.Message, report.Run))
	}
	equal(t, "the Events", []string{"MigrationStarted", "MigrationFinished", "RollbackStarted", "RollbackFinished"}, reasons)
	history, err := migrations.History(t.Context(), w.config, []string{w.name()}, w.options)
	w.must(err)
	equal(t, "whether the history has a user", true, history.Runs[0].User != "")
}
