package test

import (
	"cmp"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// checkIncludes says when a CRD has to tell which Migrations it includes. It takes the kind as
// it is for the objects of the old CRD, which may be nil, and for those of the new.
func (p *plan) checkIncludes(kind, shipped *engine.Kind, old, latest *apiextensionsv1.CustomResourceDefinition) {
	for _, reuse := range history.Reused(shipped, latest) {
		p.note(Warning, "NameReused", reuse.Position.String(),
			fmt.Sprintf("the new CRD has %s, whose name this %s gives up: after a fresh install, the next migrate would take it for the old field", reuse.Path, reuse.Action),
			fmt.Sprintf("unless it is the old field, annotate the CRD with `%s: %s`", marks.IncludesAnnotation, cmp.Or(kind.LastName(), "NAME")))
	}
	if fault := acceptance.WebhookPathFault(kind, latest); fault != "" {
		p.note(Error, "WebhookPath", kind.GroupKind.Kind, fault, "")
	}
	if old != nil && history.WebhookAge(kind, old) > 0 && history.SharesWebhook(old, latest) {
		p.note(Warning, "WebhookAge", kind.GroupKind.Kind,
			"a Migration within a version changes what the webhook has to answer, and the old and the new CRD call it at the same path: while only one of the two is rolled out, writes lose fields",
			fmt.Sprintf("end the path of the webhook in each CRD with %sNAME, where NAME is the last Migration that the CRD includes", marks.IncludesPath))
	}
}
