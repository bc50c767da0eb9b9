package template

import (
	"regexp"
	"strings"
)

// Header is the apiVersion and the kind of one mapping. It is found by indentation, so the text need not parse.
type Header struct {
	// Each has several values where branches choose among them.
	APIVersions, Kinds []Value
	// IsRoot is true for the document itself, and for an item of a List.
	IsRoot bool
	// HasBody is true if the mapping has metadata or a spec, unlike a reference to an object.
	HasBody bool

	column  int
	lastKey string
}

// Value is a scalar without its quotes, with tokens for its actions.
type Value struct {
	Text string
	Line int
}

var fieldLine = regexp.MustCompile(`^[ -]*["']?([^\s"':#]+)["']?:(?:\s+(.*?))??\s*(?:\s#.*)?$`)

// Headers returns those of the mappings that have a kind or an apiVersion.
func (t *Template) Headers() (headers []*Header) {
	var open []*Header // the mappings around the line at hand
	for _, l := range t.lines {
		match := fieldLine.FindStringSubmatch(l.masked)
		if match == nil {
			continue
		}
		key, column := match[1], keyColumn(l.masked)
		for len(open) > 0 && open[len(open)-1].endsBefore(key, column, isItem(l.masked)) {
			open = open[:len(open)-1]
		}
		if len(open) == 0 || open[len(open)-1].column < column {
			isListItem := len(open) == 1 && open[0].lastKey == "items" && open[0].isList()
			open = append(open, &Header{column: column, IsRoot: len(open) == 0 && !isItem(l.masked) || isListItem})
		}
		h, value := open[len(open)-1], Value{strings.Trim(match[2], `"'`), l.number}
		if len(h.APIVersions)+len(h.Kinds) == 0 && (key == "apiVersion" || key == "kind") {
			headers = append(headers, h)
		}
		switch h.lastKey = key; key {
		case "apiVersion":
			h.APIVersions = append(h.APIVersions, value)
		case "kind":
			h.Kinds = append(h.Kinds, value)
		case "metadata", "spec":
			h.HasBody = true
		}
	}
	return headers
}

func (h *Header) isList() bool {
	return len(h.Kinds) == 0 || strings.HasSuffix(h.Kinds[0].Text, "List") // kubectl prints the kind last
}

// endsBefore reports whether a field belongs to another mapping. One document may hold an object in each of its branches.
func (h *Header) endsBefore(key string, column int, isItem bool) bool {
	if column != h.column {
		return column < h.column
	}
	repeats := key == "apiVersion" && len(h.APIVersions) > 0 || key == "kind" && len(h.Kinds) > 0
	return isItem || repeats && key != h.lastKey
}
