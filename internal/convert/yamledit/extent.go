package yamledit

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/files/input"
)

// The parser says where each node starts and what it holds. This file finds
// where it ends, in text that is known to be valid.

func (s *source) lineStart(at int) int { return strings.LastIndexAny(s.text[:at], "\r\n") + 1 }

func (s *source) lineEnd(at int) int { return at + len(firstLine(s.text[at:])) }

func (s *source) nextLine(at int) int {
	line, _ := cutLine(s.text[at:])
	return at + len(line)
}

// skipSpace returns the offset of the next token.
func (s *source) skipSpace(at int) int {
	for at < len(s.text) {
		switch s.text[at] {
		case ' ', '\t', '\r', '\n':
			at++
		case '#':
			at = s.lineEnd(at)
		default:
			return at
		}
	}
	return at
}

// skipComment returns the end of a comment that follows on the line, or else at.
func (s *source) skipComment(at int) int {
	if strings.HasPrefix(strings.TrimLeft(s.text[at:], " \t"), "#") {
		return s.lineEnd(at)
	}
	return at
}

// skipProperties returns the end of a node's anchor and tag.
func (s *source) skipProperties(y *yaml.Node, at int) int {
	anchored, tagged := y.Anchor != "", y.Style&yaml.TaggedStyle != 0
	for {
		switch next := s.skipSpace(at); {
		case anchored && s.text[next] == '&':
			anchored, at = false, next+1+len(y.Anchor)
		case tagged && strings.HasPrefix(s.text[next:], "!"):
			tagged, at = false, next+strings.IndexAny(s.text[next:], " \t\r\n")
		default:
			return at
		}
	}
}

func (s *source) scalarEnd(n *node) {
	at := n.body
	switch {
	case n.isBlockScalar():
		s.blockScalarEnd(n)
		return
	case n.Style&yaml.DoubleQuotedStyle != 0:
		for at++; s.text[at] != '"'; at++ {
			if s.text[at] == '\\' {
				at++
			}
		}
		at++
	case n.Style&yaml.SingleQuotedStyle != 0:
		for s.text[at] == '\'' { // '' ends one run and starts the next
			at += 2 + strings.IndexByte(s.text[at+1:], '\'')
		}
	default:
		// A plain scalar is its value, but for folded white space.
		isSpace := func(r rune) bool { return strings.ContainsRune(" \t\r\n"+input.UnicodeBreaks, r) }
		for word := range strings.FieldsFuncSeq(n.Value, isSpace) {
			at += strings.Index(s.text[at:], word) + len(word)
		}
	}
	n.end = at
	s.token(n.body, n.end)
}

func (s *source) blockScalarEnd(n *node) {
	n.header = len(s.text) - len(strings.TrimLeft(s.text[n.body+1:], "+-123456789"))
	indicators, first := s.text[n.body:n.header], s.nextLine(n.header)
	keep := strings.Contains(indicators, "+")
	indent := len(n.holder.indent) + 1
	if digit := strings.Trim(indicators, "|>+-"); digit != "" {
		indent += int(digit[0] - '1')
	} else {
		content := len(s.text) - len(strings.TrimLeft(s.text[first:], " \r\n"))
		indent = max(indent, content-s.lineStart(content))
	}
	n.end = first
	for at := first; at < len(s.text); {
		line := firstLine(s.text[at:])
		if depth := indentOf(line); depth < indent && depth < len(line) {
			break
		}
		if at = s.nextLine(at); keep || len(line) > indent {
			n.end = at
		}
	}
	s.guards[n.end] = guardLine(strings.Repeat(" ", indent), keep)
	s.token(first, n.end)
}

// token notes a scalar's text. Between scalars, each # starts a comment.
func (s *source) token(start, end int) {
	for at := s.scanned; at < start; {
		i := strings.IndexByte(s.text[at:start], '#')
		if i < 0 {
			break
		}
		comment := span{at + i, s.lineEnd(at + i)}
		s.comments, at = append(s.comments, comment), comment.end
	}
	s.scanned = end
}

// headStart returns where the comments start that stand right above an item's
// line, no further left than it. Only blank lines and comments are in between.
func (s *source) headStart(from, line, column int) int {
	head := from
	for at := from; at < line; {
		text := firstLine(s.text[at:])
		if at = s.nextLine(at); !isComment(text) || indentOf(text) < column {
			head = at
		}
	}
	return head
}

// tailEnd returns the end of the comments that are indented under an item.
func (s *source) tailEnd(end, column int) int {
	for at := end; at < len(s.text); {
		text := firstLine(s.text[at:])
		at = s.nextLine(at)
		if isComment(text) && indentOf(text) > column {
			end = at
		} else if !isBlank(text) {
			break
		}
	}
	return end
}
