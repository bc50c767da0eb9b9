//go:build e2e

package migrations_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/crdshift/crdshift/migrations"
)

func (w *world) sh(script string) {
	w.Helper()
	w.cluster.Run(w, strings.NewReplacer("NS", w.options.Namespace, "GROUP", w.group).Replace(script))
}

// unnamedOperator installs one with the role of a kubebuilder project, and leaves it to the runs to find.
func (w *world) unnamedOperator() (replicas func() int32) {
	replicas = w.operator()
	w.options.Stop = nil
	w.sh(`kubectl create clusterrole GROUP --verb=get,update --resource=widgets.GROUP/status
kubectl create clusterrolebinding GROUP --clusterrole=GROUP --serviceaccount=NS:default`)
	return replicas
}

// deploy does as a GitOps tool does.
func (w *world) deploy(image string) error {
	patch := `{"spec":{"replicas":2,"template":{"spec":{"containers":[{"name":"c","image":"` + image + `"}]}}}}`
	_, err := w.kube().AppsV1().Deployments(w.options.Namespace).Patch(w.Context(), "operator", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

func TestARunningOperatorIsFound(t *testing.T) {
	w := newWorld(t)
	old, next := withReshaping(w, "a")
	replicas := w.unnamedOperator()
	w.sh(`kubectl create -n NS deployment gitops --image=gitops; kubectl set serviceaccount -n NS deployment gitops gitops
kubectl create clusterrolebinding gitops.GROUP --clusterrole=cluster-admin --serviceaccount=NS:gitops`)

	unchanged := w.snapshot()
	problems := w.migrate(migrations.Refused).Problems
	w.wantProblem(problems, migrations.CodeOperatorRunning, "--stop "+w.options.Namespace+"/deployment/operator;")
	unchanged()
	w.options.Stop = []string{"none"}
	w.plan(migrations.Ready)

	// Dropping a field does no harm.
	texts := w.texts
	w.texts, w.options.Stop = nil, nil
	w.to(old).migration("v1", "v1", "- remove: spec.legacy")
	w.plan(migrations.Ready)

	w.texts, w.options.Stop = texts, []string{"auto"}
	w.to(next).loadMigrations()
	w.migrate(migrations.Migrated)
	equal(t, "the replicas", 0, replicas())
	w.options.Stop = nil
	w.rollback(migrations.RolledBack)
	equal(t, "the replicas", 2, replicas())
}

func TestNoOperatorStartsOverTheOtherShape(t *testing.T) {
	w := newWorld(t)
	withReshaping(w, "a")
	replicas := w.unnamedOperator()
	w.options.Stop = []string{"auto"}
	w.before(writing("/widgets/a"), func() { w.check(w.deploy("operator")) })
	w.wantProblem(w.migrate(migrations.Migrated).Warnings, migrations.CodeOperatorRunning, "stopped it again")
	equal(t, "the replicas", 0, replicas())
	if w.holds() {
		w.wantGuarded(w.deploy("operator"), "would erase")
	}
	w.must(w.deploy("operator:2"))

	w.options.Stop = nil
	w.wantProblem(w.rollback(migrations.Refused).Problems, migrations.CodeOperatorRunning, "--stop")
	w.options.Stop = []string{"auto"}
	w.wantProblem(w.rollback(migrations.RolledBack).Warnings, migrations.CodeNotStarted, "earlier image")
	equal(t, "the replicas", 0, replicas())
	if w.holds() {
		equal(t, "whether the new operator is refused", true, apierrors.IsForbidden(w.deploy("operator:2")))
	}
	w.must(w.deploy("operator"))
}

func TestStoppingAnOperatorGetsPastItsOwnAdmissionWebhook(t *testing.T) {
	w := newWorld(t)
	withReshaping(w, "a")
	replicas := w.operator()
	w.Cleanup(func() {
		_ = w.kube().AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(context.Background(), w.group, metav1.DeleteOptions{})
	})
	// No pod runs, so it is down as it would be once the operator is stopped.
	w.sh(`kubectl create -n NS service clusterip operator --tcp=443
kubectl create -f - <<E
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "GROUP"}, "webhooks": [{
  "name": "own.GROUP", "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 1, "clientConfig": {"service": {"namespace": "NS", "name": "operator"}},
  "rules": [{"apiGroups": ["GROUP"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["widgets"]}]}]}
E`)
	w.awaitGuard("own." + w.group)

	w.intercept(func(c call) {
		if c.Method == http.MethodPut && strings.Contains(c.URL.Path, "webhookconfigurations") {
			c.reply(http.StatusForbidden, `{"kind":"Status","reason":"Forbidden","message":"no"}`)
			return
		}
		c.forward()
	})
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeStopRefused, "own."+w.group)
	equal(t, "the replicas", 2, replicas())

	w.direct()
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v1", reshaped())
	w.awaitGuard("own." + w.group)
	w.rollback(migrations.RolledBack)
	w.wantStored("a", "v1", unshaped())
}

func TestAnOperatorMigratesOnlyOnceItsPredecessorHasStopped(t *testing.T) {
	w := newWorld(t)
	withReshaping(w, "a")
	start := func(setUp func(manager.Manager) error) (mgr manager.Manager, stop func()) {
		mgr, err := manager.New(w.config, manager.Options{
			LeaderElection: true, LeaderElectionID: "operator", LeaderElectionNamespace: w.options.Namespace, LeaderElectionReleaseOnCancel: true,
			RetryPeriod: new(200 * time.Millisecond), Metrics: metricsserver.Options{BindAddress: "0"},
		})
		w.must(err)
		w.must(setUp(mgr))
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { w.check(mgr.Start(ctx)) })
		return mgr, func() { cancel(); running.Wait() }
	}
	earlier, stopEarlier := start(func(manager.Manager) error { return nil })
	await(t, "the election", earlier.Elected())
	controlling := make(chan struct{})
	_, stop := start(func(mgr manager.Manager) error {
		return migrateAsLeader(mgr, w.options, func(manager.Manager) error {
			w.wantStored("a", "v1", reshaped())
			close(controlling)
			return nil
		})
	})
	defer stop()
	time.Sleep(3 * time.Second)
	equal(t, "whether a run has begun", nil, w.status().LastRun)
	stopEarlier()
	await(t, "the controllers", controlling)
}
