// Package objpath parses and prints paths into an object, such as
// spec.rules[*].name and spec.config["group.id"].
package objpath

import (
	"slices"
	"strconv"
	"strings"
)

// Kind tells the three sorts of Segment apart.
type Kind uint8

const (
	// Field is a key of an object.
	Field Kind = iota
	// Index is one element of a list. Results hold these; a Migration cannot.
	Index
	// Every is each element of a list or value of a map.
	Every
)

// Segment is one step down from a value.
type Segment struct {
	Kind  Kind
	Name  string
	Index int
}

// Path leads down from a value. The empty Path is the value itself.
type Path []Segment

// Key returns the Segment for a field.
func Key(name string) Segment { return Segment{Name: name} }

// At returns the Segment for a list element.
func At(index int) Segment { return Segment{Kind: Index, Index: index} }

// Of returns the Path through the named fields.
func Of(names ...string) Path {
	p := make(Path, len(names))
	for i, name := range names {
		p[i] = Key(name)
	}
	return p
}

// Join returns p followed by more, sharing memory with neither.
func (p Path) Join(more ...Segment) Path { return slices.Concat(p, Path(more)) }

// HasEvery reports whether p can match more than one value.
func (p Path) HasEvery() bool {
	return slices.ContainsFunc(p, func(s Segment) bool { return s.Kind == Every })
}

// Pattern returns p with [*] in place of each index.
func (p Path) Pattern() Path {
	out := slices.Clone(p)
	for i, s := range out {
		if s.Kind == Index {
			out[i] = Segment{Kind: Every}
		}
	}
	return out
}

// OutsideLists returns p as far as its first list.
func (p Path) OutsideLists() Path {
	if i := slices.IndexFunc(p, func(s Segment) bool { return s.Kind != Field }); i >= 0 {
		return p[:i]
	}
	return p
}

// Under reports whether p is prefix or lies below it. [*] matches any segment.
func (p Path) Under(prefix Path) bool {
	if len(p) < len(prefix) {
		return false
	}
	for i, s := range prefix {
		if s != p[i] && s.Kind != Every && p[i].Kind != Every {
			return false
		}
	}
	return true
}

// Overlaps reports whether either path is under the other.
func (p Path) Overlaps(q Path) bool { return p.Under(q) || q.Under(p) }

func (p Path) String() string {
	if len(p) == 0 {
		return "."
	}
	var b strings.Builder
	for i, s := range p {
		switch {
		case s.Kind == Every:
			b.WriteString("[*]")
		case s.Kind == Index:
			b.WriteString("[" + strconv.Itoa(s.Index) + "]")
		case s.Name == "" || strings.IndexFunc(s.Name, needsQuotes) >= 0:
			b.WriteString("[" + strconv.Quote(s.Name) + "]")
		case i > 0:
			b.WriteString("." + s.Name)
		default:
			b.WriteString(s.Name)
		}
	}
	return b.String()
}
