package diff

import (
	"fmt"
	"strings"
	"testing"
)

func TestARuleIsSafeOnlyIfNoOldObjectCanBreakIt(t *testing.T) {
	spec := func(types, fields, rule string) string {
		element := fmt.Sprintf("{type: object, required: [type], properties: {type: {type: string, enum: [%s]}, mode: {type: string, enum: [%[1]s]}%s}}", types, fields)
		return crdText(versionText("v1", true, fmt.Sprintf(
			`{type: object, required: [all, one], x-kubernetes-validations: [{rule: "has(self.size) && self.size > 0"}%s], properties: {size: {type: integer}, one: %s, all: {type: array, items: %[2]s}, some: {type: array, items: %[2]s}}}`,
			rule, element)))
	}
	for rule, want := range map[string]Status{
		"!has(self.one.cors) || self.one.cors > 0":                Safe,
		"!(has(self.one.cors) && self.one.type != 'CORS')":        Safe,
		"!(!has(self.one.cors) && self.one.type == 'CORS')":       Safe,
		"self.one.type == 'CORS' ? has(self.one.cors) : true":     Safe,
		"has(self.one.cors) == (self.one.type in ['CORS'])":       Safe,
		"self.all.filter(f, f.type == 'CORS').size() <= 1":        Safe,
		"self.all.all(f, !has(f.cors))":                           Safe,
		"!has(self.some) || !self.some.exists(f, has(f.cors))":    Safe,
		"!has(self.one.mode) || self.one.mode != 'CORS'":          Safe,
		"(has(self.size) && self.size > 0) || has(self.one.cors)": Safe,

		"has(self.one.cors)":                            Breaking,
		"self.one.cors > 0":                             Breaking,
		"!has(self.one.port) || self.one.port > 1":      Breaking, // it has a default
		"self.one.mode != 'CORS'":                       Breaking, // it may be absent
		"self.some.all(f, !has(f.cors))":                Breaking, // so may this
		"self.one.type != 'A'":                          Breaking,
		"self.all.filter(f, f.type == 'A').size() <= 1": Breaking,
		"self.all.filter(f, has(f.cors)).size() == 1":   Breaking,
		"self.all.exists(f, f.type != 'CORS')":          Breaking, // the list may be empty
		"!has(self.one.cors) && self.size > 1":          Breaking,
		"self == oldSelf":                               Breaking,
	} {
		fields := ", cors: {type: integer}"
		if strings.Contains(rule, "port") {
			fields += ", port: {type: integer, default: 1}"
		}
		got := summary(t, spec("A, B", "", ""), spec("A, B, CORS", fields, `, {rule: "`+rule+`"}`), Options{})
		if !strings.Contains(got, string(want)+" RuleAdded") {
			t.Errorf("%s: want it %s, got %s", rule, want, got)
		}
	}
}

func TestChangesThatNoObjectMeets(t *testing.T) {
	field := func(schema string) string { return crdText(versionText("v1", true, object("a: {"+schema+"}"))) }
	unserved := func(text string) string { return strings.Replace(text, "served: true", "served: false", 1) }
	a, b, none := object("a: {type: string}"), object("b: {type: string}"), "{type: object}"
	for _, tt := range []struct{ old, next, want string }{
		{field("type: string, enum: [Auto]"), field("type: string, pattern: '^[A-Za-z]+$', maxLength: 63"), "safe PatternChanged a, safe EnumWidened a, safe BoundTightened a"},
		{field("type: string, enum: [Auto, '1']"), field("type: string, pattern: '^[A-Za-z]+$'"), "breaking PatternChanged a, safe EnumWidened a"},
		{field("type: integer, minimum: 1, maximum: 65535"), field("type: integer, minimum: 1, maximum: 65535, format: int32"), "safe FormatChanged a"},
		{field("type: integer, minimum: 1"), field("type: integer, minimum: 1, format: int32"), "breaking FormatChanged a"},
		{crdText(unserved(versionText("v1", false, a)), versionText("v2", true, none)), crdText(unserved(versionText("v1", false, none)), versionText("v2", true, none)), "safe FieldRemoved a"},
		// Objects of v1 pass through v2 on their way to v3.
		{crdText(versionText("v1", true, a)), crdText(unserved(versionText("v2", false, a)), versionText("v3", true, b)),
			"breaking VersionRemoved, breaking StorageChanged, safe VersionAdded, breaking FieldRemoved a, safe FieldAdded b, safe VersionAdded"},
	} {
		if got := summary(t, tt.old, tt.next, Options{}); got != tt.want {
			t.Errorf("got %q, want %q, from\n%sto\n%s", got, tt.want, tt.old, tt.next)
		}
	}
}

func TestPathsThatLeadNowhere(t *testing.T) {
	release := func(field, named string) string {
		references := fmt.Sprintf("subresources: {scale: {specReplicasPath: .spec.%s, statusReplicasPath: .spec.n}}, additionalPrinterColumns: [{name: A, jsonPath: .spec.%[1]s}, "+
			`{name: Age, jsonPath: .metadata.creationTimestamp}, {name: L, jsonPath: '.spec.l[?(@.k=="a.b")].k'}], served:`, named)
		spec := object(field + ": {type: integer}, 'n': {type: integer}, l: {type: array, items: " + object("k: {type: string}") + "}")
		return crdText(strings.Replace(versionText("v1", true, spec), "served:", references, 1))
	}
	options := Options{Migrations: migrations(t, "v1", "v1", "move: {from: spec.a, to: spec.b}")}
	for _, tt := range []struct{ old, next, want string }{
		{release("a", "a"), release("b", "a"), "handled FieldRemoved a, breaking DanglingPath a, notice DanglingPath a, safe FieldAdded b"},
		{release("a", "a"), release("b", "b"), "handled SubresourceChanged, safe ColumnsChanged, handled FieldRemoved a, safe FieldAdded b"},
		{release("c", "x"), release("c", "x"), ""},
	} {
		if got := summary(t, tt.old, tt.next, options); got != tt.want {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
}

func TestANewlyDeprecatedField(t *testing.T) {
	described := func(text string) string {
		return crdText(versionText("v1", true, object(fmt.Sprintf("a: {type: string, description: %q}", text))))
	}
	for text, isNotice := range map[string]bool{
		"Deprecated: use b.": true, "How many.\n\nDeprecated: use b.": true, "How many. This field is deprecated.": true, "How many (DEPRECATED)": true,
		"Replaces the deprecated field c.": false, "How many now.": false,
	} {
		if got := summary(t, described("How many."), described(text), Options{}); strings.HasPrefix(got, "notice FieldDeprecated a") != isNotice {
			t.Errorf("%q: got %s", text, got)
		}
	}
	if got := summary(t, described("Deprecated."), described("Deprecated: use b."), Options{}); got != "safe DescriptionChanged a" {
		t.Errorf("one that was deprecated before: got %s", got)
	}
}
