//go:build node

package shipping

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// render writes each release as plain files: old-files/ and new-files/ have the CRD, the operator and the Job.
func (p *project) render(jobFlags string) {
	if p.change == kept {
		p.sh("crdshift manifests webhook -m migrations --crd new-crd.yaml --image $IMAGE -n $NS --name $NS > new/templates/webhook.yaml")
	}
	if p.change != within {
		jobFlags += " --owned-resource configmaps"
	}
	p.sh(`for r in old new; do helm template app $r -n $NS --output-dir out-$r; cp -R out-$r/cache/templates $r-files; done
		crdshift manifests job --crd old-crd.yaml --image $IMAGE -n $NS ` + jobFlags + ` > old-files/migrate.yaml
		crdshift manifests job -m migrations --crd new-crd.yaml --image $IMAGE -n $NS ` + jobFlags + ` > new-files/migrate.yaml`)
}

// This is the recipe for kustomize and a plain install.yaml, and the way that Flux applies two
// Kustomizations: with pruning, by a forced server-side apply after a dry run, and the Job first.
func TestTheJobAndThenTheRelease(t *testing.T) {
	t.Parallel()
	for _, c := range changes {
		t.Run(string(c), func(t *testing.T) {
			p := newProject(t, "plain", c)
			p.sh("sed -i 's/^{/{replicas: 1, /' */values.yaml")
			p.render("")
			p.sh("for r in old new; do mv $r-files/migrate.yaml $r-job.yaml; done")
			const apply = "kubectl apply --server-side --force-conflicts --field-manager kustomize-controller"
			deploy := func(r release) {
				p.sh(strings.ReplaceAll(`kubectl delete job -n $NS -l app.kubernetes.io/name=crdshift
					`+apply+` -f CHART-job.yaml
					kubectl wait job -n $NS -l app.kubernetes.io/name=crdshift --for condition=Complete --timeout 3m
					`+apply+` --dry-run=server -f CHART-files; `+apply+` -f CHART-files`, "CHART", r.chart))
			}
			deploy(p.old)
			p.sh(apply + " -f old-caches")
			p.awaitChildren()
			for _, r := range []release{p.new, p.old} {
				deploy(r)
				p.wantRunning(r)
				p.sh(apply + " -f " + r.chart + "-caches")
				p.wantValues(r.version, r)
			}
		})
	}
}

// startArgoCD runs its parts as processes, until the test ends.
func startArgoCD(t *testing.T) {
	setUp := exec.Command("bash", "-ec", `kubectl apply -f testdata/argocd.yaml; timeout 120 sh -c "until kubectl wait --for condition=Established crd/applications.argoproj.io crd/appprojects.argoproj.io; do sleep 1; done"
		kubectl apply -n argocd -f - <<END
{"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "default"}, "spec": {"sourceRepos": ["*"],
 "destinations": [{"server": "*", "namespace": "*"}], "clusterResourceWhitelist": [{"group": "*", "kind": "*"}]}}
END`)
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	home := t.TempDir()
	for name, line := range map[string]string{
		"redis":              "redis-server --bind 127.0.0.1 --appendonly no --dir " + home,
		"argocd-repo-server": "argocd --address=127.0.0.1 --metrics-address=127.0.0.1 --redis=127.0.0.1:6379 --disable-tls",
		"argocd-application-controller": "argocd -n argocd --redis=127.0.0.1:6379 --repo-server=127.0.0.1:8081 --repo-server-plaintext " +
			"--commit-server=127.0.0.1:8086",
	} {
		words := strings.Fields(line)
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Env = append(os.Environ(), "ARGOCD_BINARY_NAME="+name, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false",
			"HOME="+home, "TMPDIR="+home, "ARGOCD_ASK_PASS_SOCK="+filepath.Join(home, "ask"))
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Wait() }) // the context kills it
	}
}

// addApplication has Argo CD keep a folder of the repository in the cluster, with the settings of docs/gitops.md.
func (p *project) addApplication(folder string) {
	p.write("application.yaml", `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s-%s, namespace: argocd, labels: {project: %[1]s}}
spec:
  project: default
  source: {repoURL: "file://%[3]s/repo", path: %[2]s, targetRevision: main}
  destination: {server: "https://kubernetes.default.svc", namespace: %[1]s}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=%[4]t]
    retry: {limit: -1, refresh: true, backoff: {maxDuration: 20s}}`, p.name, folder, p.dir, folder == "caches")
	p.sh("kubectl apply -f application.yaml")
	p.Cleanup(func() {
		if p.Failed() {
			out, _ := p.try("kubectl get -n argocd application $NS-" + folder + " -o jsonpath='{.status.conditions} {.status.operationState} {.status.resources}'")
			p.Logf("%.6000s", out)
		}
		_, _ = p.try("kubectl delete -n argocd application $NS-" + folder)
	})
}

