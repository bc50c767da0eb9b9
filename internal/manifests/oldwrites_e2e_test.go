//go:build e2e

package manifests_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// The webhook keeps its own certificate, and it and the Jobs have only the permissions that were generated.
func TestTheJobExpandsAndTheNextContracts(t *testing.T) {
	n := newNode(t, "expand")
	n.copy("../../examples/helm")
	n.sh("mv chart/templates/crd.yaml .; kubectl apply --server-side -f old-crd.yaml")
	n.createOldCaches()
	const files = "-m migration.yaml --crd crd.yaml"
	n.sh("crdshift manifests webhook " + files + " --image $IMAGE -n $NS --name admit --accept-old-writes | kubectl apply -f -")
	var backends atomic.Pointer[[]replica]
	port := must(n.proxy(t.Context(), "admit", &backends))
	backends.Store(&[]replica{n.startReplica("admit")})
	n.runWorkloads()
	service := fmt.Sprintf(" --webhook-service $NS/admit:%d", port)
	runJob := func(name, flags string) string {
		n.sh(fmt.Sprintf(`crdshift manifests job %s --image $IMAGE -n $NS --name %s --settle 100ms %s | kubectl apply -f -
			kubectl wait -n $NS --for condition=Complete --timeout 1m job -l app.kubernetes.io/instance=%[2]s`, files, name, flags))
		return n.lastJob().log
	}
	if log := runJob("expand", "--accept-old-writes"+service); strings.Contains(log, "Warning AdmissionFailing") || !strings.Contains(log, "kubectl: 2 objects") {
		t.Errorf("the Job says:\n%s", log)
	}
	n.createOldCaches()
	n.want(showCaches, newCaches)
	n.want("crdshift status caches.$NS.example.com | grep -o 'kubectl.*, to 2 objects' | xargs", "kubectl, to 2 objects kubectl-patch, to 2 objects")

	// What expand prints is what the Job has installed, and the other commands see through it.
	n.sh("crdshift expand --old-crd old-crd.yaml " + files + service + ` >expanded.yaml
		kubectl diff --server-side --force-conflicts -f expanded.yaml
		kubectl apply --server-side --field-manager=helm --dry-run=server -f expanded.yaml
		crdshift diff cluster crd.yaml; crdshift diff crd.yaml expanded.yaml`)
	n.want("(crdshift doctor "+files+" || true) | grep -c 'StaleCRD\\|HiddenData\\|OldManifest' || true", "0")
	n.want("crdshift migrate -m migration.yaml --crd expanded.yaml -n $NS | tail -1", "Nothing to do.")

	if log := runJob("contract", ""); !strings.Contains(log, "the last write of kubectl was in an old shape") {
		t.Errorf("the Job says:\n%s", log)
	}
	n.want("kubectl get mutatingwebhookconfiguration crdshift-caches.$NS.example.com --ignore-not-found", "")
	n.want("kubectl diff --server-side --force-conflicts -f crd.yaml", "")

	// For a Git repository that owns the CRD.
	n.sh("kubectl apply --server-side --force-conflicts -f expanded.yaml")
	testcluster.Eventually(t, func() error {
		return n.cluster.Shell(t, n.script(`kubectl patch -n $NS caches.$NS.example.com c1 --type=merge -p '{"spec":{"size":7}}'
			kubectl get -n $NS caches.$NS.example.com c1 -o jsonpath={.spec} | grep -x '{"replicas":7}'`)).Run()
	})
}
