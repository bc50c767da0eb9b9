//go:build e2e

package migrations_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/migrations"
)

// events returns the reasons and messages of the CRD's Events of one type.
func (w *world) events(eventType string) (reasons, messages []string) {
	events, err := w.kube().CoreV1().Events(metav1.NamespaceDefault).List(w.Context(), metav1.ListOptions{FieldSelector: "type=" + eventType + ",involvedObject.name=" + w.name()})
	w.must(err)
	for _, e := range events.Items {
		reasons, messages = append(reasons, e.Reason), append(messages, e.Message)
	}
	return reasons, messages
}

func TestARunLeavesEventsAndNamesItsClusterAndUser(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	report := w.migrate(migrations.Migrated)
	equal(t, "the cluster", strings.TrimSuffix(w.config.Host, "/"), report.Cluster)
	w.rollback(migrations.RolledBack)
	reasons, messages := w.events("Normal")
	for _, message := range messages {
		equal(t, "whether the message names the run", true, strings.Contains(message, report.Run))
	}
	equal(t, "the Events", []string{"MigrationStarted", "MigrationFinished", "RollbackStarted", "RollbackFinished"}, reasons)
	history, err := migrations.History(t.Context(), w.config, []string{w.name()}, w.options)
	w.must(err)
	equal(t, "whether the history has a user", true, history.Runs[0].User != "")
}

func TestARefusalHasAnEventAndIsFoundFromAnyNamespace(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.must(w.apply("v1", "too-big", "{size: 999}"))
	w.migrate(migrations.Refused)
	reasons, messages := w.events("Warning")
	equal(t, "the first Event", migrations.CodeInvalidObject, reasons[0])
	equal(t, "whether it names the object", true, strings.Contains(messages[0], "default/too-big"))
	w.options.Namespace = namespace
	w.wantProblem(w.status().LastReport.Problems, migrations.CodeInvalidObject, "spec.replicas", "too-big")
}
