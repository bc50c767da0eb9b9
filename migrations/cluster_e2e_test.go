//go:build e2e

package migrations_test

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	admission "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

func (w *world) kube() *kubernetes.Clientset { return kubernetes.NewForConfigOrDie(w.cluster.Config) }

// admit registers a mutating webhook for widgets, and waits until the server calls it.
// decide gets an object's name and JSON, and returns a JSON patch, or "deny".
func (w *world) admit(decide func(name, object string) string) *httptest.Server {
	w.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var review admission.AdmissionReview
		w.check(json.NewDecoder(r.Body).Decode(&review))
		verdict := "deny"
		if !strings.Contains(string(review.Request.Object.Raw), "probe") {
			verdict = decide(review.Request.Name, string(review.Request.Object.Raw))
		}
		review.Response = &admission.AdmissionResponse{UID: review.Request.UID, Allowed: verdict != "deny"}
		if strings.HasPrefix(verdict, "[") {
			review.Response.Patch, review.Response.PatchType = []byte(verdict), new(admission.PatchTypeJSONPatch)
		}
		w.check(json.NewEncoder(rw).Encode(review))
	}))
	w.Cleanup(server.Close)
	var configuration admissionv1.MutatingWebhookConfiguration
	w.parse(`{metadata: {name: GROUP}, webhooks: [{name: hook.GROUP, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Fail,
  rules: [{apiGroups: [GROUP], apiVersions: ["*"], operations: [UPDATE], resources: [widgets]}]}]}`, &configuration)
	configuration.Webhooks[0].ClientConfig = admissionv1.WebhookClientConfig{
		URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}
	_, err := w.kube().AdmissionregistrationV1().MutatingWebhookConfigurations().Create(w.Context(), &configuration, metav1.CreateOptions{})
	w.must(err)
	testcluster.Eventually(w, func() error {
		_, err := w.widgets("v1").Patch(w.Context(), "a", types.MergePatchType, []byte(`{"spec":{"note":"probe"}}`), metav1.PatchOptions{DryRun: []string{"All"}})
		if err == nil {
			return os.ErrNotExist
		}
		return nil
	})
	return server
}

func (w *world) webhooks() []admissionv1.MutatingWebhook {
	configuration, err := w.kube().AdmissionregistrationV1().MutatingWebhookConfigurations().Get(w.Context(), w.group, metav1.GetOptions{})
	w.must(err)
	return configuration.Webhooks
}

func TestAnAdmissionWebhookDeniesOneObject(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.admit(func(name, _ string) string { return map[string]string{"a": "deny"}[name] })
	w.wantProblem(w.migrate(migrations.Unfinished).Problems, "WriteFailed", "denied the request", "a")
	w.wantStored("b", "v1", newContent)
}

func TestAnAdmissionWebhookStripsANewField(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"inPlace", "privateVersion"} {
		for _, killed := range []bool{false, true} {
			t.Run(fmt.Sprint(method, " killed ", killed), func(t *testing.T) {
				w := newWorld(t)
				scenarios[method](w)
				w.admit(func(_, object string) string {
					if strings.Contains(object, `"replicas":`) {
						return `[{"op":"remove","path":"/spec/replicas"}]`
					}
					return ""
				})
				if killed { // before it can take the write back
					w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
				} else {
					spec := w.stored("widgets")["a"]["spec"]
					w.wantProblem(w.migrate(migrations.Unfinished).Problems, "WriteAltered", "spec.replicas did not survive the write, so the write was taken back", "a", "b")
					equal(t, "the spec", spec, w.stored("widgets")["a"]["spec"])
				}
				w.options.BypassWebhooks = true
				w.migrate(migrations.Migrated)
				w.wantStored("a", w.targetVersion(), newContent)
				equal(t, "whether the owner has the field", true, strings.Contains(w.owners("a")["owner GROUP/"+w.targetVersion()], "replicas"))
			})
		}
	}
}

func TestADeadAdmissionWebhookIsBypassedForTheMigratorAlone(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.admit(func(_, _ string) string { return "" }).Close()
	webhooks, unchanged := w.webhooks(), w.snapshot()
	w.wantProblem(w.migrate(migrations.Refused).Problems, "WebhookUnreachable", "--bypass-webhooks")

	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate", "--bypass-webhooks")
	other := rest.CopyConfig(w.cluster.Config)
	other.Impersonate = rest.ImpersonationConfig{UserName: "other", Groups: []string{"system:masters"}}
	_, err := kubernetes.NewForConfigOrDie(other).RESTClient().Patch(types.MergePatchType).
		AbsPath("/apis", w.group, "v1/namespaces", namespace, "widgets/b").Body([]byte(`{"spec":{"note":"x"}}`)).DoRaw(t.Context())
	equal(t, "whether another user is still blocked", true, apierrors.IsInternalError(err))

	w.options.BypassWebhooks = true
	w.migrate(migrations.Migrated)
	equal(t, "the webhooks", webhooks, w.webhooks())
	w.rollback(migrations.RolledBack)
	equal(t, "the webhooks", webhooks, w.webhooks())
	unchanged()
}

