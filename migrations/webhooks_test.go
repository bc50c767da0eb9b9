package migrations_test

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/internal/webhook/certs"
	"github.com/crdshift/crdshift/migrations"
)

// The conversion webhooks that a run hosts, names or takes off.

const askForCA = "cert-manager.io/inject-ca-from"

// inject plays cert-manager, ahead of each request of the runs from now on.
func (w *world) inject(ca []byte) {
	w.intercept(func(c call) {
		live, err := w.crds().Get(w.Context(), w.name(), metav1.GetOptions{})
		if w.check(err); err == nil && live.Annotations[askForCA] != "" && live.Spec.Conversion.Webhook != nil {
			if client := live.Spec.Conversion.Webhook.ClientConfig; !bytes.Equal(client.CABundle, ca) {
				client.CABundle = ca
				_, _ = w.crds().Update(w.Context(), live, metav1.UpdateOptions{FieldManager: "injector"}) // after a conflict, the next request brings another try
			}
		}
		c.forward()
	})
}

func TestAnInjectorGetsItsAnnotationWithItsWebhook(t *testing.T) {
	t.Parallel()
	for _, method := range []string{migrations.MethodWebhook, migrations.MethodHostedWebhook} {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			scenarios["acrossInPlace"](w)
			_, withWebhook := w.serve()
			target := withWebhook(w.crd("v2", newSchema, "v1", oldSchema))
			target.Annotations = map[string]string{askForCA: "default/cert"}
			w.inject(target.Spec.Conversion.Webhook.ClientConfig.CABundle)
			target.Spec.Conversion.Webhook.ClientConfig.CABundle = nil
			if method == migrations.MethodHostedWebhook {
				w.host()
			}
			equal(t, "the method", method, w.to(target).migrate(migrations.Migrated).CRDs[0].Method)
			testcluster.Eventually(t, func() error { return w.patch("user", "v1", "a", "spec: {size: 4}") })
			w.wantStored("a", "v2", strings.Replace(newContent, "replicas: 3", "replicas: 4", 1))
			equal(t, "what the stash gives back", true, valueAt(w.get("v1", "b").Object, "status.connectors") != nil)
		})
	}
}

func TestARunAtAnotherAddressTakesOverFromOneKilledWhileHosting(t *testing.T) {
	w := newWorld(t)
	scenarios["hostedWebhook"](w)
	w.signalAt(os.Kill, 1, writing("/widgets/a"), "migrate")
	w.host()
	equal(t, "the method", migrations.MethodHostedWebhook, w.migrate(migrations.Migrated).CRDs[0].Method)
	w.wantStored("a", "v2", newContent)
	w.wantStored("b", "v2", newContent)
}

func TestARunThatEndsWhileHostingSaysSoAndNeedsNoHostToGoOn(t *testing.T) {
	w := newWorld(t)
	scenarios["hostedWebhook"](w)
	ctx, cancel := context.WithCancel(t.Context())
	w.before(writing("/widgets/b"), cancel)
	w.options.Concurrency = 1
	report, err := migrations.Migrate(ctx, w.config, w.options)
	w.wantProblem(w.judge(migrations.Unfinished, report, err).Warnings, migrations.CodeOutage, "ends with it")
	w.options.HostWebhook = ""
	w.migrate(migrations.Migrated)
	w.wantStored("a", "v2", newContent)
	w.wantStored("b", "v2", newContent)
}

func TestARunThatHasRolledBackDoesNotWarnOfItsHost(t *testing.T) {
	w := newWorld(t)
	scenarios["hostedWebhook"](w)
	ctx, cancel := context.WithCancel(t.Context())
	w.before(writing("/widgets/b"), cancel)
	w.options.Concurrency, w.options.RollbackOnFailure = 1, true
	report, err := migrations.Migrate(ctx, w.config, w.options)
	if err == nil {
		t.Fatal("the run has not failed")
	}
	equal(t, "the outcome", migrations.RolledBack, report.Outcome)
	equal(t, "a warning of the host's end", false, strings.Contains(fmt.Sprint(report.Warnings), "ends with it"))
}

func TestAHostThatCannotListenOrBeReachedChangesNothing(t *testing.T) {
	w := newWorld(t)
	scenarios["hostedWebhook"](w)
	unchanged := w.snapshot()
	listener, err := net.Listen("tcp", w.options.HostWebhook)
	w.must(err)
	w.wantProblem(w.plan(migrations.Refused).Problems, migrations.CodeConversionFailing, "cannot host its webhook")
	defer listener.Close()
	go func() { // it is someone else's, and hangs up
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			connection.Close()
		}
	}()
	w.options.WebhookURL = "https://" + w.options.HostWebhook
	w.host()
	w.wantProblem(w.plan(migrations.Ready).Warnings, migrations.CodeUnchecked, "only the API server can show")
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeConversionFailing, "can reach the address of --host-webhook")
	unchanged()
}

