//go:build e2e

package snapshot_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

const setUp = `
sed 's/example.com/saved.example.com/' $EXAMPLE/old-crd.yaml >old.yaml
sed 's/example.com/saved.example.com/; s/^\( *\)replicas:$/&\n\1  maximum: 5/' $EXAMPLE/chart/templates/crd.yaml >new.yaml
sed 's/example.com/saved.example.com/' $EXAMPLE/migration.yaml >m.yaml
sed 's/saved.example.com/moved.example.com/' new.yaml >moved.yaml
sed 's/^  kind: Cache/&\n  toGroup: moved.example.com/' m.yaml >move.yaml
(cat m.yaml; echo "  - when: self.metadata.name == 'c1' && !has(self.status)
    emit: '{\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"c1\"}}'") >emit.yaml
kubectl apply -f old.yaml; timeout 120 sh -c "until kubectl wait --for condition=Established crd/caches.saved.example.com; do sleep 1; done"
for i in 1 2 9; do
	echo '{"apiVersion":"saved.example.com/v1","kind":"Cache","metadata":{"name":"c'$i'"},"spec":{"size":'$i'}}' | kubectl apply --server-side --validate=false -f -
done
kubectl patch caches.saved.example.com c2 --subresource=status --type=merge -p '{"status":{"ready":2,"proxies":1}}'

mkdir saved; kubectl get crd caches.saved.example.com -o yaml >saved/crds.yaml
kubectl get caches.saved.example.com -A -o yaml --show-managed-fields >saved/objects.yaml

crds=resources/customresourcedefinitions.apiextensions.k8s.io/cluster; mkdir -p $crds resources/secrets/namespaces/default
kubectl get crd caches.saved.example.com -o json >$crds/caches.json; echo '{not read' >resources/secrets/namespaces/default/s.json
for dir in resources/caches.saved.example.com/{.,v1-preferredversion}/namespaces/default; do
	mkdir -p $dir; for c in c1 c2 c9; do kubectl get caches.saved.example.com $c -o json --show-managed-fields >$dir/$c.json; done
done
tar czf velero.tar.gz resources`

func TestASavedClusterGetsTheSamePlan(t *testing.T) {
	cluster, dir := testcluster.Shared(t), t.TempDir()
	example, _ := filepath.Abs("../../../examples/helm")
	run := func(script string) string { return cluster.Run(t, "cd "+dir+"; EXAMPLE="+example+"; "+script) }
	run(setUp)
	verdict := func(flags string) (report migrations.Report) {
		if err := json.Unmarshal([]byte(run("crdshift plan -o json "+flags+" || true")), &report); err != nil {
			t.Fatal(flags, err)
		}
		isUnchecked := func(p migrations.Problem) bool { return p.Cause == "what only the cluster knows" }
		if slices.ContainsFunc(report.Warnings, isUnchecked) != strings.Contains(flags, "--from") {
			t.Errorf("%s: the warnings are %+v", flags, report.Warnings)
		}
		report.Cluster, report.Warnings = "", nil
		for i := range report.CRDs {
			report.CRDs[i].Phases, report.CRDs[i].Estimate = nil, nil // they depend on admission, dependents and the hold
		}
		return report
	}
	for flags, want := range map[string]migrations.Outcome{
		"--crd new.yaml": migrations.Refused, "--crd new.yaml -m m.yaml": migrations.Refused, "--crd new.yaml -m emit.yaml": migrations.Refused,
		"--crd moved.yaml -m move.yaml": migrations.Refused, "--crd old.yaml": migrations.UpToDate, "--crd <(grep -v maximum new.yaml) -m m.yaml": migrations.Ready,
	} {
		live := verdict(flags)
		if live.Outcome != want {
			t.Errorf("%s: got %+v", flags, live)
		}
		for _, from := range []string{"saved", "velero.tar.gz"} {
			if diff := cmp.Diff(live, verdict(flags+" --kubeconfig /nowhere --from "+from)); diff != "" {
				t.Errorf("%s from %s (-live +saved):\n%s", flags, from, diff)
			}
		}
	}

	scaffold := run("crdshift plan --scaffold --crd new.yaml")
	for _, part := range []string{"# For 3 of 3 objects.\n  - remove: spec.size", "# For 1 of 3 objects.\n  - remove: status.proxies", "spec.replicas: the new schema refuses it (Required value) in 3 objects"} {
		if !strings.Contains(scaffold, part) {
			t.Errorf("the scaffold lacks %q:\n%s", part, scaffold)
		}
	}
	for script, want := range map[string]string{
		"crdshift plan --scaffold --crd new.yaml --from saved":                                                      scaffold,
		"crdshift plan --scaffold --crd new.yaml -m m.yaml | grep -o 'spec.*c9'":                                    "spec.replicas: the new schema refuses it (Invalid value) in 1 object, such as Cache default/c9",
		"crdshift plan --scaffold --crd <(sed 's/^\\( *\\)size:$/&\\n\\1  maximum: 99/' old.yaml)":                  "",
		"crdshift plan --crd new.yaml --from saved/objects.yaml --from moved.yaml 2>&1 | grep -c 'was not' || true": "1",
	} {
		if got := run(script); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", script, got, want)
		}
	}
}
