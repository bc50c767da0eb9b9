package migrations_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/migrations"
)

// What a run has to find out before its first write.

func TestAWebhookThatDiffersFromTheMigrationIsRefused(t *testing.T) {
	w := newWorld(t)
	w.migration("v1", "v2", strings.Replace(steps, "move: {from: spec.hint, to: status.hint}", "remove: spec.hint", 1))
	_, withWebhook := w.serve()
	w.install(withWebhook(w.crd("v1", oldSchema, "v2", newSchema)))
	w.populate("v1", "a")
	unchanged := w.snapshot()
	w.texts = nil
	w.to(w.crd("v2", newSchema)).migration("v1", "v2", steps)
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeWebhookDiffers, "status", "a")
	unchanged()
}

func TestACRDThatIsTooLargeForEtcdIsForeseen(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	fields := w.options.CRDs[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties
	for i := range 17 {
		fields[fmt.Sprint("f", i)] = apiextensionsv1.JSONSchemaProps{Type: "string", Description: strings.Repeat("word ", 20_000)}
	}
	report, _ := migrations.Plan(t.Context(), w.config, w.options)
	equal(t, "whether plan names etcd's limit", true, strings.Contains(fmt.Sprint(report.Problems, report.Warnings), "1.5 MiB"))
}

func TestAdmissionThatCannotBeListedIsNotTakenForNone(t *testing.T) {
	w := newWorld(t)
	scenarios["inPlace"](w)
	var tries atomic.Int32
	w.intercept(func(c call) {
		switch {
		case strings.Contains(c.URL.Path, "/admissionregistration.k8s.io/"):
			c.reply(http.StatusForbidden, `{"kind":"Status","reason":"Forbidden"}`)
		case strings.HasSuffix(c.URL.Path, "/widgets/b") && c.URL.Query().Has("dryRun"):
			tries.Add(1)
			c.reply(http.StatusForbidden, `{"kind":"Status","reason":"Forbidden","message":"admission webhook \"hidden\" denied the request"}`)
		default:
			c.forward()
		}
	})
	w.wantProblem(w.plan(migrations.Refused).Problems, migrations.CodeWriteFailed, "denied the request", "b")
}
