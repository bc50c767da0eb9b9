//go:build e2e

package migrations_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdshift/crdshift/conversion/webhook"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/migrations"
)

// admitting is a webhook for old writes.
type admitting struct {
	*httptest.Server
	calls atomic.Int64
}

// acceptOldWrites starts one for the Migrations so far, and has the runs from now on expand.
func (w *world) acceptOldWrites() *admitting {
	w.Helper()
	handler, err := webhook.NewHandler(w.options.Converter, webhook.Options{CRDs: w.options.CRDs})
	w.must(err)
	a := new(admitting)
	a.Server = httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		a.calls.Add(1)
		handler.Admission().ServeHTTP(out, r)
	}))
	w.Cleanup(func() {
		a.Close()
		_ = w.kube().AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(context.Background(), marks.ConfigurationName(w.name()), metav1.DeleteOptions{})
	})
	w.options.AcceptOldWrites, w.options.WebhookURL = true, a.URL
	w.options.WebhookCA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Certificate().Raw})
	return a
}

// contract has the runs from now on be plain ones.
func (w *world) contract() {
	w.options.AcceptOldWrites, w.options.WebhookURL, w.options.WebhookCA = false, "", nil
}

// expanded takes a CRD with the object "first" through steps, and accepts old writes.
func (w *world) expanded(oldSchema, newSchema, steps, firstSpec string) *admitting {
	w.Helper()
	w.install(w.crd("v1", oldSchema))
	w.must(w.apply("v1", "first", firstSpec))
	w.to(w.crd("v1", newSchema)).migration("v1", "v1", steps)
	a := w.acceptOldWrites()
	if warnings := w.migrate(migrations.Migrated).Warnings; hasCode(warnings, migrations.CodeAdmissionFailing) {
		w.Fatal(warnings)
	}
	return a
}

// configuration returns nil if there is none.
func (w *world) configuration() *admissionv1.MutatingWebhookConfiguration {
	w.Helper()
	c, err := w.kube().AdmissionregistrationV1().MutatingWebhookConfigurations().Get(w.Context(), marks.ConfigurationName(w.name()), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	w.must(err)
	return c
}

// converted returns what convert makes of an object, or of a part of one.
func (w *world) converted(object map[string]any) (out map[string]any) {
	w.Helper()
	data, err := json.Marshal(object)
	w.must(err)
	result, err := (*engine.Set)(w.options.Converter).Kinds()[0].Migrate(data, "v1", engine.Options{})
	w.must(err)
	w.must(json.Unmarshal(result.Object, &out))
	return out
}

// twin returns what has to be alike in two objects of which one has got old manifests, and the other the converted ones.
func (w *world) twin(name string) map[string]any {
	w.Helper()
	object, found := w.stored("widgets")[name]
	if !found {
		return nil
	}
	owners := map[string][]string{}
	for _, e := range w.get("v1", name).GetManagedFields() {
		for _, path := range leavesOf(w, e) {
			isMadeUp := path == ".spec.done" // as after a migration, such a value has no owner
			if key := fmt.Sprint(e.Manager, " ", e.Operation, " ", e.Subresource); !isMadeUp && !strings.Contains(path, marks.OldWriteField) {
				owners[key] = append(owners[key], path)
			}
		}
	}
	return map[string]any{"spec": object["spec"], "status": object["status"], "owners": owners}
}

func leavesOf(w *world, e metav1.ManagedFieldsEntry) (paths []string) {
	var fields fieldpath.Set
	w.must(fields.FromJSON(bytes.NewReader(e.FieldsV1.GetRawBytes())))
	fields.Leaves().Iterate(func(path fieldpath.Path) { paths = append(paths, path.String()) })
	return paths
}

func (w *world) wantRefusal(err error, text string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.Errorf("want a refusal with %q, got %v", text, err)
	}
}
