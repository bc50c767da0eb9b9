package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)

func looksLikeJSON(text []byte) bool { return jsonStart.Match(text) }

// IsJSON reports whether text is a stream of JSON values.
func IsJSON(text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for looksLikeJSON(text) {
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
	return false
}

// jsonReader builds the nodes that the YAML parser would, were YAML the
// superset of JSON that it claims to be: it refuses surrogate pairs, long keys
// and one value after another.
type jsonReader struct {
	text             []byte
	decoder          *json.Decoder
	at, line, column int
}

func parseJSON(text []byte) ([]*yaml.Node, *Error) {
	r := jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1, column: 1}
	r.decoder.UseNumber()
	var roots []*yaml.Node
	for r.advance(); r.at < len(text); r.advance() {
		root, err := r.value(1)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, &Error{Line: r.line, Cause: "invalid JSON: " + err.Error()}
		}
		roots = append(roots, root)
	}
	return roots, nil
}

// advance moves the position to the start of the next token.
func (r *jsonReader) advance() {
	next := len(r.text) - len(bytes.TrimLeft(r.text[r.decoder.InputOffset():], " \t\r\n,:"))
	passed := r.text[r.at:next]
	if i := bytes.LastIndexAny(passed, "\r\n"); i >= 0 {
		r.line, r.column, passed = r.line+countLines(passed), 1, passed[i+1:]
	}
	r.at, r.column = next, r.column+utf8.RuneCount(passed)
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	if depth > MaxDepth {
		return nil, fmt.Errorf("nested more than %d levels deep", MaxDepth)
	}
	r.advance()
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Column: r.column}
	switch token := token.(type) {
	case string:
		n.Tag, n.Style, n.Value = "!!str", yaml.DoubleQuotedStyle, token
	case json.Delim:
		n.Kind, n.Tag, n.Style = yaml.MappingNode, "!!map", yaml.FlowStyle
		if token == '[' {
			n.Kind, n.Tag = yaml.SequenceNode, "!!seq"
		}
		for r.decoder.More() {
			child, err := r.value(depth + 1)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		r.advance()
		_, err = r.decoder.Token()
	default:
		n.Value = string(r.text[r.at:r.decoder.InputOffset()])
		n.Tag = n.ShortTag()
	}
	return n, err
}
