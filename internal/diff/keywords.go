package diff

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// knownKeywords are those that this file and fields.go compare.
var knownKeywords = []string{
	"type", "x-kubernetes-int-or-string", "properties", "items", "additionalProperties", "required", "format", "nullable", "enum", "default",
	"maximum", "exclusiveMaximum", "minimum", "exclusiveMinimum", "maxLength", "minLength", "maxItems", "minItems", "maxProperties",
	"minProperties", "multipleOf", "pattern", "allOf", "anyOf", "oneOf", "not", "x-kubernetes-validations", "x-kubernetes-list-type",
	"x-kubernetes-list-map-keys", "x-kubernetes-map-type", "x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource",
	"description", "title", "example", "externalDocs",
}

// values compares what the field itself may hold.
func (f field) values() {
	old, next := f.old, f.next
	if old.Format != next.Format {
		widened := next.Format == "" || next.Format == "int64" || next.Format == "double"
		f.add(FormatChanged, breakingIf(!f.boundsFitFormat()), "%s to %s", cmp.Or(old.Format, "none"), cmp.Or(next.Format, "none")).stepless = widened
	}
	if old.Nullable != next.Nullable {
		f.add(NullableChanged, breakingIf(old.Nullable), "nullable: %t to %t", old.Nullable, next.Nullable)
	}
	if old.Pattern != next.Pattern {
		f.add(PatternChanged, breakingIf(next.Pattern != ""), "%s to %s", cmp.Or(old.Pattern, "none"), cmp.Or(next.Pattern, "none"))
	}
	f.enum()
	f.bound("maximum", 1, limitOf(old.Maximum, old.ExclusiveMaximum), limitOf(next.Maximum, next.ExclusiveMaximum))
	f.bound("minimum", -1, limitOf(old.Minimum, old.ExclusiveMinimum), limitOf(next.Minimum, next.ExclusiveMinimum))
	f.counts("Length", old.MinLength, old.MaxLength, next.MinLength, next.MaxLength)
	f.counts("Items", old.MinItems, old.MaxItems, next.MinItems, next.MaxItems)
	f.counts("Properties", old.MinProperties, old.MaxProperties, next.MinProperties, next.MaxProperties)
	if !ptr.Equal(old.MultipleOf, next.MultipleOf) {
		code, status := BoundTightened, Breaking
		if next.MultipleOf == nil || old.MultipleOf != nil && math.Mod(*old.MultipleOf, *next.MultipleOf) == 0 {
			code, status = BoundRelaxed, Safe
		}
		f.add(code, status, "multipleOf: %s to %s", text(old.MultipleOf), text(next.MultipleOf))
	}
	f.containers()
}

func (f field) containers() {
	old, next := f.old, f.next
	if a, b := ptr.Deref(old.XListType, "atomic"), ptr.Deref(next.XListType, "atomic"); a != b {
		// Only a set or a map refuses a list that it used to take.
		f.add(ListTypeChanged, Breaking, "%s to %s", a, b).stepless = b == "atomic"
	} else if !slices.Equal(slices.Sorted(slices.Values(old.XListMapKeys)), slices.Sorted(slices.Values(next.XListMapKeys))) {
		f.add(ListKeysChanged, Breaking, "%s to %s", list(old.XListMapKeys), list(next.XListMapKeys))
	}
	if a, b := ptr.Deref(old.XMapType, "granular"), ptr.Deref(next.XMapType, "granular"); a != b {
		f.add(MapTypeChanged, Breaking, "%s to %s, which changes what server-side apply merges", a, b).stepless = true
	}
	if a, b := keepsUnknown(old), keepsUnknown(next); a && !b {
		f.add(UnknownFieldsPruned, Breaking, "the API server will drop the fields that the schema does not name")
	} else if b && !a {
		f.add(UnknownFieldsKept, Safe, "fields that the schema does not name are now kept")
	}
	if old.XEmbeddedResource != next.XEmbeddedResource {
		f.add(EmbeddedChanged, Breaking, "x-kubernetes-embedded-resource: %t to %t", old.XEmbeddedResource, next.XEmbeddedResource)
	}
}

func keepsUnknown(node *props) bool {
	extra := node.AdditionalProperties
	return ptr.Deref(node.XPreserveUnknownFields, false) || extra != nil && extra.Allows && extra.Schema == nil
}

func (f field) enum() {
	old, next := f.enumValues(f.old, true), f.enumValues(f.next, false)
	switch gone := without(old, next); {
	case len(next) == 0 && len(old) > 0:
		f.add(EnumWidened, Safe, "any value is now allowed")
	case len(next) > 0 && len(old) == 0:
		f.add(EnumNarrowed, Breaking, "now allows only %s", list(next))
	case len(gone) > 0:
		f.add(EnumNarrowed, Breaking, "no longer allows %s", list(gone))
	}
	if added := without(next, old); len(added) > 0 && len(old) > 0 {
		f.add(EnumWidened, Safe, "now allows %s", list(added))
	}
}