const git = "git -C repo -c user.name=test -c user.email=test@example.com "

// layout names the folders of the repository, each with an Application, that have the CRD and the user's Caches.
// All else is in operator/.
type layout struct{ crd, caches string }

func (l layout) folders() []string { return slices.Compact([]string{l.crd, "operator", l.caches}) }

func (p *project) commit(r release, l layout) {
	p.sh(fmt.Sprintf(`git init -q -b main repo; rm -rf repo/*; mkdir -p repo/{operator,%[2]s,%[3]s}
		for f in %[1]s-files/*; do case $f in */crd.yaml) cp $f repo/%[2]s/ ;; *) cp $f repo/operator/ ;; esac; done
		cp %[1]s-caches/* repo/%[3]s/
		%[4]s add -A; %[4]s commit -q -m %[1]s`, r.chart, l.crd, l.caches, git))
}

// awaitSync waits until some folders' Applications have synced the last commit.
func (p *project) awaitSync(folders ...string) {
	p.Helper()
	want := p.sh(git+"rev-parse HEAD") + " Synced Succeeded"
	p.sh("kubectl annotate -n argocd applications -l project=$NS --overwrite argocd.argoproj.io/refresh=normal")
	for _, folder := range folders {
		p.eventually(func() error {
			got, _ := p.try("kubectl get -n argocd application $NS-" + folder + " -o jsonpath='{.status.sync.revision} {.status.sync.status} {.status.operationState.phase}'")
			if got == want {
				return nil
			}
			_, _ = p.try("kubectl annotate -n argocd application $NS-" + folder + " --overwrite argocd.argoproj.io/refresh=normal")
			return fmt.Errorf("%s is at %q, want %q", folder, got, want)
		})
	}
}

func TestArgoCD(t *testing.T) {
	startArgoCD(t)
	together, cachesApart, allApart := layout{"operator", "operator"}, layout{"operator", "caches"}, layout{"crds", "caches"}
	begin := func(p *project, l layout) {
		p.commit(p.old, l)
		for _, folder := range l.folders() {
			p.addApplication(folder)
			p.awaitSync(folder)
		}
		p.awaitChildren()
	}
	revert := func(p *project, l layout) {
		p.sh(git + "revert --no-edit HEAD")
		p.awaitSync(l.folders()...)
		p.wantRunning(p.old)
	}
	commitAndRevert := func(p *project, l layout) {
		p.render("--hook argocd")
		begin(p, l)
		if p.change == kept {
			p.readOldVersion()
		}
		p.commit(p.new, l)
		p.awaitSync(l.folders()...)
		p.wantRunning(p.new)
		revert(p, l)
	}
	for _, c := range changes {
		t.Run(string(c), func(t *testing.T) { commitAndRevert(newProject(t, "argo", c), cachesApart) })
	}
	t.Run("one Application", func(t *testing.T) { commitAndRevert(newProject(t, "together", within), together) })
	t.Run("CRDs in another Application", func(t *testing.T) { commitAndRevert(newProject(t, "apart", within), allApart) })
	t.Run("expanded", func(t *testing.T) {
		p := newProject(t, "argo-expanded", within)
		p.expand("-n $NS")
		p.render("--hook argocd")
		p.sh(`rm -r new-caches; cp -R old-caches new-caches
			crdshift manifests job -m migrations --crd new-crd.yaml --image $IMAGE -n $NS --hook argocd --accept-old-writes --webhook-service $NS > new-files/migrate.yaml`)
		begin(p, cachesApart)
		p.commit(p.new, cachesApart)
		p.awaitSync("operator")
		p.wantRunning(p.new)
		p.wantOldManifestsConverted()
		revert(p, cachesApart)
		p.sh(`kubectl patch -n $NS $CRD c00 --type merge -p '{"spec": {"size": 77}}' --dry-run=server`)
	})
}
