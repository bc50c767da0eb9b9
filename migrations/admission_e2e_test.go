//go:build e2e

package migrations_test

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admission "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

var dryRun = metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}

// failsWith is for waiting until a request is refused with some words.
func failsWith(err error, words string) error {
	if err == nil || !strings.Contains(err.Error(), words) {
		return errors.Join(fmt.Errorf("no refusal with %q", words), err)
	}
	return nil
}

// awaitGuard waits until the server refuses a write that only a test's guards object to.
func (w *world) awaitGuard(words string) {
	w.Helper()
	testcluster.Eventually(w, func() error {
		_, err := w.widgets("v1").Patch(w.Context(), "a", types.MergePatchType, []byte(`{"metadata":{"labels":{"probe":"x"}}}`), dryRun)
		return failsWith(err, words)
	})
}

// admit registers a mutating webhook for widgets, and waits until the server calls it.
// decide gets an object's name and JSON, and returns a JSON patch, or "deny".
func (w *world) admit(decide func(name, object string) string) *httptest.Server {
	w.Helper()
	return w.admitRequests(func(r *admission.AdmissionRequest) string { return decide(r.Name, string(r.Object.Raw)) })
}

// admitUnforeseeably is admit for a webhook that lets every dry run pass.
func (w *world) admitUnforeseeably(decide func(name, object string) string) {
	w.Helper()
	w.admitRequests(func(r *admission.AdmissionRequest) string {
		if *r.DryRun {
			return ""
		}
		return decide(r.Name, string(r.Object.Raw))
	})
}

