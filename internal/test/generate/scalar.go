package generate

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/kube-openapi/pkg/validation/strfmt"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// plainStrings are few, so that two fields often hold the same one.
var plainStrings = []string{"a", "a", "b", "b", "c", "alpha", "beta", "some-name"}

// awkwardStrings catch steps that split, join or parse text.
var awkwardStrings = []string{"", "", "0", "true", "two words", "a.b/c", "Ünï \"q\"\n<x>"}

// structuredStrings have the forms that fields most often hold with no pattern to say so.
var structuredStrings = []string{"*/5 * * * *", "0 3 1 6 2", "1.2.3", "example.com:8080", "repo/image:v1", "a=b,c=d", "10Gi", "30s", "50%", "https://example.com/a"}

var formatted = map[string][]string{
	"bsonobjectid": {"507f1f77bcf86cd799439011"},
	"byte":         {"YQ==", "aGVsbG8="},
	"cidr":         {"192.0.2.0/24", "2001:db8::/32"},
	"creditcard":   {"4111111111111111"},
	"date":         {"2024-02-29", "1999-12-31"},
	"datetime":     {"2024-02-29T12:30:00Z", "1999-12-31T23:59:59Z"},
	"duration":     {"30s", "5m", "1h30m0s", "1500ms"},
	"email":        {"a@example.com", "b@example.org"},
	"hexcolor":     {"#00ff7f"},
	"hostname":     {"example.com", "a.example.org"},
	"ipv4":         {"192.0.2.1", "198.51.100.7"},
	"ipv6":         {"2001:db8::1", "::1"},
	"isbn":         {"0321751043"},
	"isbn10":       {"0321751043"},
	"isbn13":       {"978-0321751041"},
	"k8slongname":  {"a", "a.example.com"},
	"k8sshortname": {"a", "some-name"},
	"mac":          {"02:00:5e:10:00:01"},
	"rgbcolor":     {"rgb(0,255,127)"},
	"ssn":          {"000-12-3456"},
	"uri":          {"https://example.com/a", "https://example.org/b?c=d"},
	"uuid":         {"123e4567-e89b-12d3-a456-426614174000", "123e4567-e89b-12d3-a456-426614174001"},
	"uuid3":        {"123e4567-e89b-32d3-a456-426614174000"},
	"uuid4":        {"123e4567-e89b-42d3-a456-426614174000"},
	"uuid5":        {"123e4567-e89b-52d3-a456-426614174000"},
}

func (b *builder) scalar(p place, kind string, limits structuralschema.ValueValidation) any {
	for _, branches := range [][]structuralschema.NestedValueValidation{limits.AnyOf, limits.OneOf} {
		if len(branches) > 0 {
			crd.AdoptLimits(&limits, pick(b, branches).ValueValidation)
		}
	}
	if p.sample != nil && b.chance(b.fidelity) && fits(p.sample, kind, limits) {
		return p.sample
	}
	if p.hints != nil && len(p.hints.values) > 0 && b.chance(0.6) {
		if v := pick(b, p.hints.values); fits(v, kind, limits) {
			return v
		}
	}
	if len(limits.Enum) > 0 {
		return pick(b, limits.Enum).Object
	}
	switch kind {
	case "boolean":
		return b.chance(0.5)
	case "integer", "number":
		return b.number(kind, limits)
	}
	if p.hints != nil && len(b.words) > 0 && b.chance(0.15) {
		if word := pick(b, b.words); fits(word, kind, limits) {
			return word
		}
	}
	if p.hints != nil && b.chance(0.15) {
		if s := pick(b, structuredStrings); fits(s, kind, limits) {
			return s
		}
	}
	return b.text(limits)
}

func (b *builder) text(limits structuralschema.ValueValidation) string {
	var s string
	for range 20 {
		known := formatted[strings.ReplaceAll(limits.Format, "-", "")]
		switch {
		case limits.Pattern != "" && (known == nil || b.chance(0.5)):
			s = b.matching(limits.Pattern, clamp(0, limits.MinLength, nil))
		case known != nil:
			s = pick(b, known)
		default:
			from := plainStrings
			if b.chance(0.15) {
				from = awkwardStrings
			}
			runes := []rune(pick(b, from))
			length := clamp(len(runes), limits.MinLength, limits.MaxLength)
			s = string(append(runes, []rune(strings.Repeat("x", length))...)[:length])
		}
		if fits(s, "string", limits) {
			break
		}
	}
	return s
}

func (b *builder) number(kind string, limits structuralschema.ValueValidation) any {
	// The last but one does not survive a trip through float64.
	candidates := []any{int64(0), int64(0), int64(1), int64(1), int64(2), int64(3), int64(7), int64(60), int64(1500), int64(-1), int64(1<<53 + 1), int64(math.MaxInt32)}
	near := []float64{0.5, 2.25}
	step := 1.0
	if limits.MultipleOf != nil && *limits.MultipleOf > 0 {
		step = *limits.MultipleOf
		near = append(near, step, 2*step)
	}
	for _, bound := range []*float64{limits.Minimum, limits.Maximum} {
		if bound != nil {
			nearest := math.Round(*bound/step) * step
			near = append(near, *bound, nearest-step, nearest, nearest+step)
		}
	}
	if limits.Minimum != nil && limits.Maximum != nil {
		near = append(near, (*limits.Minimum+*limits.Maximum)/2)
	}
	for _, f := range near {
		if f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
			candidates = append(candidates, int64(f))
		} else {
			candidates = append(candidates, f)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(v any) bool { return !fits(v, kind, limits) })
	if len(candidates) == 0 {
		return int64(0)
	}
	return pick(b, candidates)
}

// fits reports whether v is a scalar of a kind, within limits.
func fits(v any, kind string, limits structuralschema.ValueValidation) bool {
	if len(limits.Enum) > 0 && !slices.ContainsFunc(limits.Enum, func(e structuralschema.JSON) bool { return reflect.DeepEqual(e.Object, v) }) {
		return false
	}
	switch v := v.(type) {
	case bool:
		return kind == "boolean"
	case int64:
		return (kind == "integer" || kind == "number") && inRange(float64(v), limits) &&
			(limits.Format != "int32" || v >= math.MinInt32 && v <= math.MaxInt32)
	case float64:
		return kind == "number" && inRange(v, limits)
	case string:
		length := utf8.RuneCountInString(v)
		return kind == "string" && clamp(length, limits.MinLength, limits.MaxLength) == length &&
			(limits.Pattern == "" || compilePattern(limits.Pattern).matches(v)) &&
			(!strfmt.Default.ContainsName(limits.Format) || strfmt.Default.Validates(limits.Format, v))
	}
	return false
}

func inRange(f float64, limits structuralschema.ValueValidation) bool {
	switch {
	case limits.Minimum != nil && (f < *limits.Minimum || limits.ExclusiveMinimum && f == *limits.Minimum),
		limits.Maximum != nil && (f > *limits.Maximum || limits.ExclusiveMaximum && f == *limits.Maximum):
		return false
	}
	return limits.MultipleOf == nil || math.Mod(f, *limits.MultipleOf) == 0
}