func (w *world) operator() (replicas func() int32) {
	var deployment appsv1.Deployment
	w.parse(`{metadata: {name: operator}, spec: {replicas: 2, selector: {matchLabels: {app: operator}},
  template: {metadata: {labels: {app: operator}}, spec: {containers: [{name: c, image: operator}]}}}}`, &deployment)
	deployments := w.kube().AppsV1().Deployments(w.options.Namespace)
	_, err := deployments.Create(w.Context(), &deployment, metav1.CreateOptions{})
	w.must(err)
	w.options.Stop = []string{"deployment/operator"}
	return func() int32 {
		scale, err := deployments.GetScale(w.Context(), "operator", metav1.GetOptions{})
		w.must(err)
		return scale.Spec.Replicas
	}
}

func TestTheOperatorIsStoppedFirstAndStartedByRollback(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	replicas := w.operator()
	pods := w.kube().CoreV1().Pods(w.options.Namespace)
	var pod corev1.Pod
	w.parse("{metadata: {name: p, labels: {app: operator}}, spec: {containers: [{name: c, image: operator}]}}", &pod)
	_, err := pods.Create(t.Context(), &pod, metav1.CreateOptions{})
	w.must(err)
	polls, raw := 0, w.raw()
	w.before(func(c call) bool {
		if strings.HasSuffix(c.URL.Path, "/pods") {
			polls++
		}
		return polls == 2
	}, func() {
		equal(t, "etcd while the pod runs", raw, w.raw())
		w.check(pods.Delete(t.Context(), "p", metav1.DeleteOptions{}))
	})
	report := w.migrate(migrations.Migrated)
	equal(t, "the replicas", 0, replicas())
	equal(t, "the way to start it", []string{"kubectl scale -n " + w.options.Namespace + " deployments/operator --replicas=2"}, report.StartCommands)
	w.rollback(migrations.RolledBack)
	equal(t, "the replicas", 2, replicas())
}

func TestAConversionWebhookThatTheRunNeedsIsNotStopped(t *testing.T) {
	w := newWorld(t)
	scenarios["privateVersion"](w)
	replicas := w.operator()
	var service corev1.Service
	w.parse("{metadata: {name: convert}, spec: {selector: {app: operator}, ports: [{port: 443}]}}", &service)
	_, err := w.kube().CoreV1().Services(w.options.Namespace).Create(t.Context(), &service, metav1.CreateOptions{})
	w.must(err)
	w.options.WebhookService = &apiextensionsv1.ServiceReference{Namespace: w.options.Namespace, Name: "convert"}
	w.wantProblem(w.migrate(migrations.Refused).Problems, "StopRefused", "serves the conversion webhook")
	equal(t, "the replicas", 2, replicas())
}

func TestNamespacesThatAreGoingOrGone(t *testing.T) {
	w := newWorld(t)
	withEmit(w)
	namespaces := w.kube().CoreV1().Namespaces()
	going, gone := "going-"+w.group[:5], "gone-"+w.group[:5]
	for _, name := range []string{going, gone} {
		w.cluster.Namespace(t, name)
		_, err := w.resource("v1", "widgets").Namespace(name).Create(t.Context(), w.object("v1", "w", "spec: {size: 1}"), metav1.CreateOptions{})
		w.must(err)
		w.must(namespaces.Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	_, err := namespaces.Finalize(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: gone}}, metav1.UpdateOptions{})
	w.must(err)
	report := w.migrate(migrations.Unfinished)
	w.wantProblem(report.Problems, "NamespaceGone", "kubectl create namespace "+gone, gone+"/w")
	w.wantProblem(report.Warnings, "EmitSkipped", "being deleted", going+"/w")
	w.wantStored(going+"/w", "v1", "spec: {replicas: 1}")
	w.cluster.Namespace(t, gone)
	w.migrate(migrations.Migrated)
	w.wantStored(gone+"/w", "v1", "spec: {replicas: 1}")
}

func TestMissingPermissionsAreListedBeforeAnyWrite(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	var role rbacv1.ClusterRole
	var binding rbacv1.ClusterRoleBinding
	w.parse("{metadata: {name: GROUP}, rules: [{apiGroups: [GROUP, apiextensions.k8s.io], resources: ['*'], verbs: [get, list]}]}", &role)
	w.parse("{metadata: {name: GROUP}, roleRef: {kind: ClusterRole, name: GROUP}, subjects: [{kind: User, name: GROUP}]}", &binding)
	_, err := w.kube().RbacV1().ClusterRoles().Create(t.Context(), &role, metav1.CreateOptions{})
	w.must(err)
	_, err = w.kube().RbacV1().ClusterRoleBindings().Create(t.Context(), &binding, metav1.CreateOptions{})
	w.must(err)
	w.config = rest.CopyConfig(w.config)
	w.config.Impersonate.UserName = w.group
	testcluster.Eventually(t, func() error {
		return kubernetes.NewForConfigOrDie(w.config).RESTClient().Get().AbsPath("/apis", w.group, "v1/widgets").Do(t.Context()).Error()
	})
	report := w.plan(migrations.Refused)
	w.wantProblem(report.Problems, "Forbidden", "update widgets."+w.group+"/status")
	equal(t, "the counts all the same", migrations.Counts{Total: 2, Changed: 2}, report.CRDs[0].Objects)
}

