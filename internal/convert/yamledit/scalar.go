package yamledit

import (
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

const (
	flowIndicators = ",[]{}?"
	quotedStyles   = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle
)

// label writes the key and colon of t, or its dash.
func (r *renderer) label(t *target, indent string, inFlow bool) string {
	if !t.inMapping() {
		return "-"
	}
	it := t.place
	if it == nil && t.from != nil && t.from.name == t.name {
		it = t.from
	}
	if it == nil || it.key == nil {
		return r.spell(t.name, 0, inFlow) + ":"
	}
	hasColon := it.mark > it.key.end
	if it == t.place && it.name == t.name && it.inFlow() == inFlow && hasColon && r.aliasesHold(it.key) {
		r.define(it.key)
		return shiftRest(r.copy(it.start, it.mark), it.indent, indent)
	}
	if key, ok := r.spelling(it.key, inFlow); ok && it.name == t.name {
		return key + ":"
	}
	return r.spell(t.name, it.key.Style, inFlow) + ":"
}

// spelling returns the text of a scalar for use in another place, if it can be used there.
func (r *renderer) spelling(n *node, inFlow bool) (string, bool) {
	n = n.resolved()
	text := r.text[n.body:n.end]
	return text, n.Style&yaml.TaggedStyle == 0 && r.fits(n, inFlow) && !hasBreak(text)
}

// scalar writes the value of t as it was spelled, or else in the old value's quotes.
func (r *renderer) scalar(t *target, inFlow bool) string {
	var old yaml.Style
	if t.from != nil {
		n := t.from.value.resolved()
		if text, ok := r.spelling(n, inFlow); ok && jsontree.Equal(n.value, t.value) {
			return text
		}
		old = n.Style
	}
	if t.value.Is(jsontree.String) {
		return r.spell(t.value.Text(), old, inFlow)
	}
	return string(t.value.Bytes())
}

func (r *renderer) spell(text string, old yaml.Style, inFlow bool) string {
	single := old&yaml.SingleQuotedStyle != 0 || old&quotedStyles == 0 && r.style.singleQuotes
	switch {
	case r.style.json || strings.ContainsFunc(text, needsEscape):
	case old&quotedStyles == 0 && isPlain(text, inFlow):
		return text
	case single:
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	var out strings.Builder
	for _, c := range string(jsontree.AppendReadableString(nil, text)) {
		if needsEscape(c) {
			fmt.Fprintf(&out, `\u%04X`, c)
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}

func needsEscape(c rune) bool {
	return unicode.IsControl(c) || strings.ContainsRune("\u2028\u2029\uFEFF\uFFFE\uFFFF", c)
}

// isPlain reports whether text, unquoted, is that string to kubectl and to
// other readers, who also know dates and base 60.
func isPlain(text string, inFlow bool) bool {
	if _, isString := input.Plain(text).(string); !isString || text == "<<" || text == "=" ||
		inFlow && strings.ContainsAny(text, flowIndicators+":") {
		return false
	}
	encoded, err := yaml.Marshal(text)
	return err == nil && string(encoded) == text+"\n"
}

// literal writes a string of several lines as a block scalar, unless it was in quotes.
func (r *renderer) literal(t *target, indent string) (header, content string, ok bool) {
	if !t.value.Is(jsontree.String) || t.from != nil && t.from.value.resolved().Style&quotedStyles != 0 {
		return "", "", false
	}
	text := t.value.Text()
	if !strings.Contains(text, "\n") || strings.ContainsAny(text[:1], " \t\n") || strings.HasSuffix(text, "\n\n") ||
		strings.ContainsFunc(text, func(c rune) bool { return c != '\n' && c != '\t' && needsEscape(c) }) {
		return "", "", false
	}
	if header = "|"; !strings.HasSuffix(text, "\n") {
		header, text = "|-", text+"\n"
	}
	indent += r.style.step
	return header, shiftLines(strings.ReplaceAll(text, "\n", r.style.eol), "", indent) + guardLine(indent, false), true
}
