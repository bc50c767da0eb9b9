package manifests

import (
	"errors"
	"fmt"
	"maps"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
	"github.com/crdshift/crdshift/internal/webhook/expansion"
)

// ExpandOptions configure Expand.
type ExpandOptions struct {
	Migrations    *engine.Set
	OldCRDs, CRDs []*apiextensionsv1.CustomResourceDefinition
	Webhook       *apiextensionsv1.WebhookClientConfig
	// Helm makes the output a template for a chart.
	Helm bool
}

// Expand returns all the CRDs, with stubs where they have an old shape, and the configurations for those.
func Expand(o ExpandOptions) (*Bundle, error) {
	b := &Bundle{Options: Options{Helm: o.Helm, Migrations: o.Migrations, CRDs: o.CRDs}}
	return b, b.addExpansions(o.OldCRDs, o.Webhook)
}

// addExpansions puts the CRDs first. Beside an old CRD, a configuration would have writes pruned.
func (b *Bundle) addExpansions(oldCRDs []*apiextensionsv1.CustomResourceDefinition, webhook *apiextensionsv1.WebhookClientConfig) error {
	var configurations []object
	for _, given := range b.CRDs {
		old, kind := crd.Find(oldCRDs, crd.GroupKind(given)), b.Migrations.Kind(crd.GroupKind(given))
		if kind != nil && old == nil {
			return fmt.Errorf("--old-crd lacks %s, which has Migrations", given.Name)
		}
		kind, err := history.Of(kind, old)
		if err != nil {
			return err
		}
		e, err := expansion.Expand(kind, old, history.Shipped(given, kind))
		if err != nil {
			return err
		}
		b.add(e.CRD)
		for _, note := range e.Notes {
			b.Notes = append(b.Notes, given.Name+": "+note)
		}
		if c := e.Configuration(webhook); c != nil {
			c.Labels, c.Annotations = maps.Clone(b.custom.labels), labels.Merge(b.custom.annotations, c.Annotations)
			configurations = append(configurations, c)
		}
	}
	if len(configurations) == 0 {
		return errors.New("no Migration within a version leaves these CRDs an old shape to accept: manifests at an older version need that to stay served, with the conversion webhook")
	}
	b.add(configurations...)
	b.Notes = append(b.Notes, "apply the CRDs and their MutatingWebhookConfigurations only once crdshift migrate has rewritten the objects")
	return nil
}
