package template

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Token matches what stands for an action, or for a whole line, in masked text.
var Token = regexp.MustCompile(`crdshift0z(\d+)z`)

// HasToken reports whether part of a text is known only once the template is rendered.
func HasToken(text string) bool { return strings.Contains(text, "crdshift0z") }

// tokens is shared by a template and its edits, so that their masked values can be compared.
type tokens struct {
	ids     map[string]int
	entries []entry
}

type entry struct {
	raw    string
	joined bool
}

// name returns the token for a text. The same text in another context has another token.
func (t *tokens) name(e entry, context string) string {
	key := fmt.Sprint(e.joined, context, "\x00", e.raw)
	id, found := t.ids[key]
	if !found {
		id = len(t.entries)
		t.ids[key], t.entries = id, append(t.entries, e)
	}
	return fmt.Sprintf("crdshift0z%dz", id)
}

func (t *tokens) entry(token string) entry {
	id, err := strconv.Atoi(Token.FindStringSubmatch(token)[1])
	if err != nil || id >= len(t.entries) {
		return entry{raw: token}
	}
	return t.entries[id]
}

// maskActions gives an action another token if its quotes change, or the column that it indents for.
func (t *Template) maskActions(raw string, actions []action) string {
	var out strings.Builder
	at := 0
	for _, a := range actions {
		out.WriteString(raw[at:a.start])
		context := ""
		if before := raw[:a.start]; strings.HasSuffix(before, `"`) || strings.HasSuffix(before, "'") {
			context = before[len(before)-1:]
		}
		if indentCall.MatchString(a.text) {
			context += strconv.Itoa(keyColumn(raw))
		}
		out.WriteString(t.tokens.name(entry{raw: a.text}, context))
		at = a.start + len(a.text)
	}
	return out.String() + raw[at:]
}

// Restore puts the actions back into a masked string.
func (t *Template) Restore(masked string) string {
	return Token.ReplaceAllStringFunc(strings.ReplaceAll(masked, lineValue, "..."), func(token string) string { return strings.TrimSpace(t.tokens.entry(token).raw) })
}

// Masked is one variant as YAML. An action in a key or a value is a token. A line that prints YAML is a
// field whose key is a token, at the place where it prints. Other lines, and other branches, are comments.
type Masked struct {
	Text string
	// OpenLine is the line of an action that may add fields anywhere in the document, or 0.
	OpenLine int
	numbers  []int
}

// Line returns the template's line for one of Text.
func (m Masked) Line(masked int) int { return m.numbers[min(max(masked, 1), len(m.numbers))-1] }

// Mask returns a variant as YAML.
func (t *Template) Mask(v Variant) Masked {
	var m Masked
	var out strings.Builder
	write := func(l line, text string) {
		out.WriteString(text + t.eol)
		m.numbers = append(m.numbers, l.number)
	}
	lines := t.linesOf(v)
	next := t.nextContent(lines, v)
	var previous []line // the plain content so far
	for i, l := range lines {
		taken := t.takes(v, l.branch)
		token := func() string { return t.tokens.name(entry{l.raw, l.joined}, "line") + ": " + lineValue }
		switch {
		case l.kind == plain && (taken || l.raw == ""):
			write(l, l.masked)
		case taken && l.isContent():
			dash := ""
			if next[i].isItemAt(l.indent) || endsInList(previous, l.indent) {
				dash = "- "
			}
			write(l, strings.Repeat(" ", l.indent)+dash+token())
		default:
			// The indentation keeps it inside a block scalar. The blank line keeps it from moving with the next field.
			write(l, strings.Repeat(" ", next[i].indent)+"# "+token())
			write(l, "")
		}
		if taken && l.kind == plain && l.isContent() {
			previous = append(previous, l)
		}
		if taken && m.OpenLine == 0 {
			m.OpenLine = t.openLine(l)
		}
	}
	m.Text = out.String()
	return m
}

func (l line) isItemAt(indent int) bool {
	return l.kind == plain && l.indent == indent && isItem(l.masked)
}

// endsInList reports whether only a list item can follow the lines at an indentation.
// After a list that is no deeper than its key, a field can follow too.
func endsInList(lines []line, indent int) bool {
	hasItem := false
	for _, l := range slices.Backward(lines) {
		switch {
		case l.isItemAt(indent):
			hasItem = true
		case l.indent <= indent:
			return hasItem && keyColumn(l.masked) < indent
		}
	}
	return hasItem
}

// nextContent returns, for each line, the next one that adds to the variant's value.
func (t *Template) nextContent(lines []line, v Variant) []line {
	next := make([]line, len(lines))
	var following line
	for i, l := range slices.Backward(lines) {
		if next[i] = following; l.isContent() && t.takes(v, l.branch) {
			following = l
		}
	}
	return next
}

// openLine returns a line number if l prints at an unknown depth, or is in a define, to which its callers may add.
func (t *Template) openLine(l line) int {
	if l.kind == output && l.indent == unknownIndent {
		return l.number
	}
	for at := l.branch; at.block > 0; at = t.blocks[at.block].parent {
		if number := t.blocks[at.block].definedAt; number > 0 {
			return number
		}
	}
	return 0
}

// lineValue is the value of the field that stands for a whole line.
const lineValue = "crdshift-line"

var (
	// hiddenLine matches a line that Mask has made a comment, and maskedLine also one that it has made a field.
	hiddenLine = regexp.MustCompile(`(?m)^ *# ` + Token.String() + `: ` + lineValue + `\r?\n(?:\r?\n)?`)
	maskedLine = regexp.MustCompile(hiddenLine.String() + `|^[ -]*` + Token.String() + `: ` + lineValue + `\r?\n`)
)

// Unmask returns the template that an edit of before stands for. It returns nil if the
// edit has lost a line that it could not see, or has changed the order in which the actions run.
func (t *Template) Unmask(before Masked, edited string) *Template {
	if len(hiddenLine.FindAllStringIndex(edited, -1)) != len(hiddenLine.FindAllStringIndex(before.Text, -1)) {
		return nil
	}
	var out []byte
	at := 0
	for _, span := range maskedLine.FindAllStringIndex(edited, -1) {
		out = append(out, t.Restore(edited[at:span[0]])...)
		e := t.tokens.entry(edited[span[0]:span[1]])
		if e.joined {
			out = out[:max(len(out)-len(t.eol), 0)]
		}
		out, at = append(out, e.raw+t.eol...), span[1]
	}
	text := string(out) + t.Restore(edited[at:])
	if t.lacksLastEOL {
		text = strings.TrimSuffix(text, t.eol)
	}
	after := parse(text, t.lines[0].number, t.tokens)
	if after.irregular || !slices.Equal(t.logic(), after.logic()) || len(after.blocks) != len(t.blocks) {
		return nil
	}
	return after
}
