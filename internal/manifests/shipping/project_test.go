//go:build node

package shipping

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A change is what release 2.0.0 does to the kind. Each renames spec.size to spec.replicas.
type change string

const (
	within  change = "within"  // v1
	dropped change = "dropped" // to v2, and v1 goes
	kept    change = "kept"    // to v2, and a webhook keeps v1
)

var changes = []change{within, dropped, kept}

// release is the shape that one release has.
type release struct{ chart, tag, version, field string }

const cacheCount = 12

// project is an operator's two releases, as the charts old/ and new/, and a user's manifests for each.
// Its name is that of its namespace and of its API group.
type project struct {
	*testing.T
	name, dir string
	change    change
	old, new  release
	// helm is the program that scripts call by that name.
	helm string
	// children holds the UIDs of the operator's ConfigMaps.
	children string
}

func newProject(t *testing.T, name string, c change) *project {
	t.Parallel()
	p := &project{T: t, name: name + "-" + string(c), dir: t.TempDir(), change: c, helm: "helm"}
	p.old, p.new = release{"old", "1.0.0", "v1", "size"}, release{"new", "2.0.0", "v2", "replicas"}
	if c == within {
		p.new.version = "v1"
	}
	for _, r := range []release{p.old, p.new} {
		if err := os.CopyFS(filepath.Join(p.dir, r.chart), os.DirFS("testdata/chart")); err != nil {
			t.Fatal(err)
		}
		p.write(r.chart+"/Chart.yaml", "{apiVersion: v2, name: cache, version: %s}", r.tag)
		p.write(r.chart+"/values.yaml", "{version: %s, field: %s}", r.version, r.field)
		p.write(r.chart+"/templates/crd.yaml", "%s", p.crd(r))
	}
	p.write("migrations/rename.yaml", `apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata: {name: rename}
spec: {group: %s.example.com, kind: Cache, from: v1, to: %s, steps: [{move: {from: spec.size, to: spec.replicas}}]}`, p.name, p.new.version)
	for i := range cacheCount {
		p.write(fmt.Sprintf("old-caches/c%02d.yaml", i), "apiVersion: %s.example.com/v1\nkind: Cache\nmetadata: {name: c%02d, namespace: %[1]s}\nspec: {size: %[3]d}", p.name, i, i+1)
	}
	p.sh(`kubectl create namespace $NS
		cp -R old-caches new-caches; crdshift convert -m migrations -i new-caches
		for r in old new; do helm template app $r -n $NS -s templates/crd.yaml > $r-crd.yaml; done`)
	t.Cleanup(p.end)
	return p
}

func (p *project) crd(r release) string {
	version := func(r release, isStored bool) string {
		return fmt.Sprintf(`
  - name: %s
    served: true
    storage: %t
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {%s: {type: integer}}}
          status: {type: object, properties: {ready: {type: integer}, seen: {type: integer}}}`, r.version, isStored, r.field)
	}
	stamp := ""
	if r == p.new && p.change == within {
		stamp = "crdshift.dev/includes: rename" // as crdshift generate writes it
	}
	text := fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: caches.%s.example.com, annotations: {%s}}
spec:
  group: %[1]s.example.com
  scope: Namespaced
  names: {kind: Cache, plural: caches}
  versions:`, p.name, stamp) + version(r, true)
	if r == p.new && p.change == kept {
		text += version(p.old, false) + `
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {namespace: {{ .Release.Namespace }}, name: ` + p.name + `, path: /convert}}`
	}
	return text
}

func (p *project) write(name, format string, args ...any) {
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		p.Fatal(err)
	}
	if err := os.WriteFile(path, fmt.Appendf(nil, format+"\n", args...), 0o644); err != nil {
		p.Fatal(err)
	}
}

// try runs a script in the project's directory, and returns all that it prints.
func (p *project) try(script string) (string, error) {
	prelude := fmt.Sprintf(`helm() { command %s "$@"; }; NS=%s IMAGE=%s CRD=caches.%[2]s.example.com; export HELM_MAX_HISTORY=0 KUBECACHEDIR=$(mktemp -d ./.cache.XXXX); `, p.helm, p.name, image)
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", prelude+script)
	cmd.Dir = p.dir
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (p *project) sh(script string) string {
	p.Helper()
	out, err := p.try(script)
	if err != nil {
		p.Fatalf("%s\n%v\n%s", script, err, out)
	}
	return out
}

// fails runs a script that has to fail, and to print some text.
func (p *project) fails(script, want string) {
	p.Helper()
	if out, err := p.try(script); err == nil || !strings.Contains(out, want) {
		p.Fatalf("%s\nwant a failure with %q, got %v:\n%s", script, want, err, out)
	}
}

// eventually waits until check passes. The limit is long because machines are shared.
func (p *project) eventually(check func() error) {
	p.Helper()
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(time.Second) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			p.Fatal(err)
		}
	}
}

// end shows a failed test's cluster, and stops the operator.
func (p *project) end() {
	if p.Failed() {
		out, _ := p.try(`set +e; helm history app -n $NS | tr -s " "; crdshift status $CRD; kubectl get -n $NS deploy,job,pod
			for pod in $(kubectl get -n $NS pods -o name); do echo "== $pod"; kubectl logs -n $NS --tail 12 $pod; done`)
		p.Log(out)
	}
	_, _ = p.try("kubectl delete -n $NS deployment operator --wait=false")
}
