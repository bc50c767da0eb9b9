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

func TestHelmRollsBackAnUpgradeThatFailsAfterTheHook(t *testing.T) {
	t.Parallel()
	for helm, rollBack := range helms {
		t.Run(helm, func(t *testing.T) {
			n := newHookedRelease(t, "late-"+helm, "templates", helm)
			n.sh(`echo '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"Not_A_Name"}}' > chart/templates/broken.yaml`)
			if out, err := n.cluster.Shell(t, n.script("helm upgrade app chart -n $NS --timeout 2m "+rollBack)).CombinedOutput(); err == nil || !strings.Contains(string(out), "has been rolled back") {
				t.Fatalf("with a broken template: %v\n%s", err, out)
			}
			n.want("crdshift history -n $NS caches.$NS.example.com | grep -c rolledBack", "1")
			n.want(showCaches, oldCaches)
			n.want(showOperator, "1 of 1.0.0")
		})
	}
}

// The earlier hook was made before anyone needed --owned-resource.
func TestHelmRollbackAcrossVersionsFixesTheDependents(t *testing.T) {
	n := newHookedRelease(t, "back-across", "crds", "helm")
	n.moveToV2()
	n.generateHook("--owned-resource configmaps")
	n.addChild()
	n.sh("helm upgrade app chart -n $NS")
	n.want(showOwner, "v2")
	n.sh("helm rollback app -n $NS")
	n.want(at("v1", showCaches), oldCaches)
	n.want(showOwner, "v1")
}

func TestASecondReleaseOfAnEarlierChartUndoesNothing(t *testing.T) {
	n := newHookedRelease(t, "second", "crds", "helm3")
	n.sh("helm upgrade app chart -n $NS; rm old/templates/operator.yaml")
	if out, err := n.cluster.Shell(t, n.script("helm install green old -n $NS")).CombinedOutput(); err == nil {
		t.Errorf("it was installed:\n%s", out)
	}
	if message := n.lastJob().terminationMessage; !strings.Contains(message, "second/green has not made") {
		t.Errorf("the hook says %q", message)
	}
	n.want(showCaches, newCaches)
}
