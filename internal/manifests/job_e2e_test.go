//go:build e2e

package manifests_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

const (
	showCaches   = `kubectl get -n $NS caches.$NS.example.com -o jsonpath='{range .items[*]}{.spec}{.status}{end}'`
	oldCaches    = `{"size":1}{"proxies":1,"ready":1}{"size":2}{"proxies":1,"ready":2}`
	newCaches    = `{"replicas":1}{"ready":1}{"replicas":2}{"ready":2}`
	showOperator = `kubectl get -n $NS deployment cache-operator -o jsonpath='{.spec.replicas} {..image}' | sed 's/ .*:/ of /'`
	showCRD      = `kubectl get crd caches.$NS.example.com -o jsonpath={.spec}`
	upgrade      = "helm upgrade --install app chart -n $NS --timeout 2m --rollback-on-failure"
)

// newRelease lays out the example as chart/, with its CRD in crdDir and the hook
// generated, and its predecessor as old/.
func newRelease(t *testing.T, namespace, crdDir string) *node {
	n := newNode(t, namespace)
	n.copy("../../examples/helm")
	n.sh(strings.ReplaceAll(`
		mv chart/templates/crd.yaml .; mkdir -p chart/DIR; cp -R chart old; cp crd.yaml chart/DIR/
		cp old-crd.yaml old/DIR/crd.yaml; sed -i.bak 's/^version: .*/version: 1.0.0/' old/Chart.yaml`, "DIR", crdDir))
	n.generateHook("")
	n.runWorkloads()
	return n
}

func (n *node) generateHook(flags string) {
	n.sh(`crdshift manifests job -m migration.yaml --crd chart/*/crd.yaml --image $IMAGE --image-value crdshift.image \
		--hook helm --settle 100ms ` + flags + ` > chart/templates/migrate.yaml`)
}

func (n *node) createOldCaches() {
	n.sh(`timeout 120 sh -c "until kubectl wait --for condition=Established crd/caches.$NS.example.com; do sleep 1; done"
		for i in 1 2; do
			echo "{\"apiVersion\":\"$NS.example.com/v1\",\"kind\":\"Cache\",\"metadata\":{\"name\":\"c$i\"},\"spec\":{\"size\":$i}}" | kubectl apply --server-side --validate=false -n $NS -f -
			kubectl patch -n $NS caches.$NS.example.com c$i --subresource=status --type=merge -p "{\"status\":{\"ready\":$i,\"proxies\":1}}"
		done`)
}

// refuseSecondCache installs an admission webhook that lets the migrator's
// checks pass, and then refuses its write to one of the objects.
func (n *node) refuseSecondCache() (migrated *atomic.Int32) {
	migrated = new(atomic.Int32)
	n.admitMigrated(func(name string) bool {
		if name != "c2" {
			migrated.Add(1)
		}
		return name != "c2"
	})
	return migrated
}

// admitMigrated installs an admission webhook that asks allow about each real write of a Cache in the new shape.
func (n *node) admitMigrated(allow func(name string) bool) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			n.Error(err)
			return
		}
		request := review.Request
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
		if !*request.DryRun && strings.Contains(string(request.Object.Raw), `"replicas"`) && !allow(request.Name) {
			review.Response.Allowed, review.Response.Result = false, &metav1.Status{Message: request.Name + " is frozen"}
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	n.Cleanup(server.Close)
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	n.sh(fmt.Sprintf(`kubectl apply --validate=false -f - <<END
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- {name: freeze.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "%s", caBundle: %s},
   rules: [{operations: [UPDATE], apiGroups: [$NS.example.com], apiVersions: ["*"], resources: [caches]}]}
END`, server.URL, ca))
}

