//go:build node

package shipping

import (
	"fmt"
	"testing"
)

// helms are the programs under test, with their flag for a rollback after a failed upgrade.
var helms = map[string]string{"helm": "--rollback-on-failure", "helm3": "--atomic"}

const upgrade = "helm upgrade app new -n $NS"

// generateHooks gives both charts their hooks. The author has rendered the CRDs for a namespace that no user has.
func (p *project) generateHooks() {
	flags := ""
	if p.change != within {
		flags = "--owned-resource configmaps"
	}
	p.sh(`for r in old new; do helm template app $r -n authors-own -s templates/crd.yaml > $r-rendered.yaml; done
		crdshift manifests job --crd old-rendered.yaml --image $IMAGE --hook helm > old/templates/migrate.yaml
		crdshift manifests job -m migrations --crd new-rendered.yaml --image $IMAGE --hook helm ` + flags + ` > new/templates/migrate.yaml`)
	if p.change == kept {
		p.sh("crdshift manifests webhook -m migrations --crd new-rendered.yaml --image $IMAGE --helm --name $NS > new/templates/webhook.yaml")
	}
}

func (p *project) install() {
	p.sh(`helm install app old -n $NS; timeout 120 sh -c "until kubectl wait --for condition=Established crd/$CRD; do sleep 1; done"; kubectl apply -f old-caches`)
	p.awaitChildren()
}

// wantRelease also has the user apply the manifests for a release.
func (p *project) wantRelease(r release) {
	p.Helper()
	p.wantRunning(r)
	p.sh("kubectl apply -f " + r.chart + "-caches")
	p.wantValues(r.version, r)
}

func (p *project) rollBack() {
	p.Helper()
	p.sh("helm rollback app 1 -n $NS")
	p.wantRelease(p.old)
}

// cells each start and end at the old release.
var cells = []struct {
	name string
	play func(*project)
}{{"upgrade and rollback", func(p *project) {
	p.sh(upgrade)
	p.wantRelease(p.new)
	left := p.sh(`kubectl get -n $NS job,sa,cm,role,rolebinding -l app.kubernetes.io/component=migrate -o name
		kubectl get -n $NS secrets --field-selector type=crdshift.dev/stopped -o name`)
	if left != "" {
		p.Errorf("the hooks have left %s", left)
	}
	if p.change == kept {
		p.wantValues(p.old.version, p.old)
		if generation := p.sh("kubectl get -n $NS deployment operator -o jsonpath={.metadata.generation}"); generation != "2" {
			p.Errorf("the operator was scaled: its generation is %s", generation)
		}
	}
	p.rollBack()
}}, {"atomic", func(p *project) {
	p.fails(upgrade+" --set failsLast=true "+helms[p.helm], "has been rolled back")
	p.sh("kubectl get -n $NS job smoke-test") // the release has got that far
	p.wantRelease(p.old)
}}, {"timeout", func(p *project) {
	var paused jobPod
	out, err := p.disrupt(upgrade+" --timeout 50s", func(pod jobPod) { paused = pod; p.ctr("pause", pod.container) })
	if err == nil {
		p.Fatalf("it has not timed out:\n%s", out)
	}
	p.ctr("resume", paused.container)
	p.wantListable()
	p.fails("crdshift status $CRD", "has not finished")
	p.sh(upgrade)
	p.wantRelease(p.new)
	p.rollBack()
}}, {"eviction", func(p *project) {
	p.survives(p.evict)
	p.rollBack()
}}, {"OOM kill", func(p *project) {
	// With too little memory no pod gets far. The signal then stands for a kill half way.
	p.fails(upgrade+" --set crdshift.resources.limits.memory=7Mi", "pre-upgrade hooks failed")
	p.wantListable()
	p.fails("crdshift status $CRD", "OOMKilled")
	p.survives(func(pod jobPod) { p.ctr("kill", "--signal", "SIGKILL", pod.container) })
	p.rollBack()
}}}

func TestHelm(t *testing.T) {
	t.Parallel()
	for helm := range helms {
		for _, c := range changes {
			t.Run(helm+"-"+string(c), func(t *testing.T) {
				p := newProject(t, helm, c)
				p.helm = helm
				p.generateHooks()
				p.install()
				if c == kept {
					p.readOldVersion()
				}
				for _, cell := range cells {
					step := *p
					if !t.Run(cell.name, func(t *testing.T) { step.T = t; cell.play(&step) }) {
						return
					}
				}
			})
		}
	}
}

