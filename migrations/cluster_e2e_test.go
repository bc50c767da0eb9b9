//go:build e2e

package migrations_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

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
	scenarios["acrossInPlace"](w)
	replicas := w.operator()
	var service corev1.Service
	w.parse("{metadata: {name: convert}, spec: {selector: {app: operator}, ports: [{port: 443}]}}", &service)
	_, err := w.kube().CoreV1().Services(w.options.Namespace).Create(t.Context(), &service, metav1.CreateOptions{})
	w.must(err)
	w.options.WebhookService = &apiextensionsv1.ServiceReference{Namespace: w.options.Namespace, Name: "convert"}
	w.wantProblem(w.migrate(migrations.Refused).Problems, "StopRefused", "serves the conversion webhook")
	equal(t, "the replicas", 2, replicas())
}

func TestAConversionWebhookWithNoServiceStopsAPlan(t *testing.T) {
	w := newWorld(t)
	scenarios["acrossInPlace"](w)
	w.options.WebhookService = &apiextensionsv1.ServiceReference{Namespace: namespace, Name: "absent"}
	w.wantProblem(w.to(w.crd("v2", newSchema, "v1", oldSchema)).plan(migrations.Refused).Problems, migrations.CodeConversionFailing, "Service default/absent does not exist")
	w.host()
	w.wantProblem(w.plan(migrations.Refused).Problems, migrations.CodeConversionFailing, "Service default/absent does not exist")
}

// leaveInDeletedNamespace makes an object, and deletes its namespace. No controller ends that.
func (w *world) leaveInDeletedNamespace(name string) {
	w.Helper()
	w.cluster.Namespace(w, name)
	_, err := w.resource("v1", "widgets").Namespace(name).Create(w.Context(), w.object("v1", "w", "spec: {size: 1}"), metav1.CreateOptions{})
	w.must(err)
	w.must(w.kube().CoreV1().Namespaces().Delete(w.Context(), name, metav1.DeleteOptions{}))
}

// leaveWithoutNamespace goes on to force that namespace away.
func (w *world) leaveWithoutNamespace(name string) {
	w.Helper()
	w.leaveInDeletedNamespace(name)
	_, err := w.kube().CoreV1().Namespaces().Finalize(w.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.UpdateOptions{})
	w.must(err)
	testcluster.Eventually(w, func() error { // until admission has seen it go
		_, err := w.resource("v1", "widgets").Namespace(name).Patch(w.Context(), "w", types.MergePatchType, []byte("{}"), dryRun)
		return failsWith(err, "not found")
	})
}

func TestNamespacesThatAreGoingOrGone(t *testing.T) {
	w := newWorld(t)
	withEmit(w)
	going, gone := "going-"+w.group[:5], "gone-"+w.group[:5]
	w.leaveInDeletedNamespace(going)
	w.leaveWithoutNamespace(gone)
	for _, run := range []func(migrations.Outcome) *migrations.Report{w.plan, w.migrate} {
		w.wantProblem(run(migrations.Refused).Problems, "NamespaceGone", "kubectl create namespace "+gone, gone+"/w")
	}
	w.cluster.Namespace(t, gone)
	w.wantProblem(w.migrate(migrations.Migrated).Warnings, "EmitSkipped", "being deleted", going+"/w")
	w.wantStored(going+"/w", "v1", "spec: {replicas: 1}")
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
	secrets, err := w.kube().CoreV1().Secrets(w.options.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "crdshift.dev/backup"})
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

// Only the count of API servers can shorten a wait, so it must not be made where that has to be whole.
func TestTheAPIServersAreCountedOnlyWhereAWaitCanBeLeftOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scenario string
		flags    []string
		counts   int32
	}{
		"one served version":  {"inPlace", nil, 1},
		"two served versions": {"webhook", nil, 0},
		"a time that is set":  {"inPlace", []string{"--settle=2s"}, 0},
		"no time":             {"inPlace", []string{"--settle=0"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			scenarios[c.scenario](w)
			var counts, crdWrites, objectWrites atomic.Int32
			w.intercept(func(c call) {
				switch {
				case c.Method == http.MethodPut && c.writes(w.name()):
					crdWrites.Add(1)
				case c.isWrite() && strings.Contains(c.URL.Path, "/widgets/"):
					objectWrites.Add(1)
				case strings.HasSuffix(c.URL.Path, "/kube-system/leases") && crdWrites.Load() > 0 && objectWrites.Load() == 0: // the wait for the bridge
					counts.Add(1)
				}
				c.forward()
			})
			cmd := w.command("migrate")
			cmd.Args = append(slices.DeleteFunc(cmd.Args, func(arg string) bool { return arg == "--settle=0" }), c.flags...)
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			equal(t, "the counts", c.counts, counts.Load())
			w.wantStored("a", w.targetVersion(), newContent)
		})
	}
}
