package draft

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// block is a list of steps that runs at base. A named one stands for the same steps at other places too.
type block struct {
	name  string
	base  objpath.Path
	steps []Step
}

func (b *block) node() *yaml.Node {
	steps := list()
	for _, s := range b.steps {
		steps.Content = append(steps.Content, s.node(b.base))
	}
	return steps
}

// part is the steps of a block that lie inside one field, and can run together.
type part struct {
	in      *block
	at      objpath.Path
	indexes []int
}

// fold makes a block of each list of steps that stands in several fields, the one that saves most first.
func fold(steps []Step) (main *block, blocks []*block) {
	main = &block{steps: steps}
	for {
		same := mostRepeated(append([]*block{main}, blocks...))
		if same == nil {
			return main, blocks
		}
		b := &block{name: nameFor(same[0].at, blocks), base: same[0].at}
		for _, i := range same[0].indexes {
			b.steps = append(b.steps, same[0].in.steps[i])
		}
		for _, p := range same {
			for _, i := range p.indexes {
				p.in.steps[i] = Step{}
			}
			p.in.steps[p.indexes[0]] = use(p.at, b.name)
		}
		for _, p := range same {
			p.in.steps = slices.DeleteFunc(p.in.steps, func(s Step) bool { return !s.Acts() })
		}
		blocks = append(blocks, b)
	}
}

// mostRepeated returns nil if no block would save a step.
func mostRepeated(blocks []*block) (best []part) {
	byText := map[string][]part{}
	for _, b := range blocks {
		for _, p := range b.parts() {
			byText[p.text()] = append(byText[p.text()], p)
		}
	}
	saving := func(parts []part) int {
		if parts == nil {
			return 0
		}
		return (len(parts)-1)*len(parts[0].indexes) - len(parts)
	}
	for _, text := range slices.Sorted(maps.Keys(byText)) {
		if saving(byText[text]) > saving(best) {
			best = byText[text]
		}
	}
	return best
}

// parts returns one for each field that has steps inside it, unless a step on that field itself comes between them.
func (b *block) parts() (all []part) {
	byPath := map[string]*part{}
	var order []*part
	for i, s := range b.steps {
		for end := len(b.base) + 1; end < len(s.Path); end++ {
			if at := s.Path[:end]; s.isInside(at) && s.Path[end].Kind == objpath.Field {
				if byPath[at.String()] == nil {
					byPath[at.String()] = &part{in: b, at: at}
					order = append(order, byPath[at.String()])
				}
				byPath[at.String()].indexes = append(byPath[at.String()].indexes, i)
			}
		}
	}
	for _, p := range order {
		interferes := func(s Step) bool {
			return s.Path != nil && !s.isInside(p.at) && (s.Path.Overlaps(p.at) || s.To != nil && s.To.Overlaps(p.at))
		}
		if len(p.indexes) > 1 && !slices.ContainsFunc(b.steps[p.indexes[0]:p.indexes[len(p.indexes)-1]], interferes) {
			all = append(all, *p)
		}
	}
	return all
}

func (s Step) isInside(at objpath.Path) bool {
	below := func(path objpath.Path) bool { return len(path) > len(at) && slices.Equal(path[:len(at)], at) }
	return below(s.Path) && (s.To == nil || below(s.To))
}

// text is the same for parts that are written alike.
func (p part) text() string {
	var text strings.Builder
	var write func(*yaml.Node)
	write = func(n *yaml.Node) {
		fmt.Fprintf(&text, "%q%q(", n.HeadComment, n.Value)
		for _, inner := range n.Content {
			write(inner)
		}
		text.WriteByte(')')
	}
	for _, i := range p.indexes {
		write(p.in.steps[i].node(p.at))
	}
	return text.String()
}

func nameFor(at objpath.Path, taken []*block) string {
	var field string
	for _, segment := range at {
		field = cmp.Or(segment.Name, field)
	}
	name := field
	for n := 2; slices.ContainsFunc(taken, func(b *block) bool { return b.name == name }); n++ {
		name = fmt.Sprint(field, n)
	}
	return name
}
