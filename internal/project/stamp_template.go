package project

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/files/release"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// A Helm template is not YAML, so it is edited by lines, and only where no value of the chart can undo the edit.

var (
	opensBlock  = regexp.MustCompile(`\{\{-?\s*(if|with|range|define|block)\b`)
	closesBlock = regexp.MustCompile(`\{\{-?\s*end\b`)
	// keyLine has the indent, the key, its value, and a comment or the line's end.
	keyLine = regexp.MustCompile(`^( *)["']?([\w./-]+)["']?:[ \t]*(.*?)([ \t]+#.*|\s*)\n?$`)
	// An annotation can come from anything that renders YAML at the depth of metadata's keys.
	rendersYAML = regexp.MustCompile(`^\s*\{\{.*\b(n?indent 2\b|template\b)`)
)

// templateLine is one line of a template.
type templateLine struct {
	text string
	// path holds the keys that lead to the line's own, joined by spaces. It is empty for a line with no key.
	path          string
	indent, value string
	// depth counts the template's blocks around the line.
	depth int
}

func templateLines(text []byte) (lines []templateLine) {
	var open []templateLine
	depth := 0
	for text := range strings.Lines(string(text)) {
		line := templateLine{text: text, depth: depth}
		if parts := keyLine.FindStringSubmatch(text); parts != nil {
			line.indent, line.path, line.value = parts[1], parts[2], strings.Trim(parts[3], `"'`)
			for len(open) > 0 && len(open[len(open)-1].indent) >= len(line.indent) {
				open = open[:len(open)-1]
			}
			if len(open) > 0 {
				line.path = open[len(open)-1].path + " " + line.path
			}
			open = append(open, line)
		}
		depth += len(opensBlock.FindAllString(text, -1)) - len(closesBlock.FindAllString(text, -1))
		lines = append(lines, line)
	}
	return lines
}

func stampTemplate(source release.Source, stamps []stamp) ([]byte, error) {
	text := source.Text
	for _, part := range slices.Backward(input.Split(source.Text)) {
		t := template(templateLines(part.Text))
		name := t.find("metadata name")
		i := slices.IndexFunc(stamps, func(s stamp) bool { return name != nil && name.value == s.crd })
		if i < 0 || t.find("spec names") == nil {
			continue
		}
		if stamps[i].includes != "" {
			t.annotate(stamps[i].includes)
		}
		if stamps[i].address != "" {
			t.readdress(stamps[i])
		}
		var edited []byte
		for _, line := range t {
			edited = append(edited, line.text...)
		}
		text = slices.Concat(text[:part.Offset], edited, text[part.Offset+len(part.Text):])
	}
	return text, nil
}

// template is one document.
type template []templateLine

func (t template) find(path string) *templateLine {
	if i := slices.IndexFunc(t, func(line templateLine) bool { return line.path == path }); i >= 0 {
		return &t[i]
	}
	return nil
}

// set replaces the value of a line that has a key.
func (l *templateLine) set(value string) {
	at := keyLine.FindStringSubmatchIndex(l.text)
	l.text = strings.TrimRight(l.text[:at[6]], " \t") + " " + literal(value) + l.text[at[7]:]
}

// add puts a line after this one, with the same line end.
func (l *templateLine) add(text string) {
	end := "\n"
	if strings.HasSuffix(l.text, "\r\n") {
		end = "\r\n"
	}
	l.text += text + end
}

// literal returns YAML that Helm renders as this text.
func literal(text string) string {
	return strings.ReplaceAll(strconv.Quote(text), "{{", `\x7b\x7b`)
}

func (t template) annotate(includes string) {
	entry := marks.IncludesAnnotation + ": " + literal(includes)
	metadata, name := t.find("metadata"), t.find("metadata name")
	if own := t.find("metadata annotations " + marks.IncludesAnnotation); own != nil {
		own.set(includes)
		return
	}
	annotations := t.find("metadata annotations")
	if annotations == nil {
		if !slices.ContainsFunc(t, func(line templateLine) bool { return rendersYAML.MatchString(line.text) }) {
			metadata.add(name.indent + "annotations:")
			metadata.add(name.indent + name.indent + entry)
		}
		return
	}
	if annotations.depth != metadata.depth || annotations.value != "" {
		return
	}
	indent := annotations.indent + name.indent
	if i := slices.IndexFunc(t, func(line templateLine) bool { return strings.HasPrefix(line.path, annotations.path+" ") }); i >= 0 {
		indent = t[i].indent
	}
	annotations.add(indent + entry)
}

// readdress leaves alone an address that the template computes.
func (t template) readdress(s stamp) {
	const client = "spec conversion webhook clientConfig "
	for i, line := range t {
		if (line.path == client+"service path" || line.path == client+"url") && line.value == s.oldAddress {
			t[i].set(s.address)
		}
	}
}
