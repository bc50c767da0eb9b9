//go:build e2e

package doctor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/crdshift/crdshift/internal/doctor"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func newUpgrade(t *testing.T) *site {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, "properties: {count: {type: integer}}")))
	s.apply(widget("name: a", "count: 1"), deployment(2))
	s.write("new.yaml", widgets(version("v1", stored, sized)))
	s.write("migration.yaml", migration("{move: {from: spec.count, to: spec.size}}"))
	return s
}

// killMigration starts a run that can never finish, and kills it once a probe prints a text.
func (s *site) killMigration(flags, probe, text string) {
	run := s.cluster.Shell(s, s.expand("exec crdshift migrate -n NS --settle 1h "+release+" "+flags))
	if err := run.Start(); err != nil {
		s.Fatal(err)
	}
	testcluster.Eventually(s, func() error {
		if got := s.sh(probe); !strings.Contains(got, text) {
			return fmt.Errorf("%s lacks %q: %s", probe, text, got)
		}
		return nil
	})
	_, _ = run.Process.Kill(), run.Wait()
}

func TestAKilledMigrationIsRolledBack(t *testing.T) {
	s := newUpgrade(t)
	s.apply(service, endpoints, strings.Replace(
		hookConfiguration("Validating", "UPDATE", "GROUP", "widgets", toService+caBundle(t, time.Now())), "sideEffects", "failurePolicy: Ignore, sideEffects", 1))
	s.killMigration("--bypass-webhooks", "kubectl get validatingwebhookconfiguration NS -o yaml", "crdshift.dev/migrator")

	s.cure(s.finds(named, doctor.UnfinishedMigration, "ValidatingWebhookConfiguration NS", "still exempts"))
	if report := s.doctor(named); len(report.Findings) != 1 {
		t.Errorf("want only the run left:\n%s", printed(report))
	}
	s.cure(s.finds(named, doctor.UnfinishedMigration, "marked running", "cure:     crdshift rollback"))
	s.healthy(named)
	if got := s.sh("kubectl get -n NS widgets.GROUP/a -o jsonpath={.spec.count}"); got != "1" {
		t.Errorf("spec.count is %q", got)
	}
}

func TestAKilledMigrationIsFinished(t *testing.T) {
	s := newUpgrade(t)
	s.killMigration("--stop deployment/hook", "kubectl get -n NS deployment hook -o jsonpath={.spec.replicas}", "0")
	s.cure(s.finds(release, doctor.UnfinishedMigration, "marked running", "stopped deployments NS/hook", "cure:     crdshift migrate"))
	s.cure(s.finds(release, doctor.UnfinishedMigration, "Deployment NS/hook", "from 2 to 0"))
	s.healthy(release)
}

func TestAnExemptionLeftInAPolicy(t *testing.T) {
	s := parallelSite(t)
	if s.cluster.Minor < 30 {
		t.Skip("admission policies are on from 1.30")
	}
	s.install(widgets(version("v1", stored, sized)))
	s.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: NS}, spec: {
  matchConstraints: {resourceRules: [{operations: [UPDATE], apiGroups: [GROUP], apiVersions: ['*'], resources: [widgets]}]},
  matchConditions: [{name: own, expression: 'true'}, {name: crdshift.dev/migrator-1, expression: 'true'}], validations: [{expression: 'true'}]}}`)
	s.cure(s.finds(named, doctor.UnfinishedMigration, "ValidatingAdmissionPolicy NS", "still exempts"))
	s.healthy(named)
	if left := s.sh("kubectl get validatingadmissionpolicy NS -o jsonpath={.spec.matchConditions[*].name}"); left != "own" {
		t.Errorf("its conditions are now %q", left)
	}
}

func TestItSaysWhatThePrivateVersionMeansForClients(t *testing.T) {
	s := parallelSite(t)
	private := version(marks.PrivateVersion, stored, sized)
	s.install(widgets(private, version("v1", served, sized)))
	s.sh(`kubectl annotate crd widgets.GROUP crdshift.dev/run='{"format":1,"id":"1","state":"running"}'`)
	s.finds(named, doctor.UnfinishedMigration, "clients can read at v1, and their writes are refused")
	s.change(widgets(private, version("v1", unserved, sized)))
	s.finds(named, doctor.UnfinishedMigration, "clients get 404")
}

func TestTheOldCRDIsBack(t *testing.T) {
	s := newUpgrade(t)
	s.sh("cp DIR/installed.yaml DIR/old.yaml; crdshift migrate -n NS --settle 0 --guard=false " + release + "; crdshift status widgets.GROUP")
	for _, how := range []string{"apply --server-side --force-conflicts", "replace"} {
		s.sh("kubectl " + how + " --field-manager=gitops --validate=false -f DIR/old.yaml")
		s.finds("-n NS "+named, doctor.CRDReturned, "gitops has put an older CRD back", "spec.size")
		if got := s.sh("crdshift status -n NS || echo status $?"); !strings.Contains(got, "changed by gitops") || !strings.HasSuffix(got, "status 1") {
			t.Errorf("after kubectl %s, status prints\n%s", how, got)
		}
	}
}