func TestHelmUpgrade(t *testing.T) {
	t.Parallel()
	for _, crdDir := range []string{"templates", "crds"} {
		t.Run("the CRD under "+crdDir, func(t *testing.T) {
			n := newRelease(t, "upgrade-"+crdDir, crdDir)
			n.sh("helm install app old -n $NS")
			n.createOldCaches()
			oldCRD := n.sh(showCRD)

			migrated := n.refuseSecondCache()
			failing := upgrade
			if crdDir == "crds" { // with no help from Helm's own rollback
				failing = strings.TrimSuffix(upgrade, " --rollback-on-failure")
			}
			if out, err := n.cluster.Shell(t, n.script(failing)).CombinedOutput(); err == nil || !strings.Contains(string(out), "pre-upgrade hooks failed") {
				t.Fatalf("with a failing hook: %v\n%s", err, out)
			}
			if job := n.lastJob(); job.exitCode != 1 || !strings.Contains(job.terminationMessage, "c2 is frozen") || migrated.Load() == 0 {
				t.Errorf("want a failure halfway, with its cause: exit %d, %d writes, message %q", job.exitCode, migrated.Load(), job.terminationMessage)
			}
			n.want(showCaches, oldCaches)
			n.want(showCRD, oldCRD)
			n.want(showOperator, "1 of 1.0.0")
			n.want("kubectl get -n $NS jobs -o name | wc -l | tr -d ' '", "1") // for its log
			n.sh("kubectl delete validatingwebhookconfiguration $NS")

			n.sh(upgrade)
			n.want(showCaches, newCaches)
			n.want(showOperator, "1 of 2.0.0")
			n.mu.Lock()
			if len(n.stoppedImages) == 0 || slices.ContainsFunc(n.stoppedImages, func(image string) bool { return !strings.HasSuffix(image, ":1.0.0") }) {
				t.Errorf("want the old operator stopped, and only that: %v", n.stoppedImages)
			}
			n.mu.Unlock()
			n.want("kubectl get -A job,sa,cm,role,rolebinding,clusterrole,clusterrolebinding -l app.kubernetes.io/instance=migrate-$NS-example-com -o name", "")

			// The next release changes the CRD again, and has no new Migration.
			n.sh(`sed -i.bak 's/^version: .*/version: 2.1.0/' chart/Chart.yaml
				sed 's/required: \[replicas\]/description: Changed/' crd.yaml > chart/` + crdDir + `/crd.yaml`)
			n.generateHook("")
			n.sh(upgrade)
			n.want(showCaches, newCaches)
			n.want(showOperator, "1 of 2.1.0")
			n.want(showCRD+" | grep -c Changed", "1")
			n.want("crdshift doctor --crd chart/*/crd.yaml", "")
		})
	}
}

// A chart that already has the hook may be someone's first install.
func TestHelmInstall(t *testing.T) {
	t.Parallel()
	for _, crdDir := range []string{"templates", "crds"} {
		t.Run("the CRD under "+crdDir, func(t *testing.T) {
			n := newRelease(t, "install-"+crdDir, crdDir)
			// Without server-side apply, as in Helm 3, Helm fails on a CRD that is already there.
			n.sh("helm install app chart -n $NS --server-side=false")
			if job := n.lastJob(); job.exitCode != 0 {
				t.Errorf("the hook's exit status is %d", job.exitCode)
			}
			n.sh(upgrade)
			n.want(showOperator, "1 of 2.0.0")
			n.want(showCRD+" | grep -c replicas", "1")
		})
	}
}

func TestTheBackupOutlivesTheHook(t *testing.T) {
	n := newRelease(t, "backup", "crds")
	n.sh("helm install app old -n $NS")
	n.createOldCaches()
	n.sh(upgrade + "; " + upgrade + "; helm uninstall app -n $NS")
	n.want(showCaches, newCaches)
	n.sh("crdshift rollback caches.$NS.example.com")
	n.want(showCaches, oldCaches)
}

