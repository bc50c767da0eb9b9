//go:build e2e

package migrations_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/migrations"
)

// hook runs one of the Jobs of the installation "app".
func (w *world) hook(hook migrations.Hook, want migrations.Outcome) *migrations.Report {
	w.Helper()
	w.options.Installation, w.options.Hook = "app", hook
	return w.migrate(want)
}

func TestAJobStopsItsOwnOperatorAndThePostHookStartsIt(t *testing.T) {
	w := newWorld(t)
	withReshaping(w, "a")
	replicas := w.unnamedOperator()
	w.sh("kubectl annotate -n NS deployment operator meta.helm.sh/release-name=other")
	w.wantProblem(w.hook(migrations.PreHook, migrations.Refused).Problems, migrations.CodeOperatorRunning, "deployment/operator")

	w.sh("kubectl annotate -n NS deployment operator meta.helm.sh/release-name=app --overwrite")
	var waits []string
	w.options.Progress = func(p migrations.Progress) { waits = append(waits, p.For) }
	w.hook(migrations.PreHook, migrations.Migrated)
	equal(t, "the replicas", 0, replicas())
	if !strings.Contains(strings.Join(waits, ""), "the pods of deployments/operator") {
		t.Errorf("the run has waited for %q", waits)
	}

	w.wantProblem(w.hook(migrations.PostHook, migrations.Refused).Problems, migrations.CodeNotStarted, "still has the image")
	equal(t, "the replicas of the old image", 0, replicas())
	w.sh("kubectl set image -n NS deployment/operator c=next")
	w.hook(migrations.PostHook, migrations.UpToDate)
	equal(t, "the replicas of the new image", 2, replicas())

	// A person who stops it later means that.
	w.sh("kubectl scale -n NS deployment/operator --replicas=0")
	w.hook(migrations.PreHook, migrations.UpToDate)
	w.hook(migrations.PostHook, migrations.UpToDate)
	equal(t, "the replicas after a person has stopped it", 0, replicas())
}

func TestAJobLeavesItsOperatorRunningWhereNoObjectChanges(t *testing.T) {
	w := newWorld(t)
	withReshaping(w)
	replicas := w.unnamedOperator()
	w.hook(migrations.PreHook, migrations.Migrated)
	equal(t, "the replicas", 2, replicas())
}

func TestStopNoteFormat1Opens(t *testing.T) {
	w := newWorld(t)
	withReshaping(w)
	replicas := w.unnamedOperator()
	w.sh(`kubectl scale -n NS deployment/operator --replicas=0
kubectl create secret generic -n NS crdshift-stopped-x --type crdshift.dev/stopped --from-literal 'note.json={"format":1,"installation":"app","number":0,
  "workloads":[{"namespace":"NS","resource":"deployments","name":"operator","replicas":3,"release":"earlier"}]}'`)
	w.options.Installation, w.options.Hook = "other", migrations.PostHook
	w.migrate(migrations.UpToDate)
	equal(t, "the replicas after another installation's hook", 0, replicas())
	w.hook(migrations.PostHook, migrations.UpToDate)
	equal(t, "the replicas", 3, replicas())
}

func TestAHookThatEndsWhileItRewritesTheStopNoteForgetsNoOperator(t *testing.T) {
	for _, method := range []string{http.MethodPost, http.MethodDelete} {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			withReshaping(w, "a")
			replicas := w.unnamedOperator()
			w.hook(migrations.PreHook, migrations.Migrated)
			w.intercept(func(c call) {
				if c.Method == method && strings.Contains(c.URL.Path+string(c.body), "crdshift-stopped-") {
					c.reply(http.StatusForbidden, "")
					return
				}
				c.forward()
			})
			w.hook(migrations.PostHook, migrations.Refused) // the operator still has its old image

			w.intercept(call.forward)
			w.sh("kubectl set image -n NS deployment/operator c=next")
			w.hook(migrations.PostHook, migrations.UpToDate)
			equal(t, "the replicas", 2, replicas())
			w.sh(`test -z "$(kubectl get secrets -n NS --field-selector type=crdshift.dev/stopped -o name)"`)
		})
	}
}