func (w *world) admitRequests(decide func(*admission.AdmissionRequest) string) *httptest.Server {
	w.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var review admission.AdmissionReview
		w.check(json.NewDecoder(r.Body).Decode(&review))
		verdict := "deny"
		if !strings.Contains(string(review.Request.Object.Raw), "probe") {
			verdict = decide(review.Request)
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
	w.Cleanup(func() {
		_ = w.kube().AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(context.Background(), w.group, metav1.DeleteOptions{})
	})
	w.awaitGuard("hook." + w.group)
	return server
}

func denyA(name, _ string) string { return map[string]string{"a": "deny"}[name] }

func stripReplicas(_, object string) string {
	if strings.Contains(object, `"replicas":`) {
		return `[{"op":"remove","path":"/spec/replicas"}]`
	}
	return ""
}

func denyReplicas(_, object string) string {
	if strings.Contains(object, `"replicas":`) {
		return "deny"
	}
	return ""
}

func (w *world) webhooks() []admissionv1.MutatingWebhook {
	configuration, err := w.kube().AdmissionregistrationV1().MutatingWebhookConfigurations().Get(w.Context(), w.group, metav1.GetOptions{})
	w.must(err)
	return configuration.Webhooks
}

func TestAnAdmissionWebhookDeniesOneObject(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.admitUnforeseeably(denyA)
	w.wantProblem(w.migrate(migrations.Unfinished).Problems, "WriteFailed", "denied the request", "a")
	w.wantStored("b", "v1", newContent)
}

func TestAnAdmissionWebhookStripsANewField(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"inPlace", "acrossInPlace"} {
		for _, killed := range []bool{false, true} {
			t.Run(fmt.Sprint(method, " killed ", killed), func(t *testing.T) {
				w := newWorld(t)
				scenarios[method](w)
				w.admitUnforeseeably(stripReplicas)
				if killed { // before it can take the write back
					w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
					w.options.BypassWebhooks = true
					w.wantInDoubt(w.migrate, migrations.Unfinished, "a")
					return
				}
				spec := w.stored("widgets")["a"]["spec"]
				w.wantProblem(w.migrate(migrations.Unfinished).Problems, "WriteAltered", "spec.replicas did not survive the write, so the write was taken back", "a", "b")
				equal(t, "the spec", spec, w.stored("widgets")["a"]["spec"])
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

// A write can land seconds after its version has stopped being served.
func TestAWriteHeldInAdmissionIsWaitedFor(t *testing.T) {
	w := newWorldWithNoHold(t)
	scenarios["acrossInPlace"](w)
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
		await(t, "the write that admission holds", held)
	})
	w.migrate(migrations.Migrated)
	w.must(await(t, "the reply to that write", landed))
	w.wantStored("a", "v2", strings.Replace(newContent, "replicas: 3", "replicas: 9", 1))
}

func TestPlanNamesEveryObjectThatAdmissionDenies(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.populate("v1", "c", "d")
	w.admit(func(name, _ string) string { return map[string]string{"b": "deny", "d": "deny"}[name] })
	unchanged := w.snapshot()
	for _, run := range []func(migrations.Outcome) *migrations.Report{w.plan, w.migrate} {
		w.wantProblem(run(migrations.Refused).Problems, migrations.CodeWriteFailed, "denied the request", "b", "d")
	}
	unchanged()
}

// The live CRD takes no converted object, so only a bridge can show what admission makes of one.
func TestARunRetreatsIfAdmissionIsAgainstTheNewShape(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		method, code string
		decide       func(name, object string) string
	}{
		{"inPlace", migrations.CodeWriteAltered, stripReplicas},
		{"acrossInPlace", migrations.CodeWriteFailed, denyReplicas},
		{"hostedWebhook", migrations.CodeWriteFailed, stripReplicas},
	} {
		t.Run(c.method, func(t *testing.T) {
			w := newWorld(t)
			scenarios[c.method](w)
			w.admit(c.decide)
			unchanged := w.snapshot()
			w.wantProblem(w.plan(migrations.Ready).Warnings, migrations.CodeUnchecked, "hook."+w.group+" could be tried only on the old shape")
			w.wantProblem(w.migrate(migrations.Refused).Problems, c.code, "--bypass-webhooks", "a")
			unchanged()
			w.options.BypassWebhooks = true
			w.migrate(migrations.Migrated)
			w.wantStored("a", w.targetVersion(), newContent)
		})
	}
}

// policy installs a ValidatingAdmissionPolicy that holds updates of a resource to a rule.
// It returns a function that reads the policy's spec.
func (w *world) policy(group, resource, rule string) func() any {
	w.Helper()
	if w.cluster.Minor < 30 {
		w.Skip("admission policies are off before Kubernetes 1.30")
	}
	name := resource + "." + w.group
	var policy admissionv1.ValidatingAdmissionPolicy
	var binding admissionv1.ValidatingAdmissionPolicyBinding
	w.parse(fmt.Sprintf(`{metadata: {name: %s}, spec: {validations: [{expression: %q}, {expression: "!has(object.metadata.labels) || !('probe' in object.metadata.labels) || !request.name.matches('^a$|GROUP')"}],
  matchConstraints: {resourceRules: [{apiGroups: [%s], apiVersions: [v1], operations: [UPDATE], resources: [%s]}]}}}`, name, rule, group, resource), &policy)
	w.parse(fmt.Sprintf("{metadata: {name: %s}, spec: {policyName: %[1]s, validationActions: [Deny]}}", name), &binding)
	client := w.kube().AdmissionregistrationV1()
	_, err := client.ValidatingAdmissionPolicies().Create(w.Context(), &policy, metav1.CreateOptions{})
	w.must(err)
	w.Cleanup(func() {
		_ = client.ValidatingAdmissionPolicies().Delete(context.Background(), name, metav1.DeleteOptions{})
	})
	_, err = client.ValidatingAdmissionPolicyBindings().Create(w.Context(), &binding, metav1.CreateOptions{})
	w.must(err)
	testcluster.Eventually(w, func() error {
		path := map[string]string{"widgets": "namespaces/" + namespace + "/widgets/a", "customresourcedefinitions": resource + "/" + w.name()}[resource]
		request := w.kube().RESTClient().Patch(types.MergePatchType).AbsPath("/apis", strings.ReplaceAll(group, "GROUP", w.group), "v1", cmp.Or(path, resource+"/"+w.group))
		return failsWith(request.Param("dryRun", "All").Body([]byte(`{"metadata":{"labels":{"probe":"x"}}}`)).Do(w.Context()).Error(), name)
	})
	return func() any {
		live, err := client.ValidatingAdmissionPolicies().Get(w.Context(), name, metav1.GetOptions{})
		w.must(err)
		return live.Spec
	}
}

func TestAPolicyCountsAsAWebhookDoes(t *testing.T) {
	w := newWorld(t)
	scenarios["acrossInPlace"](w)
	spec := w.policy("GROUP", "widgets", "object.spec.size <= 5")
	before, unchanged := spec(), w.snapshot()
	w.wantProblem(w.plan(migrations.Ready).Warnings, migrations.CodeUnchecked, "admission by "+w.name())
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeWriteFailed, "no such key: size", "a")
	unchanged()
	w.options.BypassWebhooks = true
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v2", newContent)
	equal(t, "the policy", before, spec())
}

func TestAWebhookThatMayNotBeEditedIsAWarningUnlessItDenies(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	var denies atomic.Bool
	w.admit(func(name, _ string) string { return map[bool]string{true: denyA(name, "")}[denies.Load()] })
	w.policy("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "request.name != 'GROUP'")
	w.options.BypassWebhooks = true
	denies.Store(true)
	w.wantProblem(w.plan(migrations.Refused).Problems, migrations.CodeWriteFailed, "denied the request", "a")
	denies.Store(false)
	w.wantProblem(w.plan(migrations.Ready).Warnings, migrations.CodeNotExempt, w.group+" cannot be edited")
	w.wantProblem(w.migrate(migrations.Migrated).Warnings, migrations.CodeNotExempt, w.group+" cannot be edited")
}

// Gateway API ships such a policy.
func TestAPolicyJudgesEveryCRDOfARunByItsAnnotations(t *testing.T) {
	w := newWorld(t)
	release := func(schema, number string) *definition {
		c := w.crd("v1", schema)
		c.Annotations = map[string]string{"release": number}
		return c
	}
	w.install(release(oldSchema, "1"))
	w.populate("v1", "a")
	w.migration("v1", "v1", steps)
	w.policy("apiextensions.k8s.io", "customresourcedefinitions", "object.spec.group != 'GROUP' || object.metadata.annotations.release == '2'")
	unchanged := w.snapshot()
	w.to(release(newSchema, "3"))
	for _, run := range []func(migrations.Outcome) *migrations.Report{w.plan, w.migrate} {
		w.wantProblem(run(migrations.Refused).Problems, migrations.CodeCRDRejected, "customresourcedefinitions."+w.group)
	}
	unchanged()
	w.to(release(newSchema, "2")).migrate(migrations.Migrated)
	w.wantStored("a", "v1", newContent)
	w.wantProblem(w.rollback(migrations.Refused).Problems, migrations.CodeCRDRejected, "the old CRD's labels and annotations")
	w.migrate(migrations.UpToDate)
}

// Kyverno rewrites its webhook configuration whenever that changes.
func TestAnExemptionThatSomeoneTakesOutIsNamed(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	w.admit(func(_, _ string) string { return "" }).Close()
	w.options.BypassWebhooks = true
	w.intercept(func(c call) {
		if !c.writes("/mutatingwebhookconfigurations/" + w.group) {
			c.forward()
			return
		}
		landed := c.land()
		patch := []byte(`[{"op":"add","path":"/webhooks/0/matchConditions","value":[]}]`)
		_, err := w.kube().AdmissionregistrationV1().MutatingWebhookConfigurations().Patch(w.Context(), w.group, types.JSONPatchType, patch, metav1.PatchOptions{})
		w.check(err)
		c.send(landed)
	})
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeWebhookUnreachable, "--bypass-webhooks does not get past it")
}