func TestAPlainJobWithEveryPermission(t *testing.T) {
	n := newNode(t, "plain")
	n.copy("../../examples/helm")
	n.sh("kubectl apply -f old-crd.yaml")
	n.createOldCaches()
	n.refuseSecondCache()
	n.sh(`crdshift manifests job -m migration.yaml --crd chart/templates/crd.yaml --image $IMAGE -n $NS \
		--bypass-webhooks --fix-owner-references --owned-resource configmaps --settle 100ms --concurrency 2 --qps 100 | kubectl apply -f -`)
	n.runJob()
	n.want(showCaches, newCaches)
}

func TestAJobAcrossVersionsWithoutAWebhook(t *testing.T) {
	n := newNode(t, "across")
	n.copy("../../examples/helm")
	n.sh("kubectl apply -f old-crd.yaml")
	n.createOldCaches()
	n.sh(`sed -i.bak -e 's/name: v1/name: v2/' -e 's/to: v1/to: v2/' migration.yaml chart/templates/crd.yaml
		crdshift manifests job -m migration.yaml --crd chart/templates/crd.yaml --image $IMAGE -n $NS --settle 100ms --owned-resource none | kubectl apply -f -`)
	n.runJob()
	n.want(strings.Replace(showCaches, "caches.", "caches.v2.", 1), newCaches)
}

func TestHelmAdoptsTheCRDThatAnEmitNeeded(t *testing.T) {
	n := newRelease(t, "emit", "templates")
	n.sh("helm install app old -n $NS")
	n.createOldCaches()
	n.sh(`sed -e s/caches/pools/ -e s/Cache/Pool/ crd.yaml > chart/templates/pools.yaml
		cat >> migration.yaml <<END
  - emit: "{'apiVersion': '$NS.example.com/v1', 'kind': 'Pool', 'metadata': {'name': self.metadata.name}, 'spec': {'replicas': 1}}"
    when: "!has(self.metadata.labels)"
  - set: {metadata.labels.pooled: "'yes'"}
END
		crdshift manifests job -m migration.yaml --crd crd.yaml --crd chart/templates/pools.yaml --image $IMAGE --hook helm --settle 100ms > chart/templates/migrate.yaml`)
	n.sh(upgrade)
	n.sh(upgrade)
	n.want("kubectl get -n $NS pools.$NS.example.com -o jsonpath={.items[*].metadata.name}", "c1 c2")
}

// runJob runs the namespace's one Job, which has to succeed.
func (n *node) runJob() {
	n.Helper()
	n.runWorkloads()
	testcluster.Eventually(n, func() error {
		if n.sh("kubectl get -n $NS jobs -o jsonpath={..startTime}") == "" {
			return errors.New("the Job has not ended")
		}
		return nil
	})
	if job := n.lastJob(); job.exitCode != 0 {
		n.Fatalf("exit status %d", job.exitCode)
	}
}

func TestBracesStayTextInAChart(t *testing.T) {
	n := newNode(t, "braces")
	n.copy("../../examples/helm")
	n.sh(`echo '  - default: {path: spec.motd, value: "{{ .Values.replicas }}"}' >> migration.yaml
		crdshift manifests job -m migration.yaml --crd old-crd.yaml --image 'r/{{x}}' --image-value crdshift.image \
			--image-pull-secret '{{ fail "no" }}' --annotation 'note={{{ .Release.Name }}' --hook helm > chart/templates/migrate.yaml`)
	const render = "helm template chart -s templates/migrate.yaml "
	n.sh(render + "| awk '/1-migration.yaml.gz:/ {print $2}' | base64 -d | gunzip | cmp - migration.yaml")
	n.want(render+"| grep -o -e 'r/{{x}}' -e '{{ fail .*}}' | head -2", "r/{{x}}\n{{ fail \\\"no\\\" }}")
	n.want(render+"| grep -o 'note: .*' | sort -u", "note: '{{{ .Release.Name }}'")
	n.want(render+"--set crdshift.image=mirror/crdshift | grep -o 'image: .*' | uniq", `image: "mirror/crdshift"`)
}
