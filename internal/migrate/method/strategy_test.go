package method

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// widgets returns a CRD of testdata/reshaping's schemas. Each word is a version with the old or
// the new one, as in "v1:old", or "webhook". The first version is the stored one.
func widgets(words string) *definition {
	var c *definition
	for word := range strings.FieldsSeq(words) {
		name, age, isVersion := strings.Cut(word, ":")
		if !isVersion {
			c.Spec.Conversion = &conversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
				ClientConfig: &apiextensionsv1.WebhookClientConfig{URL: new("https://127.0.0.1/convert")},
			}}
			continue
		}
		loaded := must(crd.Load("../../../testdata/reshaping/" + age + "-crd.yaml"))[0]
		v := loaded.Spec.Versions[0]
		v.Name, v.Storage = name, c == nil
		if c == nil {
			c = loaded
			c.Spec.Versions, c.Generation, c.Status.StoredVersions = nil, 1, []string{name}
		}
		c.Spec.Versions = append(c.Spec.Versions, v)
	}
	return c
}

func migration(from, to, steps string) *engine.Set {
	text := fmt.Sprintf("{apiVersion: crdshift.dev/v1alpha1, kind: Migration, metadata: {name: m}, spec: {group: example.com, kind: Widget, from: %s, to: %s, steps: [%s]}}", from, to, steps)
	return must(engine.Load(must(input.ReadFS(fstest.MapFS{"m.yaml": {Data: []byte(text)}})), engine.LoadOptions{}))
}

func facts(old, target string, migrations *engine.Set) Facts {
	f := Facts{Target: widgets(target), Migrations: migrations}
	f.TargetSchema = must(crd.NewSchema(f.Target, crd.StorageVersion(f.Target)))
	if old != "" {
		f.Old = widgets(old)
		f.Live, f.OldSchemas = f.Old, must(crd.NewSchemas([]*definition{f.Old}))
	}
	return f
}

// describe names the method, the other versions, and the properties that hold.
func describe(s Strategy) string {
	words := append([]string{s.MethodName()}, s.OtherVersions...)
	if s.Converts {
		words[0] = "converts"
	}
	for _, p := range []struct {
		name  string
		holds bool
	}{
		{"bridge", s.NeedsBridge}, {"permissive", s.PermissiveSchema}, {"calls-webhook", s.NeedsWebhook},
		{"force", s.ForceWrite}, {"pruned", s.ReadsArePruned}, {"again", s.CheckAgain},
	} {
		if p.holds {
			words = append(words, p.name)
		}
	}
	return strings.Join(words, " ")
}

const rename = "{move: {from: spec.size, to: spec.replicas}}"

