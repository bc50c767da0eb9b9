package input

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// UnicodeBreaks are the characters besides CR and LF at which the YAML parser ends a line.
const UnicodeBreaks = "\u0085\u2028\u2029"

// Positions finds nodes in the text that they were parsed from.
type Positions struct {
	text             string
	at, line, column int
	json             bool
}

// NewPositions starts at the top of text, which has the given line number.
func NewPositions(text string, line int, json bool) *Positions {
	return &Positions{text: text, line: line, column: 1, json: json}
}

// Offset returns where n starts. Nodes have to be asked for in the order of the text.
func (p *Positions) Offset(n *yaml.Node) int {
	for p.at < len(p.text) && (p.line < n.Line || p.line == n.Line && p.column < n.Column) {
		r, size := utf8.DecodeRuneInString(p.text[p.at:])
		p.at += size
		p.column++
		if r == '\n' || r == '\r' && !strings.HasPrefix(p.text[p.at:], "\n") ||
			r >= utf8.RuneSelf && !p.json && strings.ContainsRune(UnicodeBreaks, r) {
			p.line, p.column = p.line+1, 1
		}
	}
	return p.at
}

var bareTag = regexp.MustCompile(`^(&\S+\s+)?!\s`)

// markBareTags puts back the tag that the parser drops from `! has(x)`, so that
// a reader can refuse it and does not take the opposite of what was meant.
func (p *Positions) markBareTags(n *yaml.Node) {
	if n.Kind == yaml.ScalarNode {
		if text := p.text[p.Offset(n):]; text != "" && (text[0] == '!' || text[0] == '&') && bareTag.MatchString(text) {
			n.Tag, n.Style = "!", n.Style|yaml.TaggedStyle
		}
	}
	for _, child := range n.Content {
		p.markBareTags(child)
	}
}
