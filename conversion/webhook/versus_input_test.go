package webhook_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-logr/logr/testr"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/conversion/webhook"
)

// A versusJob is one conversion to v2, which both webhooks can do.
type versusJob struct {
	version string
	// spec holds the fields that the version has beside the pod template.
	spec    string
	steps   string
	stashes bool
}

var oneRename = versusJob{
	version: "v1",
	spec: `size: 3, strategy: RollingUpdate, storage: {class: fast, size: 10Gi}, hosts: [shop.example.com],
		timeoutSeconds: 90, parameters: [{name: cache, value: "on"}, {name: region, value: north}]`,
	steps: `
  - move: {from: spec.size, to: spec.replicas}`,
}

var tenSteps = versusJob{
	version: "v1alpha1",
	spec: `size: 3, strategy: rolling, storageClass: fast, storageSize: 10Gi, hosts: shop.example.com,
		timeoutSeconds: 1m30s, parameters: {cache: "on", region: north}, legacy: compatibility-mode, port: 8080`,
	steps: `
  - move: {from: spec.size, to: spec.replicas}
  - move: {from: spec.storageClass, to: spec.storage.class}
  - move: {from: spec.storageSize, to: spec.storage.size}
  - map: {path: spec.strategy, values: {rolling: RollingUpdate, recreate: Recreate}}
  - wrap: spec.hosts
  - cast: {path: spec.timeoutSeconds, from: duration, to: seconds}
  - mapToList: {path: spec.parameters, key: name, value: value}
  - set:
      spec.address: self.metadata.name + ":" + string(self.spec.port)
  - remove: spec.port
  - remove: spec.legacy`,
	stashes: true,
}

func (j versusJob) migration() []byte {
	return fmt.Appendf(nil, `apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata: {name: versus}
spec:
  group: %s
  kind: App
  from: %s
  to: v2
  steps:%s
`, versusGroup, j.version, j.steps)
}

func (j versusJob) handler(tb testing.TB) http.Handler {
	tb.Helper()
	converter, err := conversion.Load(fstest.MapFS{"migration.yaml": {Data: j.migration()}})
	if err != nil {
		tb.Fatal(err)
	}
	handler, err := webhook.NewHandler(converter, webhook.Options{Logger: testr.NewWithInterface(tb, testr.Options{})})
	if err != nil {
		tb.Fatal(err)
	}
	return handler
}

const versusObject = `
apiVersion: bench.crdshift.dev/%[1]s
kind: App
metadata:
  name: shop-%05[2]d
  namespace: team-%[3]d
  uid: 6f1c2a9e-3b7d-4c58-9e21-%012[2]d
  resourceVersion: "4%06[2]d"
  generation: 3
  creationTimestamp: "2025-03-01T10:00:00Z"
  labels: {app.kubernetes.io/name: shop, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/version: 1.8.2}
  annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: team-%[3]d}
  managedFields:
  - {manager: helm, operation: Update, apiVersion: bench.crdshift.dev/%[1]s, time: "2025-03-01T10:00:00Z", fieldsType: FieldsV1,
     fieldsV1: {"f:metadata": {"f:labels": {".": {}, "f:app.kubernetes.io/name": {}}}, "f:spec": {".": {}, "f:size": {}, "f:template": {"f:spec": {"f:containers": {}}}}}}
spec: {%[4]s,
  template: {
    metadata: {labels: {app.kubernetes.io/name: shop}},
    spec: {
      serviceAccountName: shop,
      nodeSelector: {kubernetes.io/os: linux},
      tolerations: [{key: dedicated, operator: Equal, value: web, effect: NoSchedule}],
      volumes: [{name: config, configMap: {name: shop-config}}, {name: certs, secret: {secretName: shop-certs}}],
      containers: [%[5]s]}}}
status:
  observedGeneration: 3
  conditions:
  - {type: Ready, status: "True", reason: AllReplicasReady, message: 3 of 3 replicas are ready, lastTransitionTime: "2025-03-01T10:02:00Z"}
  - {type: Progressing, status: "False", reason: RolloutComplete, message: the last rollout has finished, lastTransitionTime: "2025-03-01T10:02:00Z"}
`

const versusContainer = `{name: %[1]s, image: "registry.example.com/shop/%[1]s:1.8.2", args: [--config=/etc/shop/%[1]s.yaml, --log-format=json],
  env: [{name: LOG_LEVEL, value: info}, {name: CACHE_ADDRESS, value: "cache.shop.svc:6379"}, {name: REGION, value: north},
        {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
        {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: shop-database, key: url}}}],
  ports: [{name: http, containerPort: 8080, protocol: TCP}],
  resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 1Gi}},
  readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 10},
  volumeMounts: [{name: config, mountPath: /etc/shop, readOnly: true}, {name: certs, mountPath: /etc/certs, readOnly: true}]}`

// objects returns count objects of about 4 KB, written as the API server writes them: compact, with sorted keys.
func (j versusJob) objects(tb testing.TB, count int) [][]byte {
	tb.Helper()
	var containers []string
	for _, name := range []string{"web", "worker", "proxy"} {
		containers = append(containers, fmt.Sprintf(versusContainer, name))
	}
	objects := make([][]byte, count)
	for i := range objects {
		var err error
		objects[i], err = yaml.YAMLToJSON(fmt.Appendf(nil, versusObject, j.version, i, i%20, strings.ReplaceAll(j.spec, "\t", " "), strings.Join(containers, ", ")))
		if err != nil {
			tb.Fatal(err)
		}
	}
	return objects
}

func versusReview(objects [][]byte) []byte {
	return bytes.Join([][]byte{
		[]byte(`{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1","request":{"uid":"1","desiredAPIVersion":"` + versusGroup + `/v2","objects":[`),
		bytes.Join(objects, []byte(",")),
		[]byte("]}}\n"),
	}, nil)
}

// convertedObjects returns the objects of a successful reply.
func convertedObjects(tb testing.TB, reply []byte, count int) []json.RawMessage {
	tb.Helper()
	var review struct {
		Response struct{ ConvertedObjects []json.RawMessage }
	}
	if err := json.Unmarshal(reply, &review); err != nil || len(review.Response.ConvertedObjects) != count {
		tb.Fatalf("want %d objects, got error %v and reply %.300s", count, err, reply)
	}
	return review.Response.ConvertedObjects
}

// checkSame fails unless both webhooks made the same objects, their stashes aside.
func (j versusJob) checkSame(tb testing.TB, ours, typed []json.RawMessage) {
	tb.Helper()
	decode := func(data []byte, stash string) map[string]any {
		var obj unstructured.Unstructured
		if err := obj.UnmarshalJSON(data); err != nil {
			tb.Fatal(err)
		}
		if _, stashed := obj.GetAnnotations()[stash]; stashed != j.stashes {
			tb.Fatalf("has %s: %v, want %v", stash, stashed, j.stashes)
		}
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", stash)
		return obj.Object
	}
	for i := range typed {
		if diff := cmp.Diff(decode(typed[i], typedStash), decode(ours[i], "crdshift.dev/stash")); diff != "" {
			tb.Fatalf("object %d: -typed +crdshift:\n%s", i, diff)
		}
	}
}
