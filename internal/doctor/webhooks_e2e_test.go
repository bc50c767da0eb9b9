//go:build e2e

package doctor_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/crdshift/crdshift/internal/doctor"
	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/internal/webhook/certs"
)

const (
	toService = "service: {namespace: NS, name: hook, port: 9443}"
	service   = "{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{name: https, port: 9443}]}}"
	podSpec   = "{containers: [{name: main, image: example.com/hook:1}]}"
	pod       = "{apiVersion: v1, kind: Pod, metadata: {name: hook-1, labels: {app: hook}}, spec: " + podSpec + "}"
	// The address is only read, never dialled. Endpoints may not be on loopback.
	endpoints = `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: hook, labels: {kubernetes.io/service-name: hook}},
  addressType: IPv4, ports: [{name: https, port: 9443}], endpoints: [{addresses: [192.0.2.1], conditions: {ready: true}}]}`
)

func deployment(replicas int) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: hook},
  spec: {replicas: %d, selector: {matchLabels: {app: hook}}, template: {metadata: {labels: {app: hook}}, spec: %s}}}`, replicas, podSpec)
}

func hookConfiguration(kind, operation, group, resource, client string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: NS},
  webhooks: [{name: hook.GROUP, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 2, clientConfig: {%s},
    rules: [{operations: [%s], apiGroups: ['%s'], apiVersions: ['*'], resources: ['%s']}]}]}`, kind, client, operation, group, resource)
}

func caBundle(t *testing.T, issued time.Time) string {
	pair, err := certs.Issue([]string{"hook"}, issued, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	// Escaped, so that no part of the text is taken for a site's placeholder.
	text := base64.StdEncoding.EncodeToString(pair.CA)
	return `, caBundle: "` + strings.NewReplacer("N", `\x4e`, "G", `\x47`, "D", `\x44`).Replace(text) + `"`
}

func TestWebhookUnreachable(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, sized)))
	point := func(client string) { s.apply(hookConfiguration("Mutating", "UPDATE", "GROUP", "*", client)) }

	point(strings.Replace(toService, "9443", "9444", 1))
	s.apply(service, deployment(0))
	s.cure(s.finds(named, doctor.WebhookUnreachable, "MutatingWebhookConfiguration NS", "has no port 9444"))
	s.cure(s.finds(named, doctor.WebhookUnreachable, "no ready endpoint", "Deployment hook is scaled to 0"))

	s.apply(pod, strings.Replace(endpoints, "ready: true", "ready: false", 1))
	s.sh(`kubectl patch -n NS pod hook-1 --subresource=status --type=merge -p '{"status":{"containerStatuses":[
		{"name":"main","image":"example.com/hook:1","imageID":"","ready":false,"restartCount":0,"state":{"waiting":{"reason":"ImagePullBackOff"}}}]}}'`)
	f := s.finds(named, doctor.WebhookUnreachable, "no ready endpoint", "Pod hook-1: ImagePullBackOff")
	crds, _ := crd.Load(s.expand("DIR/installed.yaml"))
	cluster, err := hazard.NewCluster(s.cluster.Config, "")
	if err != nil {
		t.Fatal(err)
	}
	if forPlan := cluster.Admission(t.Context(), crds[0]); len(forPlan) != 1 || !forPlan[0].Blocks || forPlan[0].Cause != f.Object+": "+f.Cause {
		t.Errorf("plan is told: %+v", forPlan)
	}

	s.apply(endpoints)
	s.finds(named, doctor.WebhookUnreachable, "caBundle is empty")
	point(toService + ", caBundle: Cg==")
	s.finds(named, doctor.WebhookUnreachable, "no PEM certificate")
	point(toService + caBundle(t, time.Now().Add(-2*time.Hour)))
	s.finds(named, doctor.WebhookUnreachable, "no certificate in its caBundle is valid now")
	point(toService + caBundle(t, time.Now()))
	s.healthy(named)
}

func TestWebhookWithTheWrongCA(t *testing.T) {
	s := parallelSite(t)
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	s.install(widgets(version("v1", stored, sized)))
	s.apply(widget("name: a", "size: 1"), hookConfiguration("Validating", "UPDATE", "GROUP", "widgets", "url: '"+server.URL+"'"+caBundle(t, time.Now())))
	s.finds(named, doctor.WebhookUnreachable, "a dry run on Widget NS/a", "unknown authority")
}

// It blocks pods everywhere, so it runs alone, and can look at the whole cluster.
func TestWebhookDeadlock(t *testing.T) {
	s := newSite(t)
	s.healthy("")
	blocking := hookConfiguration("Mutating", "CREATE", "", "pods", toService)
	s.write("pod.yaml", "---\n"+pod)
	podsAre := func(want string) {
		testcluster.Eventually(t, func() error {
			if got := s.sh("kubectl create -n NS --validate=false --dry-run=server -f DIR/pod.yaml 2>&1 || true"); !strings.Contains(got, want) {
				return fmt.Errorf("creating a pod: %s", got)
			}
			return nil
		})
	}

	s.apply(blocking)
	podsAre("failed calling webhook")
	s.cure(s.finds("", doctor.WebhookDeadlock, "Service NS/hook does not exist", "creation of pods in namespace NS"))
	podsAre("created")
	s.healthy("")

	s.apply(service, deployment(1), blocking)
	podsAre("failed calling webhook")
	s.cure(s.finds("", doctor.WebhookDeadlock, "no ready endpoint"))
	podsAre("created")
	if report := s.doctor(""); len(report.Findings) != 1 || report.Findings[0].Code != doctor.WebhookUnreachable {
		t.Errorf("want it unreachable still, and no more:\n%s", printed(report))
	}
	s.sh("kubectl delete mutatingwebhookconfiguration NS")
}
