//go:build e2e

package manifests_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// helms are the programs under test, with their flag for a rollback after a failed upgrade.
var helms = map[string]string{"helm": "--rollback-on-failure", "helm3": "--atomic"}

const showConversion = `kubectl get crd caches.$NS.example.com -o jsonpath='{.spec.conversion.strategy} {..clientConfig.service.name}'`

// at makes a script read Caches at one version, whatever kubectl has cached.
func at(version, script string) string {
	return strings.Replace(script, "kubectl get -n $NS caches.", "kubectl --cache-dir $(mktemp -d ./cache.XXXX) get -n $NS caches."+version+".", 1)
}

// moveToV2 turns the example's release into one that replaces v1 by v2.
func (n *node) moveToV2() {
	n.sh(`sed -i.bak -e 's/name: v1/name: v2/' -e 's/to: v1/to: v2/' migration.yaml chart/*/crd.yaml; rm chart/*/crd.yaml.bak`)
}

// readAtV1 lists the Caches at v1 over and over, until a read fails; each has to
// give the old content, but for the field that the Migration removes. A read may fail
// only once the Job has taken its webhook off and v2 is served. A rollback has no webhook, so under
// that an object shows in the shape that it has reached. stop says how many succeeded, and whether one failed.
func (n *node) readAtV1(mayRollBack bool) (stop func() (reads int, ended bool)) {
	client, group := dynamic.NewForConfigOrDie(n.cluster.Config), n.namespace+".example.com"
	ctx, cancel := context.WithCancel(n.Context())
	list := func(version string) (string, error) {
		caches, err := client.Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: "caches"}).List(ctx, metav1.ListOptions{})
		if err != nil {
			return "", err
		}
		var text strings.Builder
		for _, cache := range caches.Items {
			text.Write(must(json.Marshal(cache.Object["spec"])))
			text.Write(must(json.Marshal(cache.Object["status"])))
		}
		return text.String(), nil
	}
	hosting := func() bool {
		crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
		live, err := client.Resource(crds).Get(ctx, "caches."+group, metav1.GetOptions{})
		if err != nil {
			return true
		}
		service, _, _ := unstructured.NestedString(live.Object, "spec", "conversion", "webhook", "clientConfig", "service", "name")
		return strings.HasPrefix(service, "migrate-")
	}
	var (
		reader sync.WaitGroup
		reads  int
		ended  bool
	)
	reader.Go(func() {
		for ; ; time.Sleep(20 * time.Millisecond) {
			got, err := list("v1")
			if err == nil && withoutProxies(got) == withoutProxies(oldCaches) {
				reads++
				continue
			}
			if inOldShape := strings.ReplaceAll(got, `"replicas"`, `"size"`); mayRollBack && err == nil && withoutProxies(inOldShape) == withoutProxies(oldCaches) {
				continue
			}
			stillHosting := hosting()
			atV2, v2Err := list("v2")
			if ended = ctx.Err() == nil; ended && (err == nil || stillHosting || atV2 != newCaches) {
				n.Errorf("at v1: %s %v\nat v2: %s %v\nthe Job's webhook is on the CRD: %t", got, err, atV2, v2Err, stillHosting)
			}
			return
		}
	})
	n.Cleanup(reader.Wait)
	return func() (int, bool) {
		cancel()
		reader.Wait()
		return reads, ended
	}
}

func withoutProxies(caches string) string { return strings.ReplaceAll(caches, `"proxies":1,`, "") }

const showOwner = "kubectl get -n $NS configmap child -o jsonpath={..ownerReferences[0].apiVersion} | cut -d/ -f2"

// addChild gives the first Cache a dependent.
func (n *node) addChild() {
	n.sh(`uid=$(kubectl get -n $NS caches.$NS.example.com c1 -o jsonpath={.metadata.uid})
				kubectl create --validate=false -n $NS -f - <<END
{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "child",
 "ownerReferences": [{"apiVersion": "$NS.example.com/v1", "kind": "Cache", "name": "c1", "uid": "$uid"}]}}
END`)
}

func TestHelmUpgradeAcrossVersions(t *testing.T) {
	t.Parallel()
	for helm, rollbackFlag := range helms {
		t.Run(helm, func(t *testing.T) {
			n := newRelease(t, "hosted-"+helm, "templates")
			n.helm = helm
			n.moveToV2()
			n.generateHook("--host-webhook --port 10250 --owned-resource configmaps")
			n.sh("helm install app old -n $NS")
			n.createOldCaches()
			n.addChild()
			oldCRD, upgrade := n.sh(showCRD), "helm upgrade app chart -n $NS --timeout 2m "+rollbackFlag

			migrated, stop := n.refuseSecondCache(), n.readAtV1(true)
			if out, err := n.cluster.Shell(t, n.script(upgrade)).CombinedOutput(); err == nil || !strings.Contains(string(out), "pre-upgrade hooks failed") {
				t.Fatalf("with a failing hook: %v\n%s", err, out)
			}
			if job := n.lastJob(); job.exitCode != 1 || !strings.Contains(job.terminationMessage, "c2 is frozen") || migrated.Load() == 0 {
				t.Errorf("want a failure halfway, with its cause: exit %d, %d writes, message %q", job.exitCode, migrated.Load(), job.terminationMessage)
			}
			if reads, ended := stop(); reads == 0 || ended {
				t.Errorf("a hook that rolls back has to fail no read: %d succeeded", reads)
			}
			n.want(at("v1", showCaches), oldCaches)
			n.want(showCRD, oldCRD)
			n.want(showOwner, "v1")
			n.want(showOperator, "1 of 1.0.0")
			n.sh("kubectl delete validatingwebhookconfiguration $NS")

			stop = n.readAtV1(false)
			n.sh(upgrade)
			if reads, ended := stop(); reads == 0 || !ended {
				t.Errorf("want reads at v1 until it goes: %d succeeded", reads)
			}
			n.want(at("v2", showCaches), newCaches)
			n.want(showConversion, "None")
			n.want(showOwner, "v2")
			n.want(showOperator, "1 of 2.0.0")
			n.want("kubectl get -n $NS services -o name", "")
		})
	}
}

func TestTheNextPodTakesOverFromOneKilledWhileHosting(t *testing.T) {
	n := newNode(t, "killed")
	n.copy("../../examples/helm")
	n.sh("kubectl apply -f old-crd.yaml")
	n.createOldCaches()
	n.moveToV2()
	var once sync.Once
	n.admitMigrated(func(name string) bool {
		if name == "c2" {
			once.Do(func() { _ = n.running.Load().Kill() })
		}
		return true
	})
	n.sh(`crdshift manifests job -m migration.yaml --crd chart/templates/crd.yaml --image $IMAGE -n $NS --settle 100ms --concurrency 1 --host-webhook --owned-resource none \
		--label team=a --annotation note=b --toleration spot:NoSchedule --node-selector pool=system --limits memory=128Mi | kubectl apply -f -`)
	n.runJob()
	if len(n.jobs) != 2 || n.jobs[0].exitCode != killed {
		t.Errorf("want a pod that was killed, and one more: %+v", n.jobs)
	}
	n.want(at("v2", showCaches), newCaches)
	n.want(showConversion, "None")
}
