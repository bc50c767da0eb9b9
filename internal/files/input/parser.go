package input

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxDepth is how deeply a document may nest, its aliases expanded.
	MaxDepth = 1000
	// MaxExpansion is about how many bytes the aliases of one file may add to it.
	MaxExpansion = 16 << 20
	// MaxAliasedNodes is how many keys and values the aliases of one document may add to
	// it, besides one for each of its bytes. Memory goes by their number, and not their length.
	MaxAliasedNodes = 100_000
)

// Parser parses the parts of one file, and holds them to the limits together.
type Parser struct {
	name      string
	expansion int
	// anchors and spareNodes are those of the part at hand.
	anchors    map[*yaml.Node]extent
	spareNodes int
}

// extent is the size of a node with its aliases expanded.
type extent struct{ size, nodes, depth int }

// NewParser returns a parser whose errors name the file.
func NewParser(name string) *Parser {
	return &Parser{name: name, anchors: map[*yaml.Node]extent{}}
}

// Surplus returns how many more keys and values the aliases of the last part have added than it has bytes.
func (p *Parser) Surplus() int { return max(MaxAliasedNodes-p.spareNodes, 0) }

// Parse returns the root of a part: one, or several in a stream of JSON values.
func (p *Parser) Parse(part Part) ([]*yaml.Node, error) {
	roots, err := parseText(part.Text)
	if err != nil {
		err.File, err.Line = p.name, err.Line+part.Line-1
		return nil, err
	}
	defer clear(p.anchors)
	p.spareNodes = MaxAliasedNodes + len(part.Text)
	for _, root := range roots {
		if _, err := p.measure(root, part.Line-1, 1); err != nil {
			return nil, inFile(p.name, err)
		}
	}
	return roots, nil
}

func parseText(text []byte) ([]*yaml.Node, *Error) {
	var jsonErr *Error
	if looksLikeJSON(text) {
		var roots []*yaml.Node
		if roots, jsonErr = parseJSON(text); jsonErr == nil {
			return roots, nil
		}
	}
	roots, err := parseYAML(text)
	switch {
	case err == nil:
		if bytes.Contains(text, []byte("!")) {
			NewPositions(string(text), 1, false).markBareTags(&yaml.Node{Content: roots})
		}
		return roots, nil
	case jsonErr != nil:
		return nil, jsonErr
	}
	return nil, explain(text, err)
}

func parseYAML(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	if !bytes.HasSuffix(text, []byte("\n")) {
		// kubectl ends the last line too, which counts where it is in a block scalar.
		text = append(slices.Clip(text), '\n')
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, doc.Content...)
	}
}

// measure checks the limits without expanding anything, and moves lines down by shift.
func (p *Parser) measure(n *yaml.Node, shift, depth int) (extent, error) {
	n.Line += shift
	total := extent{size: len(n.Value) + 4, nodes: 1, depth: 1}
	if n.Kind == yaml.AliasNode {
		var closed bool
		if total, closed = p.anchors[n.Alias]; !closed {
			return total, errorAt(n, "the alias *%s is inside its own anchor", n.Value)
		}
		if p.expansion += total.size; p.expansion > MaxExpansion {
			return total, errorAt(n, "aliases expand to more than %d MiB: use fewer of them", MaxExpansion>>20)
		}
		p.spareNodes -= total.nodes
		if p.spareNodes < 0 {
			return total, errorAt(n, "aliases expand to more than %d keys and values: use fewer of them", MaxAliasedNodes)
		}
	}
	if depth+total.depth-1 > MaxDepth {
		return total, errorAt(n, "nested more than %d levels deep", MaxDepth)
	}
	for _, child := range n.Content {
		e, err := p.measure(child, shift, depth+1)
		if err != nil {
			return total, err
		}
		total = extent{size: total.size + e.size, nodes: total.nodes + e.nodes, depth: max(total.depth, e.depth+1)}
	}
	if n.Anchor != "" {
		p.anchors[n] = total
	}
	return total, nil
}
