package certs

import (
	"crypto/x509"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

const year = 365 * 24 * time.Hour

// site is a CRD that calls the Service "hook", on a clock that the test moves.
type site struct {
	*testing.T
	name string
	now  time.Time
}

func newSite(t *testing.T, name string) *site {
	c := testcluster.Shared(t)
	c.Namespace(t, name)
	c.InstallCRD(t, &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets." + name + ".example.com"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: name + ".example.com",
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Widget", Plural: "widgets"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
			}},
			Conversion: &apiextensionsv1.CustomResourceConversion{
				Strategy: apiextensionsv1.WebhookConverter,
				Webhook: &apiextensionsv1.WebhookConversion{
					ConversionReviewVersions: []string{"v1"},
					ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: name, Name: "hook"}},
				},
			},
		},
	})
	return &site{T: t, name: name, now: time.Now()}
}

func (s *site) replica(service string) *Keeper {
	k, err := NewKeeper(testcluster.Shared(s).Config, Options{
		Service:  types.NamespacedName{Namespace: s.name, Name: service},
		Kinds:    []schema.GroupKind{{Group: s.name + ".example.com", Kind: "Widget"}},
		Lifetime: year,
	})
	if err != nil {
		s.Fatal(err)
	}
	k.now = func() time.Time { return s.now }
	return k
}

func (s *site) crd(k *Keeper) *apiextensionsv1.CustomResourceDefinition {
	s.Helper()
	live, err := k.crds.Get(s.Context(), "widgets."+s.name+".example.com", metav1.GetOptions{})
	if err != nil {
		s.Fatal(err)
	}
	return live
}

func (s *site) bundle(k *Keeper) []*x509.Certificate {
	bundle, _ := certutil.ParseCertsPEM(s.crd(k).Spec.Conversion.Webhook.ClientConfig.CABundle)
	return bundle
}

func issue(t *testing.T, host string, at time.Time) *Pair {
	t.Helper()
	pair, err := Issue([]string{host}, at, year)
	if err != nil {
		t.Fatal(err)
	}
	return pair
}
