package bridge

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

const (
	stored = "served: true, storage: true"
	served = "served: true, storage: false"
	sized  = "properties: {size: {type: integer}}"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// versionWith returns one entry of a CRD's versions. spec is the schema of its spec, bar the type.
func versionWith(name, flags, spec string) string {
	return fmt.Sprintf("{name: %s, %s, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, %s}}}}}", name, flags, spec)
}

func widgets(t *testing.T, versions ...string) *definition {
	t.Helper()
	return parse[*definition](t, "spec: {scope: Cluster, names: {kind: Widget, plural: widgets}, versions: ["+strings.Join(versions, ", ")+"]}")
}

// within returns the bridge between two schemas of v1's spec, for steps that change the written paths.
func within(t *testing.T, from, to string, written ...string) Bridge {
	t.Helper()
	b := Bridge{From: widgets(t, versionWith("v1", stored, from)), To: widgets(t, versionWith("v1", stored, to))}
	for _, path := range written {
		b.Written = append(b.Written, objpath.MustParse(path))
	}
	return b
}

func callingURL(url string, ca string) crdSpec {
	return crdSpec{Conversion: WebhookConversion(&apiextensionsv1.WebhookClientConfig{URL: &url, CABundle: []byte(ca)})}
}

func TestTheStepsSeeTheDefaultsThatTheBridgeSheds(t *testing.T) {
	b := within(t,
		"properties: {size: {type: integer, default: 1}, tier: {type: string, default: a}}",
		"properties: {replicas: {type: integer}, tier: {type: string, default: a}}", "spec.size", "spec.replicas")
	defaults, err := b.OldDefaults("v1")
	if err != nil || defaults == nil {
		t.Fatalf("got %v, %v", defaults, err)
	}
	spec := map[string]any{}
	defaults.Default(map[string]any{"spec": spec})
	if diff := cmp.Diff(map[string]any{"size": int64(1)}, spec); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestADefaultChangesOnlyIfItsFieldStays(t *testing.T) {
	for to, want := range map[string]bool{
		"properties: {size: {type: integer, default: 2}}": true,
		"properties: {size: {type: integer}}":             true,
		"properties: {size: {type: integer, default: 1}}": false,
		"properties: {tier: {type: string, default: a}}":  false,
	} {
		if got := within(t, "properties: {size: {type: integer, default: 1}}", to).DefaultChanges(); got != want {
			t.Errorf("to %s: got %t", to, got)
		}
	}
}

func TestOnlyTheScaleAndTheSelectorsThatAStepChangesAreSuspended(t *testing.T) {
	from := widgets(t, versionWith("v1", stored+`, selectableFields: [{jsonPath: .spec.tier}, {jsonPath: .spec.zone}],
		subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}`, sized))
	for _, c := range []struct {
		written   string
		suspended []string
		hasScale  bool
		selectors int
	}{
		{"spec.size", []string{"the scale subresource"}, false, 2},
		{"spec.tier", []string{"the field selector spec.tier"}, true, 1},
		{"spec.other", nil, true, 2},
	} {
		b := Bridge{From: from, To: from, Written: []objpath.Path{objpath.MustParse(c.written)}}
		if got := b.Suspended(); !slices.Equal(got, c.suspended) {
			t.Errorf("%s: it names %q, want %q", c.written, got, c.suspended)
		}
		v := b.Served("v1", nil, true).Versions[0]
		if hasScale := v.Subresources.Scale != nil; hasScale != c.hasScale || len(v.SelectableFields) != c.selectors || v.Subresources.Status == nil {
			t.Errorf("%s: the bridge has %v and %v", c.written, v.Subresources, v.SelectableFields)
		}
	}
}

func TestANewVersionIsNotServedWithoutItsWebhookUnlessItIsStored(t *testing.T) {
	b := Bridge{
		From:     widgets(t, versionWith("v1", stored, sized)),
		To:       widgets(t, versionWith("v1", served, sized), versionWith("v2", stored, sized), versionWith("v3", served, sized)),
		Versions: []string{"v3"},
	}
	b.To.Spec.Conversion = callingURL("https://127.0.0.1/convert", "").Conversion
	for want, conversion := range map[string]*apiextensionsv1.CustomResourceConversion{"[v1 v2]": nil, "[v1 v2 v3]": b.To.Spec.Conversion} {
		var got []string
		for _, v := range b.Served("v2", conversion, true).Versions {
			if v.Served {
				got = append(got, v.Name)
			}
		}
		if fmt.Sprint(got) != want {
			t.Errorf("it serves %v, want %s", got, want)
		}
	}
}

func TestMakingABridgeChangesNeitherCRD(t *testing.T) {
	const keyed = "properties: {size: {type: integer, default: 1}, hosts: {type: array, x-kubernetes-list-type: set, items: {type: string}}}"
	b := Bridge{
		From:    widgets(t, versionWith("v1", stored+", selectableFields: [{jsonPath: .spec.size}], subresources: {scale: {specReplicasPath: .spec.size}}", keyed)),
		To:      widgets(t, versionWith("v2", stored, keyed)),
		Written: []objpath.Path{objpath.MustParse("spec.size")},
	}
	from, to := b.From.DeepCopy(), b.To.DeepCopy()
	b.Served("v2", nil, true)
	b.Served("v2", nil, false)
	b.Reveals = true
	b.Served("v2", nil, true)
	if diff := cmp.Diff(from, b.From) + cmp.Diff(to, b.To); diff != "" {
		t.Errorf("(-before +after):\n%s", diff)
	}
}

func TestSchemasThatDifferOnlyInDescriptionsAreTheSame(t *testing.T) {
	for to, want := range map[string]bool{
		"properties: {hosts: {type: array, description: Hosts., items: {type: string, description: A host.}}}": true,
		"properties: {hosts: {type: array, items: {type: string, maxLength: 63}}}":                             false,
	} {
		b := within(t, "properties: {hosts: {type: array, items: {type: string}}}", to)
		if got := SameSchemas(b.From, b.To); got != want {
			t.Errorf("to %s: got %t", to, got)
		}
	}
}

func TestAnInjectedCAIsKeptAndOneOfARunsOwnWebhookIsNot(t *testing.T) {
	const (
		url               = "https://127.0.0.1:9443"
		injected, shipped = "-----BEGIN injected", "-----BEGIN shipped"
	)
	for _, c := range []struct {
		name       string
		next, live crdSpec
		want       string
	}{
		{"the release has none", callingURL(url, ""), callingURL(url, injected), injected},
		{"the release has a placeholder", callingURL(url, "\n"), callingURL(url, injected), injected},
		{"the release has its own", callingURL(url, shipped), callingURL(url, injected), shipped},
		{"a run hosts the live webhook", callingURL(url, "\n"), callingURL(url+marks.HostedPath, injected), ""},
	} {
		if got := WithCA(c.next, c.live).Conversion.Webhook.ClientConfig.CABundle; string(got) != c.want {
			t.Errorf("%s: the caBundle is %q, want %q", c.name, got, c.want)
		}
	}
}
