//go:build e2e

package manifests_test

import (
	"strings"
	"testing"
)

// newHookedRelease installs the old chart, with a hook of its own, and creates its objects.
func newHookedRelease(t *testing.T, namespace, crdDir, helm string) *node {
	n := newRelease(t, namespace, crdDir)
	n.helm = helm
	n.sh(`crdshift manifests job --crd old/*/crd.yaml --image $IMAGE --hook helm --settle 100ms --stop deployment/cache-operator > old/templates/migrate.yaml
		helm install app old -n $NS`)
	n.createOldCaches()
	return n
}

func TestHelmRollbackAfterEdits(t *testing.T) {
	t.Parallel()
	for helm := range helms {
		for _, crdDir := range []string{"templates", "crds"} {
			t.Run(helm+" with the CRD under "+crdDir, func(t *testing.T) {
				n := newHookedRelease(t, "back-"+helm+"-"+crdDir, crdDir, helm)
				oldCRD := n.sh(showCRD)
				n.sh(`helm upgrade app chart -n $NS
					kubectl patch -n $NS caches.$NS.example.com c1 --type=merge -p '{"spec":{"replicas":7}}'
					echo "{\"apiVersion\":\"$NS.example.com/v1\",\"kind\":\"Cache\",\"metadata\":{\"name\":\"c3\"},\"spec\":{\"replicas\":3}}" | kubectl create --validate=false -n $NS -f -
					helm rollback app -n $NS`)
				n.want(showCaches, strings.Replace(oldCaches, `"size":1`, `"size":7`, 1)+`{"size":3}`)
				n.want(showCRD, oldCRD)
				n.want(showOperator, "1 of 1.0.0")
				n.sh("crdshift status caches.$NS.example.com")

				n.sh("helm upgrade app chart -n $NS")
				n.want(showCaches, strings.Replace(newCaches, `"replicas":1`, `"replicas":7`, 1)+`{"replicas":3}`)
			})
		}
	}
}

func TestASecondReleaseOfAnEarlierChartUndoesNothing(t *testing.T) {
	n := newHookedRelease(t, "second", "crds", "helm3")
	n.sh("helm upgrade app chart -n $NS; rm old/templates/{operator,role}.yaml")
	if out, err := n.cluster.Shell(t, n.script("helm install green old -n $NS")).CombinedOutput(); err == nil {
		t.Errorf("it was installed:\n%s", out)
	}
	if message := n.lastJob().terminationMessage; !strings.Contains(message, "second/green has not made") {
		t.Errorf("the hook says %q", message)
	}
	n.want(showCaches, newCaches)
}
