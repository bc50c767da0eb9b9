package method

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/input"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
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
	for _, p := range []struct {
		name  string
		holds bool
	}{
		{"bridge", s.NeedsBridge}, {"permissive", s.PermissiveSchema}, {"calls-webhook", s.NeedsWebhook},
		{"force", s.ForceWrite}, {"pruned", s.ReadsArePruned}, {"again", s.CheckAgain},
		{"read-only", s.ReadOnly}, {"strands", s.StrandsDependents},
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
		{"across versions with no webhook", "v1:old", "v2:new", across, nil, "privateVersion v1 bridge"},
		{"both versions may hold objects", "v2:new v1:old", "v2:new", across, nil, "privateVersion v1 bridge pruned again"},
		{"through the old webhook", "v1:old v2:new webhook", "v2:new", across, nil, "webhook v1 bridge calls-webhook force"},
		{"through a new one", "v1:old", "v2:new v1:old webhook", across, nil, "webhook v1 bridge calls-webhook force again"},
		{"the old one is down", "v1:old v2:new webhook", "v2:new", across, func(f *Facts) { f.WebhookDown = true }, "privateVersion v1 bridge again"},
		{"it is not wanted", "v1:old v2:new webhook", "v2:new", across, func(f *Facts) { f.WithoutWebhook = true }, "privateVersion v1 bridge"},
		{"a step emits", "v1:old v2:new webhook", "v2:new", migration("v1", "v2", `{emit: "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'a'}}"}`), nil, "privateVersion v1 bridge"},
		{"a version is lost", "v2:new", "v2:new", across, func(f *Facts) { f.LostVersions = []string{"v1"} }, "privateVersion v1 bridge permissive pruned again"},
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
		{"but not a field that the target has", "v1:old", "v2:new", "{remove: spec.image}", "", "privateVersion"},
		{"nor on a condition", "v1:old", "v2:new", "{when: has(self.spec.size), remove: spec.legacy}", "", "privateVersion"},
		{"nor one that may be absent on purpose", "v1:old v2:new", "v2:new", "{default: {path: spec.replicas, value: 1}}", "", "privateVersion"},
		{"a webhook that is there comes before a hosted one", "v1:old v2:new webhook", "v2:new", rename, "host", "webhook"},
		{"unless it is down", "v1:old v2:new webhook", "v2:new", rename, "host down", "hostedWebhook"},
		{"or is stopped with the operator", "v1:old v2:new webhook", "v2:new", rename, "host stop stops-webhook", "hostedWebhook"},
		{"a hosted one comes before one that is yet to come", "v1:old", "v2:new v1:old webhook", rename, "host", "hostedWebhook"},
		{"and before an outage", "v1:old", "v2:new", rename, "host dependents", "hostedWebhook"},
		{"it cannot emit", "v1:old", "v2:new", emit, "host", "privateVersion"},
		{"an outage with dependents", "v1:old", "v2:new", rename, "dependents", "privateVersion strands"},
		{"with the operator stopped", "v1:old", "v2:new", rename, "dependents stop", "privateVersion read-only"},
		{"with that and no dependents", "v1:old", "v2:new", rename, "stop", "privateVersion"},
		{"where they cannot be looked for", "v1:old", "v2:new", rename, "unknown", "privateVersion"},
		{"there, with the operator stopped", "v1:old", "v2:new", rename, "unknown stop", "privateVersion read-only"},
	} {
		f := facts(c.old, c.target, migration("v1", "v2", c.steps))
		for fact := range strings.FieldsSeq(c.given) {
			map[string]func(){
				"host":          func() { f.Hosted = hosted },
				"down":          func() { f.WebhookDown = true },
				"stop":          func() { f.Stopping = true },
				"stops-webhook": func() { f.WebhookStops = true },
				"dependents":    func() { f.Dependents = HasDependents },
				"unknown":       func() { f.Dependents = UnknownDependents },
			}[fact]()
		}
		words := strings.Fields(describe(must(Decide(f))))
		dependents := slices.DeleteFunc(words[1:], func(word string) bool { return word != "read-only" && word != "strands" })
		if got := strings.Join(append(words[:1], dependents...), " "); got != c.want {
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
	if got := Intruders(f.Resumed, nil, f.Live); got != nil {
		t.Errorf("it took its bridge for %d intruders", len(got))
	}
}

func TestDecideRollback(t *testing.T) {
	for _, c := range []struct {
		name, old, live string
		stored          []string
		replaced        bool
		want, order     string
	}{
		{"within a version", "v1:old", "v1:new", []string{"v1"}, false, "inPlace bridge permissive", "v1"},
		{"before any object was backed up", "v1:old", "v1:new", nil, false, "inPlace permissive", "v1"},
		{"with the old CRD back already", "v1:old", "v1:old", []string{"v1"}, true, "inPlace bridge permissive pruned again", "v1"},
		{"to another version", "v1:old", "v2:new", []string{"v1"}, false, "privateVersion bridge permissive force again", "v1"},
		{"to two", "v2:new v1:old", "v2:new", []string{"v2", "v1"}, false, "privateVersion bridge permissive force again", "v1 v2"},
	} {
		old, live := widgets(c.old), widgets(c.live)
		s := DecideRollback(RollbackFacts{Record: &journal.Record{Old: old, Target: live}, Live: live, OriginalVersions: c.stored, Replaced: c.replaced})
		if got, order := describe(s), strings.Join(s.StorageOrder, " "); got != c.want || order != c.order {
			t.Errorf("%s: got %q in the order %q, want %q and %q", c.name, got, order, c.want, c.order)
		}
	}
}

func TestOnlyPlainMovesIntoTheStatusAreRenames(t *testing.T) {
	for steps, want := range map[string][]journal.Rename{
		rename: nil,
		"{move: {from: status.a, to: status.b}}, {move: {from: spec.c, to: status.d}}":                {{From: "status.a", To: "status.b"}, {From: "spec.c", To: "status.d"}},
		"{move: {from: status.a, to: status.b}}, {cast: {path: status.b, from: string, to: integer}}": nil,
		"{when: has(self.spec), move: {from: status.a, to: status.b}}":                                nil,
		"{at: 'status.list[*]', move: {from: a, to: b}}":                                              nil,
	} {
		got := must(Decide(facts("v1:old", "v1:new", migration("v1", "v1", steps)))).Record("").Renames
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", steps, diff)
		}
	}
}

