package template

import (
	"regexp"
	"strconv"
	"strings"
)

// actionPattern skips the comments and strings inside an action, which may hold braces.
const actionPattern = `\{\{-?\s*/\*(?s:.*?)\*/\s*-?\}\}` +
	`|\{\{(?:"(?:\\.|[^"\\\n])*"|` + "`[^`]*`" + `|(?s:.))*?\}\}` +
	`|\{%(?s:.*?)%\}|\{#[ -](?s:.*?)#\}`

var (
	anyAction  = regexp.MustCompile(actionPattern)
	firstWord  = regexp.MustCompile(`^\{[{%][-+]?\s*(\w*)`)
	assignment = regexp.MustCompile(`^\{\{-?\s*\$\w*\s*:?=`)
	comment    = regexp.MustCompile(`^\{\{-?\s*/\*|^\{#`)

	indentCall    = regexp.MustCompile(`\b(n?)indent\s+(\S+)`)
	startsNewLine = regexp.MustCompile(`\bnindent\s+\d+`)
)

// verb is what an action does.
type verb int

const (
	prints verb = iota
	comments
	// computes prints nothing: an assignment, or fail.
	computes
	opensIf
	opensLoop
	opensDefinition
	continuesWithElse
	closes
)

var verbs = map[string]verb{
	"if": opensIf, "with": opensIf, "block": opensIf,
	"range": opensLoop, "for": opensLoop,
	"define": opensDefinition, "macro": opensDefinition,
	"else": continuesWithElse, "elif": continuesWithElse,
	"end": closes, "endif": closes, "endwith": closes, "endblock": closes, "endfor": closes, "endmacro": closes,
	"fail": computes, "break": computes, "continue": computes, "raw": computes, "endraw": computes,
}

type action struct {
	text  string
	start int
	verb  verb
}

func (a action) opens() bool {
	return a.verb == opensIf || a.verb == opensLoop || a.verb == opensDefinition
}

var bareElse = regexp.MustCompile(`^\{[{%][-+]?\s*else\s*[-+]?[%}]\}$`)

func findActions(text string) (actions []action) {
	for _, at := range anyAction.FindAllStringIndex(text, -1) {
		a := action{text: text[at[0]:at[1]], start: at[0]}
		switch {
		case comment.MatchString(a.text):
			a.verb = comments
		case assignment.MatchString(a.text):
			a.verb = computes
		default:
			word := firstWord.FindStringSubmatch(a.text)[1]
			if a.verb = verbs[word]; word == "set" && a.text[1] == '%' { // Helm's set prints its result
				a.verb = computes
			}
		}
		actions = append(actions, a)
	}
	return actions
}

// hasOnlyActions allows a YAML comment after them.
func hasOnlyActions(text string) bool {
	rest := strings.TrimSpace(anyAction.ReplaceAllString(text, ""))
	return rest == "" || rest[0] == '#' && strings.HasPrefix(strings.TrimSpace(text), "{")
}

// areBalanced reports whether the actions close each block that they open, and touch no other.
func areBalanced(actions []action) bool {
	depth := 0
	for _, a := range actions {
		switch {
		case a.opens():
			depth++
		case depth == 0 && (a.verb == closes || a.verb == continuesWithElse):
			return false
		case a.verb == closes:
			depth--
		}
	}
	return depth == 0
}

// outputIndent returns the column at which a line of actions prints, or unknownIndent.
func outputIndent(text string) int {
	own, trimsLeft := indentOf(text), strings.HasPrefix(strings.TrimSpace(text), "{{-")
	calls := indentCall.FindAllStringSubmatch(text, -1)
	if len(calls) == 0 {
		if trimsLeft || own == 0 { // what it prints brings its own indentation
			return unknownIndent
		}
		return own
	}
	last := calls[len(calls)-1]
	width, err := strconv.Atoi(strings.TrimRight(last[2], "-})"))
	switch {
	case err != nil || width < 0 || width > maxIndent:
		return unknownIndent
	case last[1] == "n":
		return width
	case trimsLeft:
		return unknownIndent
	}
	return own + width
}

const maxIndent = 200
