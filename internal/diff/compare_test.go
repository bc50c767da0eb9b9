package diff

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

func crdText(versions ...string) string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets, shortNames: [wi]}
  scope: Namespaced
  versions: [` + strings.Join(versions, ", ") + "]\n"
}

func versionText(name string, storage bool, spec string) string {
	return fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: %s}}}}", name, storage, spec)
}

func object(properties string) string { return "{type: object, properties: {" + properties + "}}" }

func documents(t testing.TB, text string) []input.Document {
	t.Helper()
	docs, err := input.Parse("test", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return docs
}

func crds(t testing.TB, text string) []*definition {
	t.Helper()
	all, err := crd.FromDocuments(documents(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func migrations(t *testing.T, from, to, steps string) *engine.Set {
	t.Helper()
	set, err := engine.Load(documents(t, fmt.Sprintf(`{apiVersion: crdshift.dev/v1alpha1, kind: Migration, metadata: {name: m},
		spec: {group: example.com, kind: Widget, from: %s, to: %s, steps: [%s]}}`, from, to, steps)), engine.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// summary gives each change as its status, code and path.
func summary(t *testing.T, old, next string, options Options) string {
	t.Helper()
	report, err := Compare(crds(t, old), crds(t, next), options)
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, c := range report.Changes {
		all = append(all, strings.TrimSpace(fmt.Sprintf("%s %s %s", c.Status, c.Code, strings.TrimPrefix(c.Path, "spec."))))
	}
	return strings.Join(all, ", ")
}

func TestEachKeywordBothWays(t *testing.T) {
	const keyed = "type: array, items: {type: object, properties: {k: {type: string}, l: {type: string}}}"
	for _, tt := range []struct{ old, next, forward, backward string }{
		{"type: string", "type: integer", "breaking TypeChanged a", "breaking TypeChanged a"},
		{"type: string", "x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]", "breaking TypeChanged a", "breaking TypeChanged a"},
		{"type: string", "type: string, format: date", "breaking FormatChanged a", "breaking FormatChanged a"},
		{"type: string, nullable: true", "type: string", "breaking NullableChanged a", "safe NullableChanged a"},
		{"type: string", "type: string, pattern: ^a", "breaking PatternChanged a", "safe PatternChanged a"},
		{"type: string", "type: string, enum: [p]", "breaking EnumNarrowed a", "safe EnumWidened a"},
		{"type: string, enum: [p, q, null]", "type: string, enum: [q, p]", "breaking EnumNarrowed a", "safe EnumWidened a"},
		{"type: string", "type: string, default: p", "breaking DefaultAdded a", "breaking DefaultRemoved a"},
		{"type: string, default: q", "type: string, default: p", "breaking DefaultChanged a", "breaking DefaultChanged a"},
		{"type: object, default: {b: 1, c: 2.0}", "type: object, default: {c: 2, b: 1}", "", ""},
		{"type: integer, maximum: 5", "type: integer, maximum: 4", "breaking BoundTightened a", "safe BoundRelaxed a"},
		{"type: integer, minimum: -5", "type: integer, minimum: -4", "breaking BoundTightened a", "safe BoundRelaxed a"},
		{"type: integer, minimum: 1", "type: integer, minimum: 1, exclusiveMinimum: true", "breaking BoundTightened a", "safe BoundRelaxed a"},
		{"type: integer, multipleOf: 2", "type: integer, multipleOf: 4", "breaking BoundTightened a", "safe BoundRelaxed a"},
		{"type: string", "type: string, minLength: 0, maxLength: 9", "breaking BoundTightened a", "safe BoundRelaxed a"},
		{keyed, keyed + ", minItems: 1", "breaking BoundTightened a", "safe BoundRelaxed a"},
		{"type: object", "type: object, maxProperties: 1", "breaking BoundTightened a", "safe BoundRelaxed a"},
		{"type: string", "type: string, x-kubernetes-validations: [{rule: self == oldSelf}]", "breaking RuleAdded a", "safe RuleRemoved a"},
		{`type: string, x-kubernetes-validations: [{rule: 'self != "a b"'}]`, `type: string, x-kubernetes-validations: [{rule: 'self != "a  b"'}]`, "breaking RuleChanged a", "breaking RuleChanged a"},
		{"type: string, x-kubernetes-validations: [{rule: 'self  == oldSelf'}]", "type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: m}]", "", ""},
		{"type: string", "type: string, not: {enum: [p]}", "breaking CompositionChanged a", "safe CompositionChanged a"},
		{"type: object", "type: object, oneOf: [{required: [b]}]", "breaking CompositionChanged a", "safe CompositionChanged a"},
		{keyed, keyed + ", x-kubernetes-list-type: atomic", "", ""},
		{keyed, keyed + ", x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k]", "breaking ListTypeChanged a", "breaking ListTypeChanged a"},
		{keyed + ", x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [l]", keyed + ", x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k]", "breaking ListKeysChanged a", "breaking ListKeysChanged a"},
		{"type: object", "type: object, x-kubernetes-map-type: atomic", "breaking MapTypeChanged a", "breaking MapTypeChanged a"},
		{"type: object, x-kubernetes-preserve-unknown-fields: true", "type: object", "breaking UnknownFieldsPruned a", "safe UnknownFieldsKept a"},
		{"type: object", "type: object, x-kubernetes-embedded-resource: true", "breaking EmbeddedResourceChanged a", "breaking EmbeddedResourceChanged a"},
		{"type: string", "type: string, description: d", "safe DescriptionChanged a", "safe DescriptionChanged a"},
		{keyed, keyed + ", uniqueItems: true", "breaking Unknown a", "breaking Unknown a"},
		{keyed, "type: array, items: {type: object, properties: {k: {type: string}}}", "breaking FieldRemoved a[*].l", "safe FieldAdded a[*].l"},
		{"type: object, properties: {b: " + object("c: {type: string}") + "}", "type: object", "breaking FieldRemoved a.b", "safe FieldAdded a.b"},
		{"type: object, additionalProperties: {type: string}", "type: object, additionalProperties: {type: integer}", "breaking TypeChanged a[*]", "breaking TypeChanged a[*]"},
		{"type: object, properties: {b: {type: string}}", "type: object, required: [b], properties: {b: {type: string}}", "breaking RequiredAdded a.b", "safe RequiredRemoved a.b"},
		{"type: object", "type: object, required: [b], properties: {b: {type: string, default: p}}", "safe RequiredAdded a.b, safe FieldAdded a.b", "breaking FieldRemoved a.b"},
		{"type: object, x-kubernetes-preserve-unknown-fields: true", "type: object, x-kubernetes-preserve-unknown-fields: true, properties: {b: {type: string}}", "breaking TypeChanged a.b", "breaking TypeChanged a.b"},
	} {
		old, next := crdText(versionText("v1", true, object("a: {"+tt.old+"}"))), crdText(versionText("v1", true, object("a: {"+tt.next+"}")))
		got := []string{summary(t, old, next, Options{}), summary(t, next, old, Options{}), summary(t, old, old, Options{})}
		if diff := cmp.Diff([]string{tt.forward, tt.backward, ""}, got); diff != "" {
			t.Errorf("%s to %s (-want +got):\n%s", tt.old, tt.next, diff)
		}
	}
}

func TestChangesOutsideTheSchema(t *testing.T) {
	a, b := object("a: {type: string}"), object("b: {type: string}")
	one := crdText(versionText("v1", true, a))
	two := crdText(versionText("v1", true, a), versionText("v2", false, a))
	differing := crdText(versionText("v1", true, a), versionText("v2", false, b))
	edit := func(text, old, next string) string { return strings.Replace(text, old, next, 1) }
	for _, tt := range []struct{ old, next, want string }{
		{one, edit(one, "Namespaced", "Cluster"), "breaking ScopeChanged"},
		{one, edit(one, "[wi]", "[]"), "breaking NamesChanged"},
		{one, edit(one, "[wi]", "[wi, w]"), "safe NamesChanged"},
		{one, edit(one, "widgets.example", "gadgets.example"), "safe CRDAdded, breaking CRDRemoved"},
		{one, edit(one, "served:", "subresources: {status: {}}, served:"), "breaking SubresourceChanged"},
		{edit(one, "served:", "subresources: {scale: {specReplicasPath: .spec.a}}, served:"), one, "breaking SubresourceChanged"},
		{edit(one, "served:", "selectableFields: [{jsonPath: .spec.a}], served:"), one, "breaking SelectableFieldsChanged"},
		{one, edit(one, "served:", "deprecated: true, additionalPrinterColumns: [{name: A}], served:"), "safe VersionDeprecated, safe ColumnsChanged"},
		{one, edit(one, "properties: {spec", "properties: {kind: {type: string}, metadata: "+object("name: {type: string, maxLength: 9}")+", spec"), "breaking BoundTightened metadata.name"},
		{one, two, "safe VersionAdded"},
		{two, one, "breaking VersionRemoved"},
		{two, edit(two, "served: true", "served: false"), "breaking VersionUnserved"},
		{two, crdText(versionText("v1", false, a), versionText("v2", true, a)), "breaking StorageChanged"},
		{one, differing, "breaking FieldRemoved a, safe FieldAdded b, breaking NoWebhook, safe VersionAdded"},
		{one, differing + "  conversion: {strategy: Webhook}\n", "safe ConversionChanged, breaking FieldRemoved a, safe FieldAdded b, safe VersionAdded"},
		{differing + "  conversion: {strategy: Webhook}\n", differing, "safe ConversionChanged, breaking NoWebhook"},
		{differing, differing, ""},
	} {
		if got := summary(t, tt.old, tt.next, Options{}); got != tt.want {
			t.Errorf("got %q, want %q, from\n%sto\n%s", got, tt.want, tt.old, tt.next)
		}
	}
	for want, options := range map[string]Options{
		"breaking FieldRemoved a, safe FieldAdded b, breaking NoWebhook": {AllVersions: true, Allow: []string{"FieldRemoved:spec.other"}},
		"allowed FieldRemoved a, safe FieldAdded b, allowed NoWebhook":   {AllVersions: true, Allow: []string{"FieldRemoved:spec", "NoWebhook"}},
	} {
		if got := summary(t, differing, differing, options); got != want {
			t.Errorf("%+v: got %q, want %q", options, got, want)
		}
	}
	want := "handled VersionRemoved, handled StorageChanged, handled FieldRemoved a, safe FieldAdded b, safe VersionAdded"
	if got := summary(t, one, crdText(versionText("v2", true, b)), Options{Migrations: migrations(t, "v1", "v2", "move: {from: spec.a, to: spec.b}")}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyTheRightStepHandlesAChange(t *testing.T) {
	text, needsB := object("a: {type: string}"), "{type: object, required: [b], properties: {b: {type: string}}}"
	for _, tt := range []struct{ old, next, steps, want string }{
		{text, "{type: object}", "remove: spec.a", "handled FieldRemoved a"},
		{text, "{type: object}", "remove: spec.other", "breaking FieldRemoved a"},
		{text, "{type: object}", "move: {from: spec.a, to: spec.nowhere}", "breaking FieldRemoved a"},
		{text, "{type: object}", "require: {rule: '!has(self.spec.a)', message: m}", "handled FieldRemoved a"},
		{text, object("b: {type: integer}"), "move: {from: spec.a, to: spec.b}", "handled FieldRemoved a, breaking TypeChanged a, safe FieldAdded b"},
		{text, object("a: {type: integer}"), "cast: {path: spec.a, from: string, to: integer}", "handled TypeChanged a"},
		{text, object("a: {type: integer}"), "cast: {path: spec.a, from: string, to: boolean}", "breaking TypeChanged a"},
		{text, object("a: {type: array, items: {type: string}}"), "wrap: spec.a", "handled TypeChanged a"},
		{text, object("a: {type: string, default: p}"), "remove: spec.other", "handled DefaultAdded a"},
		{text, object("a: {type: string, maxLength: 3}"), "remove: spec.other", "breaking BoundTightened a"},
		{text, object("a: {type: string, maxLength: 3}"), "require: {rule: 'size(self.spec.a) <= 3', message: m}", "handled BoundTightened a"},
		{object("a: {type: string, enum: [p, q]}"), object("a: {type: string, enum: [r]}"), "map: {path: spec.a, values: {p: r}}", "safe EnumWidened a, breaking EnumNarrowed a"},
		{object("a: {type: string, enum: [p, q]}"), object("a: {type: string, enum: [p]}"), "{map: {path: spec.a, values: {q: p}}, only: forward}", "handled EnumNarrowed a"},
		{"{type: object}", needsB, "default: {path: spec.b, value: p}", "handled RequiredAdded b, safe FieldAdded b"},
		{text, needsB, "move: {from: spec.a, to: spec.b}", "handled FieldRemoved a, breaking RequiredAdded b, safe FieldAdded b"},
		{strings.ReplaceAll(needsB, "b]", "a]"), needsB, "move: {from: spec.a, to: spec.b}", "handled RequiredAdded b"},
		{object("a: " + object("p: {type: string}, q: {type: string}")), object("p: {type: string}"), "move: {from: spec.a.p, to: spec.p}", "handled FieldRemoved a, breaking FieldRemoved a.q, safe FieldAdded p"},
	} {
		got := summary(t, crdText(versionText("v1", true, tt.old)), crdText(versionText("v1", true, tt.next)), Options{Migrations: migrations(t, "v1", "v1", tt.steps)})
		if got != tt.want {
			t.Errorf("%s to %s by %s:\n got %s\nwant %s", tt.old, tt.next, tt.steps, got, tt.want)
		}
	}
}

func TestEveryCodeIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/diff.md")
	if err != nil {
		t.Fatal(err)
	}
	if missing := slices.DeleteFunc(slices.Clone(Codes), func(c Code) bool { return strings.Contains(string(page), "`"+string(c)+"`") }); len(missing) > 0 {
		t.Errorf("docs/reference/diff.md lacks %v", missing)
	}
}

// Both CRDs are about 3 MB, and reading them is part of the time.
func BenchmarkDiffOfLargeCRDs(b *testing.B) {
	var groups []string
	for i := range 200 {
		var leaves []string
		for j := range 50 {
			leaves = append(leaves, fmt.Sprintf("field%d: {type: string, description: %s}", j, strings.Repeat("some words ", 24)))
		}
		groups = append(groups, fmt.Sprintf("group%d: %s", i, object(strings.Join(leaves, ",\n    "))))
	}
	old, next := crdText(versionText("v1", true, object(strings.Join(groups, ", ")))), crdText(versionText("v1", true, object(strings.Join(groups[1:], ", "))))
	b.SetBytes(int64(len(old) + len(next)))
	for b.Loop() {
		if report, err := Compare(crds(b, old), crds(b, next), Options{}); err != nil || report.Breaking != 1 {
			b.Fatal(report, err)
		}
	}
}
