package hazard

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// widgets returns a CRD that stores its first version. Each is "NAME FIELD...", and
// more is YAML to lay over it.
func widgets(t *testing.T, more string, versions ...string) *definition {
	t.Helper()
	var entries []string
	for i, version := range versions {
		words := strings.Fields(version)
		var fields string
		for _, field := range words[1:] {
			fields += field + ": {type: string},"
		}
		entries = append(entries, fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}", words[0], i == 0, fields))
	}
	c := new(definition)
	base := "{metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [" + strings.Join(entries, ",") + "]}}"
	for _, text := range []string{base, more} {
		if err := yaml.Unmarshal([]byte(text), c); err != nil {
			t.Fatal(err)
		}
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(c)
	return c
}

const (
	webhook     = "spec: {conversion: {strategy: Webhook, webhook: {clientConfig: {url: 'https://127.0.0.1/'}}}}"
	placeholder = "spec: {conversion: {strategy: Webhook, webhook: {clientConfig: {url: 'https://127.0.0.1/', caBundle: Cg==}}}}"
	injected    = "\nmetadata: {annotations: {cert-manager.io/inject-ca-from: a/b}}"
	legacy      = "spec: {preserveUnknownFields: true}"
)

func TestWhatTwoCRDsShow(t *testing.T) {
	unserved := widgets(t, "", "v2 b", "v1 a")
	unserved.Spec.Versions[1].Served = false
	release := func(version string) *definition {
		return widgets(t, "metadata: {labels: {app.kubernetes.io/version: "+version+"}}", "v1")
	}
	for name, tt := range map[string]struct {
		live, target *definition
		want         string
	}{
		"versions that differ":       {widgets(t, "", "v1 a"), widgets(t, "", "v2 b", "v1 a"), "NoWebhook: v1 and the storage version v2 differ in spec.a, spec.b,"},
		"cured by a webhook":         {widgets(t, "", "v1 a"), widgets(t, webhook, "v2 b", "v1 a"), ""},
		"cured by not serving":       {widgets(t, "", "v1 a"), unserved, ""},
		"versions that are alike":    {widgets(t, "", "v1 a"), widgets(t, "", "v2 a", "v1 a"), ""},
		"an old difference":          {widgets(t, "", "v2 b", "v1 a"), widgets(t, "", "v2 b", "v1 a"), ""},
		"a difference that grows":    {widgets(t, "", "v2 b", "v1 a"), widgets(t, "", "v2 b c", "v1 a"), "NoWebhook: v1 and the storage version v2 differ in spec.c,"},
		"back to a beta":             {widgets(t, "", "v1", "v1beta1"), widgets(t, "", "v1beta1"), "Downgrade: goes back from v1 to v1beta1, and v1 is no longer served"},
		"back from the next alpha":   {widgets(t, "", "v2alpha1"), widgets(t, "", "v1"), "Downgrade: from v2alpha1 to v1"},
		"on to the next beta":        {widgets(t, "", "v1"), widgets(t, "", "v2beta1"), ""},
		"on to v10":                  {widgets(t, "", "v9"), widgets(t, "", "v10"), ""},
		"a preview is withdrawn":     {widgets(t, "", "v1", "v2alpha1"), widgets(t, "", "v1"), ""},
		"a name with no age":         {widgets(t, "", "v1"), widgets(t, "", "v1api20260101"), ""},
		"an earlier release":         {release("v1.10.0"), release("v1.9.0"), "Downgrade: from v1.10.0 to v1.9.0"},
		"a later release":            {release("v1.9.0"), release("v1.10.0"), ""},
		"a placeholder":              {nil, widgets(t, placeholder, "v1"), "PlaceholderCA: placeholder"},
		"a placeholder and injector": {nil, widgets(t, placeholder+injected, "v1"), ""},
		"pruning begins":             {widgets(t, legacy, "v1"), widgets(t, "", "v1"), "LegacyPruning: no rollback"},
		"pruning stays off":          {widgets(t, legacy, "v1"), widgets(t, legacy, "v1"), "LegacyPruning: keeps"},
		"pruning is turned off":      {widgets(t, "", "v1"), widgets(t, legacy, "v1"), "LegacyPruning: refuses"},
	} {
		got, err := InCluster(Upgrade{Live: tt.live, Target: tt.target})
		code, cause, _ := strings.Cut(tt.want, ": ")
		switch {
		case err != nil || len(got) != min(len(tt.want), 1):
			t.Errorf("%s: got %+v, %v; want %q", name, got, err, tt.want)
		case tt.want != "" && (got[0].Code != Code(code) || !strings.Contains(got[0].Cause, cause) || got[0].Cure == "" || got[0].Blocks != (cause == "refuses")):
			t.Errorf("%s: got %+v; want %q", name, got[0], tt.want)
		}
	}
}

func TestOfAsksOnlyWhatTheCRDsLeaveOpen(t *testing.T) {
	live := widgets(t, "status: {conditions: [{type: Established, status: 'True'}]}", "v1 a")
	live.Status.AcceptedNames = live.Spec.Names
	down, err := NewCluster(&rest.Config{Host: fmt.Sprint("http://127.0.0.1:", testcluster.FreePort(t))}, "default")
	if err != nil {
		t.Fatal(err)
	}
	if hazards, unchecked := down.Of(t.Context(), []Upgrade{{Live: live, Target: widgets(t, "", "v1 b")}}); len(hazards)+len(unchecked) > 0 {
		t.Errorf("a change within a version: %v, %v", hazards, unchecked)
	}
	upgrades := []Upgrade{{Live: live, Target: widgets(t, "spec: {names: {shortNames: [w]}}", "v2 a")}}
	if _, unchecked := down.Of(t.Context(), upgrades); len(unchecked) != 3 {
		t.Errorf("want names, who is concerned and Helm's records unchecked, got %v", unchecked)
	}
	// The embedded server has no Secrets.
	if hazards, unchecked := newCluster(t).Of(t.Context(), upgrades); len(hazards)+len(unchecked) > 0 {
		t.Errorf("on an empty server: %v, %v", hazards, unchecked)
	}
}

func newCluster(t *testing.T) *Cluster {
	c, err := NewCluster(testcluster.Shared(t).Config, "default")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTheDocsHaveEveryCode(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/problems.md")
	missing := slices.DeleteFunc([]Code{
		NoWebhook, Downgrade, NotEstablished, PlaceholderCA, LegacyPruning, HelmDeletesCRD, HelmCannotAdopt, HelmSharedCRD,
		StaleVersion, ConversionFailing, WebhookUnreachable,
	}, func(code Code) bool { return strings.Contains(string(page), "| `"+string(code)+"` |") })
	if err != nil || len(missing) > 0 {
		t.Errorf("docs/reference/problems.md lacks %v: %v", missing, err)
	}
}
