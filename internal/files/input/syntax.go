package input

import (
	"bytes"
	"regexp"
	"sort"
	"strconv"
	"strings"
)

var (
	yamlError   = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	pathBracket = regexp.MustCompile(`\[\*\]|\S\["`)
)

// maxSearched bounds the text that explain parses again and again.
const maxSearched = 4 << 20

// explain turns the YAML library's error into one with the right line and, for
// the usual slips, the cure. It never quotes the line, which may be a Secret's.
func explain(text []byte, err error) *Error {
	e := &Error{Line: 1, Cause: err.Error()}
	if match := yamlError.FindStringSubmatch(e.Cause); match != nil {
		number, _ := strconv.Atoi(match[1])
		e.Line, e.Cause = max(number, 1), match[2]
	}
	starts := []int{0}
	for at := 0; at < len(text); {
		at = nextLine(text, at)
		starts = append(starts, at)
	}
	last := len(starts) - 1
	e.Line = min(e.Line, last)
	// The library names the line where the enclosing collection starts, or the
	// one before, or none. The fault is on the first line that brings it about.
	if len(text) <= maxSearched && !strings.Contains(e.Cause, "end of stream") && !strings.Contains(e.Cause, "expected ':'") {
		e.Line += sort.Search(last-e.Line, func(i int) bool {
			_, again := parseYAML(text[:starts[e.Line+i]])
			return again != nil && again.Error() == err.Error()
		})
	}
	line := text[starts[e.Line-1]:starts[e.Line]]
	switch {
	case pathBracket.Match(line) && (bytes.ContainsAny(pathBracket.ReplaceAll(line, nil), "{[") || isFlowError(e.Cause)):
		e.Cause += `: brackets in a path, as in a[*] or a["b"], break YAML's flow style ({...} and [...]): use block style, or put the path in single quotes`
	case isFlowError(e.Cause) && bytes.ContainsAny(line, "{[") && bytes.ContainsAny(line, "?(") && !bytes.Contains(line, []byte("{{")):
		e.Cause += ": in YAML's flow style ({...} and [...]), a ?, a comma or a bracket ends plain text: use block style, or put the expression in single quotes"
	case bytes.Contains(line[:len(line)-len(bytes.TrimLeft(line, " \t"))], []byte("\t")):
		e.Cause += ": YAML is indented with spaces, not tabs"
	case bytes.Contains(line, []byte("{{")):
		e.Cause += ": this looks like a template, which has to be rendered first"
	case bytes.HasPrefix(line, []byte("```")):
		e.Cause += ": remove the Markdown fence"
	case bytes.HasPrefix(text, []byte("//")):
		e.Cause += ": neither JSON nor YAML has // comments"
	case bytes.Contains(text[starts[max(e.Line-2, 0)]:starts[e.Line]], []byte("\u00a0")):
		e.Cause += ": this line or the one above holds a no-break space (U+00A0): replace it with a plain one"
	}
	return e
}

// isFlowError knows the two ways in which a path ends a flow scalar: at its bracket, or as the alias *].
func isFlowError(cause string) bool {
	return strings.Contains(cause, "expected ',' or") || strings.Contains(cause, "expected alphabetic")
}