// enumValues returns an enum's values as JSON, and with mapped as the steps leave them.
func (f field) enumValues(node *props, mapped bool) []string {
	var values []string
	for _, raw := range node.Enum {
		value, err := jsontree.Parse(raw.Raw)
		if err != nil {
			value = jsontree.NewNull() // which decodes to no bytes at all
		}
		for _, e := range f.fate.Maps {
			if to := e.Table[value.Text()]; to != nil && mapped {
				value = to
			}
		}
		values = append(values, text(value))
	}
	return values
}

type limit struct {
	set, exclusive bool
	value          float64
}

func limitOf[T int64 | float64](value *T, exclusive bool) limit {
	if value == nil {
		return limit{}
	}
	return limit{set: true, exclusive: exclusive, value: float64(*value)}
}

func (l limit) String() string {
	switch {
	case !l.set:
		return "none"
	case l.exclusive:
		return fmt.Sprintf("%s (exclusive)", text(l.value))
	}
	return text(l.value)
}

// bound compares an upper limit, or with a sign of -1 a lower one.
func (f field) bound(name string, sign float64, old, next limit) {
	switch {
	case old == next:
	case next.set && (!old.set || sign*next.value < sign*old.value || next.value == old.value && next.exclusive):
		f.add(BoundTightened, Breaking, "%s: %s to %s", name, old, next)
	default:
		f.add(BoundRelaxed, Safe, "%s: %s to %s", name, old, next)
	}
}

func (f field) counts(name string, oldMin, oldMax, nextMin, nextMax *int64) {
	if ptr.Deref(oldMin, 0) != ptr.Deref(nextMin, 0) {
		f.bound("min"+name, -1, limitOf(oldMin, false), limitOf(nextMin, false))
	}
	f.bound("max"+name, 1, limitOf(oldMax, false), limitOf(nextMax, false))
}

// rules compares what relates the field's parts to each other.
func (f field) rules() {
	old, next := ruleTexts(f.old.XValidations), ruleTexts(f.next.XValidations)
	gone := without(old, next)
	for _, rule := range without(next, old) {
		first := len(f.changes)
		if len(gone) > 0 {
			f.add(RuleChanged, Breaking, "%s to %s", gone[0], rule)
			gone = gone[1:]
		} else {
			f.add(RuleAdded, Breaking, "%s", rule)
		}
		if f.holdsForOldObjects(rule) {
			f.markHarmless(first, "it holds for whatever the old schema allows")
		}
	}
	for _, rule := range gone {
		f.add(RuleRemoved, Safe, "%s", rule)
	}
	f.composition("allOf", f.old.AllOf, f.next.AllOf)
	f.composition("oneOf", f.old.OneOf, f.next.OneOf)
	if !f.next.XIntOrString || len(f.next.AnyOf) != 2 || f.next.AnyOf[0].Type == "" { // that anyOf only repeats the type
		f.composition("anyOf", f.old.AnyOf, f.next.AnyOf)
	}
	if !equality.Semantic.DeepEqual(f.old.Not, f.next.Not) {
		f.add(CompositionChanged, breakingIf(f.next.Not != nil), "not differs")
	}
}

func ruleTexts(rules apiextensionsv1.ValidationRules) []string {
	var texts []string
	for _, rule := range rules {
		text := oneLine(rule.Rule)
		if ptr.Deref(rule.OptionalOldSelf, false) {
			text += " (with optionalOldSelf)"
		}
		texts = append(texts, text)
	}
	return texts
}

// layout matches the white space between the tokens of CEL, or a string, in which it counts.
var layout = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\s+`)

func oneLine(rule string) string {
	return layout.ReplaceAllStringFunc(strings.TrimSpace(rule), func(s string) string { return cmp.Or(strings.TrimSpace(s), " ") })
}

func (f field) composition(name string, old, next []props) {
	if len(old)+len(next) > 0 && text(old) != text(next) {
		f.add(CompositionChanged, breakingIf(len(next) > 0), "%s differs", name)
	}
}

// defaults need no step: stored objects keep their values, and convert writes the old ones out.
func (f field) defaults() {
	if f.old.Default == nil && f.next.Default == nil {
		return
	}
	switch old, next := text(f.old.Default), text(f.next.Default); {
	case old == next:
	case f.old.Default == nil:
		f.add(DefaultAdded, Breaking, "%s", next).stepless = true
	case f.next.Default == nil:
		f.add(DefaultRemoved, Breaking, "it was %s", old).stepless = true
	default:
		f.add(DefaultChanged, Breaking, "%s to %s", old, next).stepless = true
	}
}

func (f field) others() {
	if notice := newNotice(f.old, f.next); notice != "" {
		f.add(FieldDeprecated, Notice, "%s", notice)
	}
	words := func(p *props) props {
		return props{Description: p.Description, Title: p.Title, Example: p.Example, ExternalDocs: p.ExternalDocs}
	}
	for _, keyword := range otherDifferences(words(f.old), words(f.next)) {
		f.add(DescriptionChanged, Safe, "%s differs", keyword)
	}
	for _, keyword := range otherDifferences(*f.old, *f.next, knownKeywords...) {
		f.add(Unknown, Breaking, "%s differs", keyword)
	}
}