// bringsAWebhook makes the next release one that keeps v1, and returns its CRD.
func bringsAWebhook(w *world) *definition {
	w.migration("v1", "v2", steps)
	_, withWebhook := w.serve()
	w.install(w.crd("v1", oldSchema))
	w.populate("v1", "a", "b")
	next := withWebhook(w.crd("v2", newSchema, "v1", oldSchema))
	w.to(next)
	return next
}

func TestThePostHookRewritesThroughTheReleasesWebhook(t *testing.T) {
	w := newWorld(t)
	bringsAWebhook(w)
	replicas := w.unnamedOperator()
	before := w.raw()
	for range 2 { // the second upgrade finds the guard of the rollback
		w.hook(migrations.PreHook, migrations.Deferred)
		w.hook(migrations.PreHook, migrations.Deferred)
		equal(t, "what etcd holds", before, w.raw())
		equal(t, "the replicas", 2, replicas())
		w.must(w.deploy("next"))

		report := w.hook(migrations.PostHook, migrations.Migrated)
		equal(t, "the method", migrations.MethodWebhook, report.CRDs[0].Method)
		equal(t, "the stored versions", []string{"v2"}, w.liveCRD().Status.StoredVersions)

		w.options.Stop = []string{"auto"}
		w.rollback(migrations.RolledBack)
		equal(t, "the versions", []string{"v1"}, crd.VersionNames(w.liveCRD()))
		w.must(w.deploy("first"))
		w.options.Stop, before = nil, w.raw()
	}
}

func TestADeferredRunAlsoCreatesTheReleasesNewCRDs(t *testing.T) {
	w := newWorld(t)
	w.to(bringsAWebhook(w), w.asKind("Gadget", w.crd("v1", oldSchema)))
	w.hook(migrations.PreHook, migrations.Deferred)
	w.hook(migrations.PostHook, migrations.Migrated)
	w.sh("crdshift status widgets.GROUP gadgets.GROUP")
}

func TestAReleaseThatTakesAVersionAwayIsNotDeferred(t *testing.T) {
	w := newWorld(t)
	next := bringsAWebhook(w)
	next.Spec.Versions[1].Served = false
	equal(t, "the method", migrations.MethodInPlace, w.hook(migrations.PreHook, migrations.Migrated).CRDs[0].Method)
}

func TestThePostHookRefusesAnotherCRDThanItsOwn(t *testing.T) {
	w := newWorld(t)
	released := bringsAWebhook(w).DeepCopy()
	w.hook(migrations.PreHook, migrations.Deferred)
	released.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["added"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	w.must(w.applyCRD(released))
	w.wantProblem(w.hook(migrations.PostHook, migrations.Unfinished).Problems, migrations.CodeCRDRejected, "generate the hook again")
}

func TestThePostHookNamesAWebhookThatNeverAnswers(t *testing.T) {
	w := newWorld(t)
	bringsAWebhook(w).Spec.Conversion.Webhook.ClientConfig.URL = new("https://127.0.0.1:1/convert")
	before := w.raw()
	w.hook(migrations.PreHook, migrations.Deferred)
	ctx, cancel := context.WithCancel(t.Context())
	w.options.Hook, w.options.Progress = migrations.PostHook, func(p migrations.Progress) {
		if p.Phase == migrations.PhaseWait {
			cancel()
		}
	}
	report, err := migrations.Migrate(ctx, w.cluster.Config, w.options)
	w.wantProblem(w.judge(migrations.Unfinished, report, err).Problems, migrations.CodeRunFailed, "has not answered")
	equal(t, "what etcd holds", before, w.raw())
	w.get("v1", "a")
}

func TestAHookLeavesATemplatedCRDItsWebhooksAddress(t *testing.T) {
	w := newWorld(t)
	rendered := func(namespace string) *definition {
		c := w.crd("v2", oldSchema, "v1", oldSchema)
		c.Annotations = map[string]string{"cert-manager.io/inject-ca-from": namespace + "/cert", "meta.helm.sh/release-name": "app"}
		c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: namespace, Name: namespace + "-webhook"}},
		}}
		return c
	}
	w.install(rendered("users"))
	w.to(rendered("authors")).hook(migrations.PreHook, migrations.UpToDate)
	live := w.liveCRD()
	service := live.Spec.Conversion.Webhook.ClientConfig.Service
	equal(t, "the Service", "users/users-webhook", service.Namespace+"/"+service.Name)
	equal(t, "the certificate", "users/cert", live.Annotations["cert-manager.io/inject-ca-from"])
}
