// Package webhookconfig owns the MutatingWebhookConfiguration that goes with an expanded CRD.
package webhookconfig

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

type (
	definition    = apiextensionsv1.CustomResourceDefinition
	configuration = admissionv1.MutatingWebhookConfiguration
)

// Configuration is that of one CRD.
type Configuration struct {
	client *kube.Client
	name   string
	// live is nil if there is none.
	live *configuration
}

// Load reads it. A user who may not is taken at the CRD's word, if that is not expanded. c may be nil.
func Load(ctx context.Context, client *kube.Client, crdName string, c *definition) (*Configuration, error) {
	a := &Configuration{client: client, name: marks.ConfigurationName(crdName)}
	live := new(configuration)
	switch err := client.Get(ctx, a.path(), live); {
	case err == nil:
		a.live = live
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err) && !crd.IsExpanded(c):
	default:
		return a, a.wrap(err)
	}
	return a, nil
}

func (a *Configuration) path() string {
	return kube.Path(admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"), "", a.name)
}

func (a *Configuration) String() string { return "MutatingWebhookConfiguration " + a.name }

func (a *Configuration) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", a, err)
}

// Live returns what it takes to put the one that stands back later, or nil if there is none.
func (a *Configuration) Live() *admissionv1.MutatingWebhookConfiguration {
	if a.live == nil {
		return nil
	}
	meta := metav1.ObjectMeta{Name: a.name, Labels: a.live.Labels, Annotations: maps.Clone(a.live.Annotations)}
	delete(meta.Annotations, lastapplied.Key)
	return &configuration{TypeMeta: a.live.TypeMeta, ObjectMeta: meta, Webhooks: a.live.Webhooks}
}

// Is reports whether wanted stands, with whatever defaults and CA have been filled in. wanted may be nil.
func (a *Configuration) Is(wanted *admissionv1.MutatingWebhookConfiguration) bool {
	if wanted == nil || a.live == nil {
		return wanted == nil && a.live == nil
	}
	return slices.EqualFunc(wanted.Webhooks, a.live.Webhooks, func(w, live admissionv1.MutatingWebhook) bool {
		// To DeepDerivative, a bundle that only begins like another is no difference.
		hasCA := strings.Contains(string(live.ClientConfig.CABundle), string(w.ClientConfig.CABundle))
		w.ClientConfig.CABundle = nil
		return hasCA && equality.Semantic.DeepDerivative(w, live)
	})
}

// Set makes wanted stand, or with nil none. It has no owner reference, since Argo CD would then not prune it on a revert.
func (a *Configuration) Set(ctx context.Context, wanted *admissionv1.MutatingWebhookConfiguration) error {
	if a.Is(wanted) {
		return nil
	}
	live, err := a.write(ctx, wanted, false)
	if err == nil {
		a.live = live
	}
	return err
}

// Try is Set as a dry run.
func (a *Configuration) Try(ctx context.Context, wanted *admissionv1.MutatingWebhookConfiguration) error {
	if a.Is(wanted) {
		return nil
	}
	_, err := a.write(ctx, wanted, true)
	return err
}

func (a *Configuration) write(ctx context.Context, wanted *configuration, dryRun bool) (*configuration, error) {
	if wanted == nil {
		_, err := a.client.Do(ctx, kube.Request{Method: http.MethodDelete, Path: a.path(), DryRun: dryRun})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return nil, a.wrap(err)
	}
	wanted = wanted.DeepCopy()
	for i := range wanted.Webhooks {
		a.keepInjectedCA(&wanted.Webhooks[i].ClientConfig)
	}
	// An apply would leave of an earlier expansion's webhook what another manager has of it, such as its CA.
	request := kube.Request{Method: http.MethodPatch, Path: a.path(), ContentType: kube.MergePatch, DryRun: dryRun}
	if a.live == nil { // but it is the one way to create that names can restrict
		request.ContentType, request.Query = kube.ApplyPatch, url.Values{"force": {"true"}}
	}
	reply := new(configuration)
	return reply, a.wrap(a.client.Call(ctx, request, wanted, reply))
}

// keepInjectedCA spares old writers the wait for the next injection.
func (a *Configuration) keepInjectedCA(client *admissionv1.WebhookClientConfig) {
	if a.live == nil || len(client.CABundle) > 0 {
		return
	}
	for _, w := range a.live.Webhooks {
		if serverOf(w.ClientConfig) == serverOf(*client) {
			client.CABundle = w.ClientConfig.CABundle
		}
	}
}

func serverOf(client admissionv1.WebhookClientConfig) string {
	if client.Service != nil {
		return client.Service.Namespace + "/" + client.Service.Name
	}
	server, _, _ := strings.Cut(*client.URL, marks.AdmitPath+"/")
	return server
}
