//go:build e2e

package manifests_test

import (
	"fmt"
	"testing"
)

func TestAChartsValuesReachItsPods(t *testing.T) {
	for helm := range helms {
		t.Run(helm, func(t *testing.T) {
			n := newNode(t, "values-"+helm)
			n.helm = helm
			n.copy("../../examples/helm")
			n.sh(`crdshift manifests job -m migration.yaml --crd chart/templates/crd.yaml --image $IMAGE --hook helm --toleration spot --label team=a > chart/templates/migrate.yaml
				cat > set.yaml <<END
crdshift:
  image: mirror/crdshift:2
  timeout: 10m
  resources: {limits: {memory: 2Gi}}
  tolerations: [{key: infra, operator: Exists}]
  nodeSelector: {pool: system}
  imagePullSecrets: [{name: mirror}]
  podLabels: {team: b, app.kubernetes.io/name: mine}
  podAnnotations: {note: "{{ text }}"}
END`)
			const fields = `{.spec.activeDeadlineSeconds} {..image} {..env[0].value} {..resources.limits} {..tolerations} {..nodeSelector} {..imagePullSecrets} ` +
				`{.spec.template.metadata.labels.team} {.spec.template.metadata.labels.app\.kubernetes\.io/name} {..annotations.note}`
			rendered := func(flags, path string) string {
				return fmt.Sprintf(`helm template app chart -n $NS -s templates/migrate.yaml %s | kubectl create --dry-run=client -f - -o jsonpath='{.kind} %s{"\n"}' | grep ^Job | uniq`, flags, path)
			}
			defaults := `Job 290 registry.example.com/crdshift:test 734003KiB {"cpu":"2","memory":"1Gi"} [{"key":"spot","operator":"Exists"}] {"kubernetes.io/os":"linux"} [] a crdshift`
			n.want(rendered("", fields), defaults)
			n.want(rendered("--set crdshift=null", fields), defaults)
			n.want(rendered("-f set.yaml", fields), `Job 1250 mirror/crdshift:2 1468006KiB {"memory":"2Gi"} [{"key":"infra","operator":"Exists"}] `+
				`{"kubernetes.io/os":"linux","pool":"system"} [{"name":"mirror"}] b crdshift {{ text }}`)
			n.want(rendered("--set crdshift.resources.requests.cpu=1", "{..env[0].value}"), "Job off")
			n.want(rendered("--set-json crdshift.resources.limits.memory=1073741824", "{..env[0].value}"), "Job 734003KiB")
			n.want("helm template app chart -f set.yaml | grep -c -e --timeout=10m", "2")
			n.want("helm template app chart --set crdshift.enabled=false | grep -c crdshift || true", "0")
		})
	}
}

// The Job's pod would read /etc/crdshift, which is on no one's desk.
func TestAJobsMessagesHaveItsAuthorsPaths(t *testing.T) {
	n := newNode(t, "paths")
	n.copy("../../examples/helm")
	n.sh("kubectl apply -f old-crd.yaml; mkdir steps; mv migration.yaml steps/größe.yaml")
	n.createOldCaches()
	n.runWorkloads()
	const job = "crdshift manifests job -m steps --crd chart/templates/crd.yaml --image $IMAGE -n $NS --settle 100ms"
	n.sh(`cp steps/größe.yaml good.yaml; echo '  - cast: {path: metadata.labels.tier, from: string, to: integer}' >> steps/größe.yaml
		kubectl label -n $NS caches.$NS.example.com c1 tier=gold
		` + job + ` | kubectl apply -f -; kubectl wait -n $NS --for condition=Failed --timeout 1m job --all
		mv good.yaml steps/größe.yaml; kubectl delete -n $NS job --all`)
	n.wantInLog("at steps/größe.yaml:15")
	n.sh(job + " | kubectl apply -f -; kubectl wait -n $NS --for condition=Complete --timeout 1m job --all")
	n.wantInLog("crdshift convert -m steps -i PATH")
}