func TestIntruders(t *testing.T) {
	record := &journal.Record{Old: widgets("v1:old"), Target: widgets("v1:new")}
	for _, c := range []struct {
		name, live string
		generation int64
		mark       *marks.Run
		want       string
	}{
		{"nothing has changed yet", "v1:old", 1, &marks.Run{Generation: 1}, ""},
		{"the old CRD has replaced the bridge", "v1:old", 3, &marks.Run{Generation: 2}, "live"},
		{"the run was killed under its own target", "v1:new", 3, &marks.Run{Generation: 3}, "live"},
		{"there was a change that cannot be seen", "v1:old", 4, &marks.Run{Generation: 2}, "live target"},
		{"the mark is of the first release", "v1:new", 4, &marks.Run{}, "live old"},
		{"the run has finished", "v1:new", 3, &marks.Run{Generation: 3, State: marks.Finished}, ""},
		{"the old CRD has come and gone since", "v1:new", 5, &marks.Run{Generation: 3, State: marks.Finished}, "old"},
	} {
		live := widgets(c.live)
		live.Generation = c.generation
		var got []string
		for _, intruder := range Intruders(record, c.mark, live) {
			got = append(got, []string{"live", "old", "target"}[slices.Index([]*definition{live, record.Old, record.Target}, intruder)])
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
