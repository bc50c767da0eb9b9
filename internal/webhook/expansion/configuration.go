package expansion

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

const (
	// ProbeAnnotation, on an object in a dry run, asks whether the webhook is at work.
	ProbeAnnotation = "crdshift.dev/admission-probe"
	// ProbeReply starts the denial by which that answers. Its route follows.
	ProbeReply = "crdshift converts the old writes of "
)

var (
	isProbe = "request.dryRun && " + condition("object", 0, []sign{{objpath.Of("metadata", "annotations", ProbeAnnotation), isPresent}})
	// A rollback writes the old shape on purpose.
	isNotMigrator = fmt.Sprintf("(!has(request.options.fieldManager) || request.options.fieldManager != %q)", marks.FieldManager)
)

// Configuration returns what sends old-shaped writes, and no others, to the webhook that a
// client reaches. It is nil if the expansion is empty.
func (e *Expansion) Configuration(client *apiextensionsv1.WebhookClientConfig) *admissionv1.MutatingWebhookConfiguration {
	if e.IsEmpty() {
		return nil
	}
	c := &admissionv1.MutatingWebhookConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "MutatingWebhookConfiguration"},
		ObjectMeta: metav1.ObjectMeta{Name: marks.ConfigurationName(e.CRD.Name)},
	}
	for _, key := range hazard.InjectorAnnotations {
		if value, asks := e.CRD.Annotations[key]; asks && len(client.CABundle) == 0 {
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, key, value)
		}
	}
	for _, v := range e.versions {
		// The API server takes a status only from a write to that subresource, and nothing else from there.
		inStatus := func(s sign) bool { return v.hasStatus && s.path.Under(objpath.Of("status")) }
		main := slices.DeleteFunc(slices.Clone(v.signs), inStatus)
		status := slices.DeleteFunc(slices.Clone(v.signs), func(s sign) bool { return !inStatus(s) })
		if len(main) > 0 {
			c.Webhooks = append(c.Webhooks, v.webhook(e.CRD, "", main, client))
		}
		if len(status) > 0 {
			c.Webhooks = append(c.Webhooks, v.webhook(e.CRD, "status", status, client))
		}
	}
	return c
}

func (v *version) webhook(c *definition, subresource string, signs []sign, client *apiextensionsv1.WebhookClientConfig) admissionv1.MutatingWebhook {
	name, resource := v.name, c.Spec.Names.Plural
	if subresource != "" {
		name, resource = subresource+"."+name, resource+"/"+subresource
	}
	return admissionv1.MutatingWebhook{
		Name: name + marks.AdmissionSuffix, ClientConfig: clientAt(client, v.route.Path()), AdmissionReviewVersions: []string{"v1"},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			// The list is atomic, so an apply that leaves out the default scope conflicts with whoever has written it before.
			Rule: admissionv1.Rule{APIGroups: []string{c.Spec.Group}, APIVersions: []string{v.name}, Resources: []string{resource}, Scope: new(admissionv1.AllScopes)},
		}},
		MatchPolicy: new(admissionv1.Exact), FailurePolicy: new(admissionv1.Fail), SideEffects: new(admissionv1.SideEffectClassNone),
		// Another webhook, such as the old operator's, may put an old field in later.
		ReinvocationPolicy: new(admissionv1.IfNeededReinvocationPolicy),
		MatchConditions: []admissionv1.MatchCondition{{
			Name: "old-shape", Expression: fmt.Sprintf("(%s) && %s || %s", condition("object", 0, signs), isNotMigrator, isProbe),
		}},
	}
}

// clientAt returns the way to another path of the server that a client leads to.
func clientAt(client *apiextensionsv1.WebhookClientConfig, path string) admissionv1.WebhookClientConfig {
	at := func(address string) *string {
		address, _, _ = strings.Cut(address, "/convert"+marks.IncludesPath)
		for _, suffix := range []string{"/", "/convert", marks.AdmitPath} {
			address = strings.TrimSuffix(address, suffix)
		}
		return new(address + path)
	}
	out := admissionv1.WebhookClientConfig{CABundle: client.CABundle}
	if s := client.Service; s != nil {
		out.Service = &admissionv1.ServiceReference{Namespace: s.Namespace, Name: s.Name, Port: s.Port, Path: new(path)}
		if s.Path != nil {
			out.Service.Path = at(*s.Path)
		}
		return out
	}
	out.URL = at(*client.URL)
	return out
}