func TestLargeBackupsAreSplitAndOldOnesGo(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", oldSchema))
	for i := range 3 {
		var noise strings.Builder
		for noise.Len() < 600<<10 {
			noise.WriteString(rand.Text())
		}
		w.must(w.apply("v1", fmt.Sprint("w", i), "{size: 0, note: "+noise.String()+"}"))
	}
	var unchanged func()
	for run := range 4 {
		w.texts, unchanged = nil, w.snapshot()
		w.to(w.crd("v1", oldSchema)).migration("v1", "v1", fmt.Sprintf("- set: {spec.size: '%d'}", run+1))
		w.migrate(migrations.Migrated)
	}
	secrets, err := w.kube().CoreV1().Secrets(w.options.Namespace).List(t.Context(), metav1.ListOptions{})
	w.must(err)
	runs := map[string]bool{}
	for _, secret := range secrets.Items {
		runs[secret.Labels["crdshift.dev/backup"]] = true
	}
	equal(t, "the runs that are kept", 3, len(runs))
	equal(t, "whether a part has a second piece", true, slices.ContainsFunc(secrets.Items, func(s corev1.Secret) bool { return strings.HasSuffix(s.Name, "-1") }))
	w.rollback(migrations.RolledBack)
	unchanged()
}

func TestKubectlApplyCanStillRemoveAMovedField(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", twoFields))
	apply := func(spec string) {
		testcluster.Eventually(t, func() error {
			return w.cluster.Shell(t, fmt.Sprintf(`echo '{"apiVersion":"%s/v1","kind":"Widget","metadata":{"name":"w"},"spec":%s}' | kubectl apply --validate=false -f -`, w.group, spec)).Run()
		})
	}
	apply(`{"a":1}`)
	w.to(w.crd("v1", oneField)).migration("v1", "v1", "- move: {from: spec.a, to: spec.b}")
	w.migrate(migrations.Migrated)
	apply(`{}`)
	w.wantStored("w", "v1", "spec: {}")
}

func TestAnEmittedSecretIsNeverPrintedAndRollsBack(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.texts = nil
	w.migration("v1", "v1", `- when: has(self.spec.size)
  emit: "{'apiVersion': 'v1', 'kind': 'Secret', 'metadata': {'name': self.metadata.name + '.GROUP'}, 'stringData': {'k': 'hunter' + '2'}}"`+steps)
	for _, report := range []*migrations.Report{w.plan(migrations.Ready), w.migrate(migrations.Migrated), w.rollback(migrations.RolledBack)} {
		equal(t, "the emitted objects", 2, report.CRDs[0].Objects.Emitted)
		equal(t, "whether the report has the data", false, strings.Contains(fmt.Sprint(report), "hunter2"))
	}
	_, err := w.kube().CoreV1().Secrets(namespace).Get(t.Context(), "a."+w.group, metav1.GetOptions{})
	equal(t, "whether it is gone", true, apierrors.IsNotFound(err))
}

// A write can land seconds after its version has stopped being served.
func TestAWriteHeldInAdmissionIsWaitedFor(t *testing.T) {
	w := newWorld(t)
	scenarios["privateVersion"](w)
	held, landed := make(chan struct{}), make(chan error, 1)
	var once sync.Once
	w.admit(func(_, object string) string {
		if strings.Contains(object, `"size":9`) {
			once.Do(func() { close(held); time.Sleep(4 * time.Second) })
		}
		return ""
	})
	w.before(func(c call) bool { return c.Method == http.MethodPut && c.writes(w.name()) }, func() {
		go func() { landed <- w.patch("owner", "v1", "a", "spec: {size: 9}") }()
		<-held
	})
	w.migrate(migrations.Migrated)
	w.must(<-landed)
	w.wantStored("a", "v2", strings.Replace(newContent, "replicas: 3", "replicas: 9", 1))
}

// That is why every version of a bridge takes every shape.
func TestServerWipesTheOwnersOfAnObjectThatFitsNoSchemaOfTheirs(t *testing.T) {
	w := newWorld(t)
	w.install(w.crd("v1", anyField, "v2", twoFields))
	w.must(w.apply("v2", "w", "{a: 1}"))
	w.must(w.patch("other", "v1", "w", "spec: {a: text}"))
	if w.cluster.Minor <= 34 {
		equal(t, "the owners", map[string]string{}, w.owners("w"))
	}
}