func TestAHostConvertsWhatTheOldCRDOnlyRelabelledOrHasLost(t *testing.T) {
	t.Parallel()
	t.Run("a version with no Migration", func(t *testing.T) {
		w := newWorld(t)
		w.install(w.crd("v1", oldSchema, "v1beta1", oldSchema))
		w.populate("v1beta1", "a")
		w.to(w.crd("v2", newSchema)).migration("v1", "v2", steps)
		w.host()
		w.wantSpecThroughout("a", map[string]string{"v1beta1": oldSpec, "v2": newSpec})
		equal(t, "the method", migrations.MethodHostedWebhook, w.migrate(migrations.Migrated).CRDs[0].Method)
		w.wantStored("a", "v2", newContent)
	})
	t.Run("a version that has left the CRD", func(t *testing.T) {
		w := newWorld(t)
		scenarios["hostedWebhook"](w)
		w.replaceCRD("v1", w.crd("v2", newSchema, "v1", oldSchema))
		_, err := w.crds().Patch(t.Context(), w.name(), types.MergePatchType, []byte(`{"status":{"storedVersions":["v2"]}}`), metav1.PatchOptions{}, "status")
		w.must(err)
		w.replaceCRD("v2", w.options.CRDs[0])
		w.migrate(migrations.Migrated)
		w.wantStored("a", "v2", newContent)
	})
}

func TestAWebhookNamedByURLIsTriedBeforeAnyCRDCallsIt(t *testing.T) {
	w := newWorld(t)
	scenarios["acrossInPlace"](w)
	server, _ := w.serve()
	other, err := certs.Issue([]string{"127.0.0.1"}, time.Now(), time.Hour)
	w.must(err)
	w.to(w.crd("v2", newSchema, "v1", oldSchema))
	w.options.WebhookURL, w.options.WebhookCA = server.URL+"/convert", other.CA
	w.wantProblem(w.plan(migrations.Refused).Problems, migrations.CodeConversionFailing, "which the caBundle did not sign")

	w.options.WebhookCA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	equal(t, "the warnings", []migrations.Problem{}, remarks(w.plan(migrations.Ready)))
	w.migrate(migrations.Migrated)
	w.must(w.patch("user", "v1", "a", "spec: {size: 4}"))
	w.wantStored("a", "v2", strings.Replace(newContent, "replicas: 3", "replicas: 4", 1))
}

func TestADeadWebhookThatOnlyRelabelledIsRetiredOnTheCallersWord(t *testing.T) {
	w := newWorld(t)
	w.migration("v1", "v2", "- remove: spec.unused")
	server, withWebhook := w.serve()
	w.install(w.crd("v1", twoFields))
	w.must(w.apply("v1", "w", "{a: 1}"))
	w.replaceCRD("v1", withWebhook(w.crd("v2", twoFields, "v1", twoFields)))
	server.Close()
	w.to(w.crd("v2", twoFields, "v1", twoFields)).options.Converter = nil
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeConversionFailing, "take it off with --without-webhook")
	w.options.WithoutWebhook = true
	w.migrate(migrations.Migrated)
	w.wantStored("w", "v2", "spec: {a: 1}")
}

func TestWebhookOptionsThatContradictEachOther(t *testing.T) {
	service := &apiextensionsv1.ServiceReference{Namespace: "a", Name: "b"}
	pair, err := certs.Issue([]string{"127.0.0.1"}, time.Now(), time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	for want, options := range map[string]migrations.Options{
		"write HOST:PORT":                  {HostWebhook: "9443"},
		"say how the API server reaches":   {HostWebhook: ":9443"},
		"--host-webhook and --without":     {HostWebhook: "127.0.0.1:9443", WithoutWebhook: true},
		"makes a CA of its own":            {HostWebhook: "127.0.0.1:9443", WebhookCA: pair.CA},
		"--webhook-service and --webhook-": {WebhookService: service, WebhookURL: "https://127.0.0.1"},
		"'https' is the only allowed":      {WebhookURL: "http://127.0.0.1"},
		"--webhook-ca goes with":           {WebhookCA: pair.CA},
		"--webhook-ca: ":                   {WebhookService: service, WebhookCA: []byte("text")},
	} {
		if report, err := migrations.Plan(t.Context(), nil, options); report != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestTheBackupHasBothVersionsOfAnObjectAtOneRevision(t *testing.T) {
	w := newWorld(t)
	w.migration("v1", "v2", steps)
	_, withWebhook := w.serve()
	w.install(w.crd("v1", oldSchema))
	w.populate("v1", "a")
	w.to(withWebhook(w.crd("v2", newSchema, "v1", oldSchema)))
	// The rewrite reads each page at v2, and then at v1.
	isSecondRead := func(c call) bool {
		return !c.isWrite() && strings.HasSuffix(c.URL.Path, "/v1/widgets") && len(w.liveCRD().Status.StoredVersions) == 2
	}
	w.before(isSecondRead, func() { w.must(w.patch("operator", "v2", "a", "status: {phase: Down, available: 7}")) })
	w.migrate(migrations.Migrated)
	w.must(w.patch("operator", "v2", "a", "status: {phase: Later, available: null}"))
	w.rollback(migrations.RolledBack)
	w.wantStored("a", "v1", strings.Replace(oldContent, oldStatus, "{connectors: 0, phase: Later}", 1))
}