func TestDecide(t *testing.T) {
	within, across := migration("v1", "v1", rename), migration("v1", "v2", rename)
	resumedUnder := func(live string) func(*Facts) {
		return func(f *Facts) {
			f.Resumed, f.Live = &journal.Record{}, widgets(live)
			f.Live.Generation = 3
		}
	}
	for _, c := range []struct {
		name, old, target string
		migrations        *engine.Set
		more              func(*Facts)
		want              string
	}{
		{"a first install", "", "v1:new", within, nil, "create"},
		{"no object needs a step", "v1:old", "v1:new", within, nil, "inPlace"},
		{"some object does", "v1:old", "v1:new", within, func(f *Facts) { f.ContentChanges = true }, "inPlace bridge permissive"},
		{"another kind emits this one", "v1:old", "v1:new", nil, func(f *Facts) { f.ReceivesEmits = true }, "inPlace bridge permissive"},
		{"the new CRD was applied first", "v1:new", "v1:new", within, nil, "inPlace bridge permissive again"},
		{"a finished run has seen to that", "v1:new", "v1:new", within, func(f *Facts) {
			f.LastRun = &marks.Run{Migrations: within.Digest(), Generation: 1, StoredAs: "v1"}
		}, "inPlace"},
		{"the versions differ only in name", "v1:old v2:old", "v2:old", nil, nil, "inPlace v1 bridge force"},
		{"across versions with no webhook", "v1:old", "v2:new", across, nil, "converts v1 bridge permissive force"},
		{"both versions may hold objects", "v2:new v1:old", "v2:new", across, nil, "converts v1 bridge permissive force pruned again"},
		{"through the old webhook", "v1:old v2:new webhook", "v2:new", across, nil, "webhook v1 bridge calls-webhook force"},
		{"through a new one", "v1:old", "v2:new v1:old webhook", across, nil, "webhook v1 bridge calls-webhook force again"},
		{"the old one is down", "v1:old v2:new webhook", "v2:new", across, func(f *Facts) { f.WebhookDown = true }, "converts v1 bridge permissive force again"},
		{"it is not wanted", "v1:old v2:new webhook", "v2:new", across, func(f *Facts) { f.WithoutWebhook = true }, "converts v1 bridge permissive force"},
		{"a step emits", "v1:old v2:new webhook", "v2:new", migration("v1", "v2", `{emit: "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'a'}}"}`), nil, "converts v1 bridge permissive force"},
		{"a version is lost", "v2:new", "v2:new", across, func(f *Facts) { f.LostVersions = []string{"v1"} }, "converts v1 bridge permissive force pruned again"},
		{"the target stands in place of the bridge", "v1:old", "v1:new", within, resumedUnder("v1:new"), "inPlace bridge permissive pruned again"},
		{"the old CRD does", "v1:old", "v1:new", within, resumedUnder("v1:old"), "inPlace bridge permissive pruned again"},
	} {
		f := facts(c.old, c.target, c.migrations)
		if c.more != nil {
			c.more(&f)
		}
		if got := describe(must(Decide(f))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

var hosted = bridge.WebhookConversion(&apiextensionsv1.WebhookClientConfig{URL: new("https://127.0.0.1" + marks.HostedPath)})

func TestTheMethodsInTheirOrder(t *testing.T) {
	const emit = `{emit: "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'a'}}"}`
	for _, c := range []struct {
		name, old, target, steps string
		// given are the facts that hold.
		given, want string
	}{
		{"steps that only remove", "v1:old", "v2:new", "{remove: spec.legacy}", "host", "inPlace"},
		{"or add", "v1:old", "v2:new", "{default: {path: spec.replicas, value: 1}}", "", "inPlace"},
		{"but not a field that the target has", "v1:old", "v2:new", "{remove: spec.image}", "", "converts"},
		{"nor on a condition", "v1:old", "v2:new", "{when: has(self.spec.size), remove: spec.legacy}", "", "converts"},
		{"nor one that may be absent on purpose", "v1:old v2:new", "v2:new", "{default: {path: spec.replicas, value: 1}}", "", "converts"},
		{"a webhook that is there comes before a hosted one", "v1:old v2:new webhook", "v2:new", rename, "host", "webhook"},
		{"unless it is down", "v1:old v2:new webhook", "v2:new", rename, "host down", "hostedWebhook"},
		{"or is stopped with the operator", "v1:old v2:new webhook", "v2:new", rename, "host stops-webhook", "hostedWebhook"},
		{"a hosted one comes before one that is yet to come", "v1:old", "v2:new v1:old webhook", rename, "host", "hostedWebhook"},
		{"and before converting in place", "v1:old", "v2:new", rename, "host", "hostedWebhook"},
		{"it cannot emit", "v1:old", "v2:new", emit, "host", "converts"},
	} {
		f := facts(c.old, c.target, migration("v1", "v2", c.steps))
		for fact := range strings.FieldsSeq(c.given) {
			map[string]func(){
				"host":          func() { f.Hosted = hosted },
				"down":          func() { f.WebhookDown = true },
				"stops-webhook": func() { f.WebhookStops = true },
			}[fact]()
		}
		if got := strings.Fields(describe(must(Decide(f))))[0]; got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAResumedRunKnowsItsOwnBridge(t *testing.T) {
	f := facts("v1:old", "v1:new", migration("v1", "v1", rename))
	f.ContentChanges = true
	first := must(Decide(f))
	f.Live, f.Resumed, f.Observations = f.Old.DeepCopy(), first.Record("1"), Observations{}
	f.Live.Spec, f.Live.Generation = first.BridgeSpec("v1", f.Old), 2
	if got := describe(must(Decide(f))); got != "inPlace bridge permissive" {
		t.Errorf("got %q", got)
	}
}

func TestDecideRollback(t *testing.T) {
	for _, c := range []struct {
		name, old, live      string
		hasEntries, replaced bool
		want                 string
	}{
		{"within a version", "v1:old", "v1:new", true, false, "inPlace bridge permissive"},
		{"before any object was journalled", "v1:old", "v1:new", false, false, "inPlace permissive"},
		{"with the old CRD back already", "v1:old", "v1:old", true, true, "inPlace bridge permissive pruned again"},
		{"to another version", "v1:old", "v2:new", true, false, "converts bridge permissive force"},
	} {
		old, live := widgets(c.old), widgets(c.live)
		s := DecideRollback(RollbackFacts{
			Record: &journal.Record{Old: old, Target: live}, Live: live, Upgraded: live, HasEntries: c.hasEntries, Replaced: c.replaced,
			OldSchemas: must(crd.NewSchemas([]*definition{old})), UpgradedSchema: must(crd.NewSchema(live, crd.StorageVersion(live))),
		})
		if got := describe(s); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestWhatIsHeld(t *testing.T) {
	for steps, want := range map[string]string{
		rename:                  "spec.replicas spec.size",
		"{remove: spec.legacy}": "",
		"{when: 'self.spec.size > 1', remove: spec.legacy}":            "spec.size",
		"{at: 'spec.ports[*]', move: {from: port, to: number}}":        "spec.ports",
		"{at: 'spec.ports[*]', remove: port}":                          "",
		"{set: {spec.image: \"self.metadata.name + self.spec.tier\"}}": "spec.image spec.tier",
		"{default: {path: metadata.labels.team, value: a}}":            "metadata.labels.team",
		"{require: {rule: 'size(self) > 0', message: a}}":              "spec status metadata.annotations metadata.labels",
	} {
		s := must(Decide(facts("v1:old", "v1:old", migration("v1", "v1", steps))))
		if got := strings.Join(journal.PrintPaths(s.Held), " "); got != want {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
	s := must(Decide(facts("v1:old", "v1:new", migration("v1", "v1", "{remove: spec.legacy}, {remove: status.connectors}"))))
	if got, want := strings.Join(journal.PrintPaths(s.Held), " "), "spec.allow spec.hint spec.ports spec.size spec.tier status.ready"; got != want {
		t.Errorf("of what the target lacks and no step names, it holds %q, want %q", got, want)
	}
}
