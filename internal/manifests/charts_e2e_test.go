//go:build e2e

package manifests_test

import (
	"strings"
	"testing"
)

// holdCache puts a Cache among a chart's templates.
func (n *node) holdCache(chart, version, spec string) {
	n.sh(`cat > ` + chart + `/templates/cache.yaml <<END
apiVersion: $NS.example.com/` + version + `
kind: Cache
metadata: {name: own, annotations: {helm.sh/resource-policy: keep}}
spec: ` + spec + `
END`)
}

func TestAChartThatHoldsAnObjectOfItsOwnKind(t *testing.T) {
	t.Parallel()
	const showUID = "kubectl get -n $NS caches.$NS.example.com own -o jsonpath={.metadata.uid}"
	for helm := range helms {
		t.Run(helm, func(t *testing.T) {
			n := newRelease(t, "holds-"+helm, "crds")
			n.helm = helm
			n.holdCache("old", "v1", "{size: 1}")
			n.sh("helm install app old -n $NS")
			uid := n.sh(showUID)

			// Within a version, the template just takes the new shape.
			n.holdCache("chart", "v1", "{replicas: 2}")
			n.sh("helm upgrade app chart -n $NS")
			n.want(showCaches, `{"replicas":2}`)

			// Helm looks up a new version before any hook could serve it.
			n.sh(`sed -i.bak 's/name: v1/name: v2/' chart/crds/crd.yaml; rm chart/crds/*.bak
				sed -i.bak -e 's/to: v1/to: v2/' -e '/steps:/,$d' migration.yaml`)
			n.generateHook("--owned-resource none")
			n.holdCache("chart", "v2", "{replicas: 2}")
			if out, err := n.cluster.Shell(t, n.script("helm upgrade app chart -n $NS")).CombinedOutput(); err == nil || !strings.Contains(string(out), "no matches for kind") {
				t.Fatalf("with an object at a version that is not served yet: %v\n%s", err, out)
			}
			// So one upgrade leaves the object out, and the next adopts it.
			n.sh(`mv chart/templates/cache.yaml .; helm upgrade app chart -n $NS
				mv cache.yaml chart/templates/; helm upgrade app chart -n $NS`)
			n.want(at("v2", showCaches), `{"replicas":2}`)
			n.want(at("v2", showUID), uid)
			n.want("helm get manifest app -n $NS | grep -c 'name: own'", "1")
		})
	}
}

func TestHelm4InstallsCRDsBeforeTheHook(t *testing.T) {
	n := newRelease(t, "reinstall", "crds")
	n.sh("helm install app old -n $NS")
	n.createOldCaches()
	n.sh("helm uninstall app -n $NS")

	// With no hook, to see what it would find.
	n.sh("helm install app chart -n $NS --no-hooks --skip-crds; helm uninstall app -n $NS")
	n.want(showCaches, oldCaches)
	n.sh("helm install app chart -n $NS --no-hooks; helm uninstall app -n $NS")
	n.want(showCRD+" | grep -c replicas", "1")

	n.sh("helm install app chart -n $NS")
	n.want(showCaches, newCaches)
}
