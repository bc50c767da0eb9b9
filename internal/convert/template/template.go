// Package template lets a YAML editor work on one document of a Helm or Jinja template, without rendering it.
//
// A Variant chooses a branch of each if, with and range. Mask writes a variant as plain YAML, with a
// token in place of each action. Unmask puts the actions back into that YAML after it was edited.
package template

import (
	"regexp"
	"slices"
	"strings"
)

// Template is the text of one document, cut into lines.
type Template struct {
	lines  []line
	blocks []block
	tokens *tokens
	eol    string
	// lacksLastEOL is true if Parse had to end the last line.
	lacksLastEOL bool
	// irregular is true if a block starts or ends in the middle of a line of YAML. Such text has no variants.
	irregular bool
}

type lineKind int

const (
	// plain is YAML, which may have actions in its keys and values.
	plain lineKind = iota
	// control has only actions that print nothing, such as if, end and assignments.
	control
	// output has only actions, and one prints YAML: {{ toYaml .Values.x | nindent 4 }}.
	output
)

// line is one line of text, or several where an action spans them.
type line struct {
	kind   lineKind
	number int
	// raw is the text as written, and masked the same with tokens for actions. Neither has the line end.
	raw, masked string
	actions     []action
	// indent is the column at which the line's YAML starts once rendered, or unknownIndent.
	indent int
	// joined is true for output that is written after the key of the line before.
	joined bool
	// branch is the innermost one around the line.
	branch branch
}

const unknownIndent = -1

// Parse reads a document whose first line has the given number. It takes any text.
func Parse(text string, firstLine int) *Template {
	return parse(text, firstLine, &tokens{ids: map[string]int{}})
}

func parse(text string, firstLine int, table *tokens) *Template {
	t := &Template{tokens: table, eol: "\n", irregular: HasToken(text) || strings.Contains(text, lineValue)}
	if strings.Contains(text, "\r\n") {
		t.eol = "\r\n"
	}
	if t.lacksLastEOL = !strings.HasSuffix(text, "\n"); t.lacksLastEOL {
		text += t.eol
	}
	number := firstLine
	for _, raw := range logicalLine.FindAllString(text, -1) {
		t.addLine(strings.TrimSuffix(strings.TrimSuffix(raw, "\n"), "\r"), number)
		number += strings.Count(raw, "\n")
	}
	t.findBlocks()
	return t
}

var (
	logicalLine = regexp.MustCompile(`(?:` + actionPattern + `|[^\n])*\n`)
	// keyBeforeOutput matches the start of `labels: {{- include "labels" . | nindent 4 }}`.
	keyBeforeOutput = regexp.MustCompile(`^[ -]*[\w./"'-]+:`)
)

func (t *Template) addLine(raw string, number int) {
	l := line{number: number, raw: raw, actions: findActions(raw), indent: indentOf(raw)}
	if len(l.actions) == 0 {
		l.masked = raw
		t.lines = append(t.lines, l)
		return
	}
	if key := keyBeforeOutput.FindString(raw); key != "" && hasOnlyActions(raw[len(key):]) && startsNewLine.MatchString(raw) {
		t.addLine(key, number)
		t.addLine(raw[len(key):], number)
		t.lines[len(t.lines)-1].joined = true
		return
	}
	switch {
	case !hasOnlyActions(raw):
		l.masked = t.maskActions(raw, l.actions)
		t.irregular = t.irregular || !areBalanced(l.actions)
	case slices.ContainsFunc(l.actions, func(a action) bool { return a.verb == prints }):
		l.kind, l.indent = output, outputIndent(raw)
	default:
		l.kind = control
	}
	t.lines = append(t.lines, l)
}

func indentOf(text string) int { return len(text) - len(strings.TrimLeft(text, " ")) }

// keyColumn is indentOf past the dashes of list items.
func keyColumn(text string) int { return len(text) - len(strings.TrimLeft(text, " -")) }

func isItem(text string) bool {
	return strings.HasPrefix(strings.TrimLeft(text, " ")+" ", "- ")
}

// isContent reports whether a line adds to the document's value.
func (l line) isContent() bool {
	if l.kind != plain {
		return l.kind == output && l.indent != unknownIndent
	}
	text := strings.TrimSpace(l.masked)
	return text != "" && text[0] != '#'
}

// Action is one {{ ... }} or {% ... %}.
type Action struct {
	Text string
	Line int
}

// Actions returns those that are not comments.
func (t *Template) Actions() (all []Action) {
	for _, l := range t.lines {
		for _, a := range l.actions {
			if a.verb != comments {
				all = append(all, Action{a.text, l.number + strings.Count(l.raw[:a.start], "\n")})
			}
		}
	}
	return all
}

// ReplaceInLines returns the template's text after replace has seen each line, with its number.
func (t *Template) ReplaceInLines(replace func(number int, text string) string) string {
	var out strings.Builder
	for i, l := range t.lines {
		if i > 0 && !l.joined {
			out.WriteString(t.eol)
		}
		out.WriteString(replace(l.number, l.raw))
	}
	if !t.lacksLastEOL {
		out.WriteString(t.eol)
	}
	return out.String()
}

// Text returns the template as it is written.
func (t *Template) Text() string {
	return t.ReplaceInLines(func(_ int, text string) string { return text })
}