func TestTheFirstReleaseWithAHookFailsSafely(t *testing.T) {
	t.Parallel()
	for helm, atomic := range helms {
		t.Run(helm, func(t *testing.T) {
			p := newProject(t, "first-"+helm, within)
			p.helm = helm
			p.generateHooks()
			p.sh("rm old/templates/migrate.yaml; sed -i 's/^{/{replicas: 1, /' */values.yaml")
			p.install()
			p.fails(upgrade+" --set failsLast=true "+atomic, "crdshift rollback")
			p.wantValues("v1", p.new)
			p.sh("crdshift rollback $CRD --stop auto")
			p.rollBack()
		})
	}
}

// Helm waits for an operator that needs the new version, and itself never upgrades the CRD.
func TestAWebhookReleaseWithItsCRDUnderCRDs(t *testing.T) {
	p := newProject(t, "crds", kept)
	p.sh(`for r in old new; do rm $r/templates/crd.yaml; mkdir $r/crds; cp $r-crd.yaml $r/crds/; done
		crdshift manifests job --crd old/crds --image $IMAGE --hook helm > old/templates/migrate.yaml
		crdshift manifests job -m migrations --crd new/crds --image $IMAGE --hook helm --owned-resource configmaps > new/templates/migrate.yaml
		crdshift manifests webhook -m migrations --crd new/crds --image $IMAGE --helm --name $NS --replicas 1 --host-network > new/templates/webhook.yaml`)
	p.install()
	p.readOldVersion()

	// A webhook that never starts leaves the objects as they were.
	p.sh("cp -R new broken; sed -i s,$IMAGE,node.invalid/missing:1, broken/templates/webhook.yaml")
	p.fails("helm upgrade app broken -n $NS --set crdshift.timeout=25s", "post-upgrade hooks failed")
	p.fails("crdshift status $CRD", "conversion webhook for")
	p.wantValues("v1", p.old)
	p.rollBack()

	p.sh(upgrade + " --wait")
	p.wantRelease(p.new)
	p.sh(upgrade)
	p.rollBack()
}

func TestAReleaseThatSetsZeroReplicasKeepsThem(t *testing.T) {
	p := newProject(t, "zero", within)
	p.generateHooks()
	p.install()
	p.sh(upgrade + " --set replicas=0")
	p.wantValues("v1", p.new)
	if replicas := p.sh("kubectl get -n $NS deployment operator -o jsonpath={.spec.replicas}"); replicas != "0" {
		t.Errorf("the operator has %s replicas", replicas)
	}
}

// expand makes the new chart ship the expanded CRD, its configuration and its webhook.
func (p *project) expand(flags string) {
	p.sh(`rm new/templates/crd.yaml
		crdshift manifests webhook -m migrations --old-crd old-crd.yaml --crd new-crd.yaml --image $IMAGE --name $NS --accept-old-writes ` + flags + ` > new/templates/webhook.yaml`)
}

func (p *project) wantOldManifestsConverted() {
	p.eventually(func() error {
		if out, err := p.try(`kubectl patch -n $NS $CRD c00 --type merge -p '{"spec": {"size": 77}}' --dry-run=server -o jsonpath={.spec} | grep '{"replicas":77}'`); err != nil {
			return fmt.Errorf("an old-shaped write gives %s", out)
		}
		return nil
	})
	p.sh("kubectl apply -f old-caches")
	p.wantValues("v1", p.new)
}

func TestAnExpandedChart(t *testing.T) {
	t.Parallel()
	for helm := range helms {
		t.Run(helm, func(t *testing.T) {
			p := newProject(t, "expanded-"+helm, within)
			p.helm = helm
			p.generateHooks()
			p.sh("cp -R new contracted")
			p.expand("--helm")
			p.sh("crdshift manifests job -m migrations --crd new-crd.yaml --image $IMAGE --hook helm --accept-old-writes --webhook-service $NS > new/templates/migrate.yaml")
			p.install()
			p.sh(upgrade)
			p.wantRunning(p.new)
			p.wantOldManifestsConverted()
			p.sh("helm upgrade app contracted -n $NS")
			p.wantRelease(p.new)
			p.sh("helm rollback app 2 -n $NS")
			p.wantOldManifestsConverted()
			p.rollBack()
		})
	}
}
