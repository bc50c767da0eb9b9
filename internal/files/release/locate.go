package release

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Locator finds where CRDs and their fields are written. It reads the files on first use.
type Locator struct {
	sources func() []Source
	places  map[string]*place
}

// place is where one CRD is. lines is nil for a template.
type place struct {
	file     string
	line     int
	lines    *input.Lines
	versions []string
}

// NewLocator returns one for the CRDs at some paths.
func NewLocator(paths []string) *Locator {
	return &Locator{places: map[string]*place{}, sources: sync.OnceValue(func() []Source {
		sources, _ := Sources(paths) // whoever has read the CRDs has met any error, and a finding can do without its line
		return sources
	})}
}

// Find returns the file and the line of a field of a CRD's version, or of as much of that as there is. The file is empty if it is unknown.
func (l *Locator) Find(name, version string, field objpath.Path) (file string, line int) {
	if l.places[name] == nil {
		l.places[name] = l.search(name)
	}
	p := l.places[name]
	i := slices.Index(p.versions, version)
	if i < 0 {
		return p.file, p.line
	}
	at := objpath.Of("spec", "versions").Join(objpath.At(i))
	if len(field) > 0 {
		at = at.Join(objpath.Of("schema", "openAPIV3Schema")...)
	}
	for _, segment := range field {
		switch items := at.Join(objpath.Key("items")); {
		case segment.Kind == objpath.Field:
			at = at.Join(objpath.Of("properties", segment.Name)...)
		case p.lines.Of(items) != p.lines.Of(at):
			at = items
		default:
			at = at.Join(objpath.Key("additionalProperties"))
		}
	}
	return p.file, p.lines.Of(at)
}

func (l *Locator) search(name string) *place {
	plural, group, _ := strings.Cut(name, ".")
	for _, s := range l.sources() {
		if !bytes.Contains(s.Text, []byte(plural)) || !bytes.Contains(s.Text, []byte(group)) {
			continue
		}
		docs, isYAML := s.Definitions()
		if at := bytes.Index(s.Text, []byte(name)); !isYAML && at >= 0 {
			return &place{file: s.Name, line: 1 + bytes.Count(s.Text[:at], []byte("\n"))}
		}
		for _, doc := range docs {
			isClaim := input.Text(doc.Node, "spec", "claimNames", "plural")+"."+input.Text(doc.Node, "spec", "group") == name
			if input.Text(doc.Node, "metadata", "name") != name && !isClaim {
				continue
			}
			if versions := versionsOf(doc); len(versions) > 0 {
				return &place{s.Name, doc.Line, doc.Lines(), versions}
			}
		}
	}
	return &place{}
}

func versionsOf(doc input.Document) (names []string) {
	data, _ := doc.JSON() // with an error there is no tree, and so no version
	tree, _ := jsontree.Parse(data)
	for _, m := range tree.Get("spec", "versions").Members() {
		names = append(names, m.Value.Get("name").Text())
	}
	return names
}
