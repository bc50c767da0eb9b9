package convert

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// layout writes a random manifest in a random style, and knows what each line is about.
type layout struct {
	*rand.Rand
	lines   []line
	serial  int
	anchors []anchor
	// fields holds the paths that a step can name.
	fields []field
}

type line struct {
	text string
	// about holds the paths that the line depends on.
	about []objpath.Path
}

type anchor struct {
	name      string
	about     []objpath.Path
	isMapping bool
}

type field struct {
	path objpath.Path
	kind string
}

var spellings = []string{
	"plain", "two words", `"2.70"`, "2.70", "0644", "0x1F", "yes", "Off", "~", "null", "1e3", "'it''s'", `"a\tb \" # c"`,
	"é😀", "http://x/#y", "2024-01-02", "9007199254740993", "!!str 5", "-1", "''",
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (l *layout) unique(prefix string) string {
	l.serial++
	return fmt.Sprintf("%s%d", prefix, l.serial)
}

func (l *layout) add(text string, about ...objpath.Path) {
	l.lines = append(l.lines, line{text, about})
}

func (l *layout) trail() string {
	return pick(l.Rand, "", "", "", "  ", " # "+l.unique("note"), "   #"+l.unique("note"))
}

// loose stands for a line between fields, which only a change to their parent concerns.
var loose = objpath.Key("(loose)")

func (l *layout) above(indent string, path objpath.Path) {
	switch l.IntN(8) {
	case 0:
		l.add("", path[:len(path)-1].Join(loose))
	case 1:
		l.add(indent+"# "+l.unique("note"), path)
	case 2:
		l.add("# "+l.unique("note"), path[:len(path)-1].Join(loose))
		l.add("", path[:len(path)-1].Join(loose))
	}
}

// mapping writes fields at indent. first, if not empty, stands before the first.
func (l *layout) mapping(first, indent string, path objpath.Path, depth int) {
	for i := range 1 + l.IntN(4) {
		name, prefix := l.unique("k"), indent
		if i == 0 && first != "" {
			prefix = first
		} else {
			l.above(indent, path.Join(objpath.Key(name)))
		}
		if a := l.anchor(); a != nil && a.isMapping && i == 0 {
			l.add(prefix+"<<: *"+a.name, append(a.about, path)...)
			prefix = indent
		}
		l.value(prefix+pick(l.Rand, name, name, name, `"`+name+`"`, name+" ")+":", indent, path.Join(objpath.Key(name)), depth)
	}
}

func (l *layout) anchor() *anchor {
	if len(l.anchors) == 0 || l.IntN(5) > 0 {
		return nil
	}
	a := pick(l.Rand, l.anchors...)
	a.about = append([]objpath.Path{}, a.about...)
	return &a
}

func (l *layout) value(label, indent string, path objpath.Path, depth int) {
	if a := l.anchor(); a != nil {
		l.fields = append(l.fields, field{path, "alias"})
		l.add(label+" *"+a.name+l.trail(), append(a.about, path)...)
		return
	}
	var name string
	if l.IntN(6) == 0 {
		name = l.unique("a")
		label += " &" + name
	}
	start, deeper, kind := len(l.lines), indent+strings.Repeat(" ", 1+l.IntN(4)), "scalar"
	isElement := path[len(path)-1].Kind == objpath.Index
	choice := l.IntN(12)
	if depth == 0 {
		choice = l.IntN(7)
	}
	switch choice {
	case 0:
		l.add(label+" "+pick(l.Rand, "|", "|-", ">", ">-")+l.trail(), path)
		l.add(deeper+"text: # no comment", path)
		l.add("", path)
		l.add(deeper+"  more", path)
	case 1:
		quote := pick(l.Rand, "", `"`, "'")
		l.add(label+" "+quote+"folded", path)
		l.add(deeper+"text"+quote+l.trail(), path)
	case 2:
		l.add(label+pick(l.Rand, "", " ${VAR}", " a,b", " {}", " []")+l.trail(), path)
	case 3, 4, 5, 6:
		l.add(label+pick(l.Rand, " ", " ", "   ")+pick(l.Rand, spellings...)+l.trail(), path)
	case 7:
		kind = "flow"
		l.flow(label, indent, path)
	case 8:
		kind = "list"
		l.add(label+l.trail(), path)
		if !isElement {
			deeper = pick(l.Rand, indent, deeper)
		}
		for i := range 1 + l.IntN(3) {
			l.above(deeper, path.Join(objpath.At(i)))
			l.value(deeper+"-", deeper, path.Join(objpath.At(i)), depth-1)
		}
	default:
		if kind = "mapping"; isElement && name == "" {
			label += pick(l.Rand, " ", "   ")
			l.mapping(label, strings.Repeat(" ", len(label)), path, depth-1)
		} else {
			l.add(label+l.trail(), path)
			l.mapping("", deeper, path, depth-1)
		}
	}
	l.fields = append(l.fields, field{path, kind})
	if name != "" {
		a := anchor{name: name, isMapping: kind == "mapping" || kind == "flow"}
		for _, line := range l.lines[start:] {
			a.about = append(a.about, line.about...)
		}
		l.anchors = append(l.anchors, a)
	}
}

func (l *layout) flow(label, indent string, path objpath.Path) {
	var items []string
	var paths []objpath.Path
	for range 1 + l.IntN(3) {
		name := l.unique("k")
		value := pick(l.Rand, append(spellings, "[1, 'b']", "{x: 1}")...)
		items, paths = append(items, name+": "+value), append(paths, path.Join(objpath.Key(name)))
		l.fields = append(l.fields, field{paths[len(paths)-1], "scalar"})
	}
	if pad := pick(l.Rand, "", " "); l.IntN(2) == 0 {
		l.add(label+" {"+pad+strings.Join(items, ", ")+pad+"}"+l.trail(), path)
		return
	}
	l.add(label+" {"+l.trail(), path)
	for i, item := range items {
		if i < len(items)-1 || l.IntN(2) == 0 {
			item += ","
		}
		l.add(indent+"   "+item+pick(l.Rand, "", " # "+l.unique("note")), paths[i])
	}
	l.add(indent+" }", path)
}
