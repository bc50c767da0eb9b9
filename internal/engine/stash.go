package engine

import (
	"fmt"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// StashAnnotation holds what an object's present version cannot:
//
//	{"version":1,"kind":"Widget","name":"a","restore":{"v1":[ENTRY, ...]},"outlines":{DIGEST:OUTLINE}}
//
// The entries under a version mend the result of the hop across versions that leads there.
// Those under VERSION/before/NAME and VERSION/after/NAME mend that of a Migration within a
// version. So a later Migration never outdates an entry. stash_entry.go has their format.
const StashAnnotation = "crdshift.dev/stash"

const stashFormat = 1

const pastTheLimit = "which brings the annotations past their limit of 256 KiB: make those fields smaller, or give them a place in both versions"

var stashPath = objpath.Of("metadata", "annotations", StashAnnotation)

// stash is the annotation while it is out of its object.
type stash struct {
	found      *jsontree.Node // the annotation as it came, or nil
	unreadable bool
	changed    bool
	entries    map[string][]entry
}

func takeStash(object *jsontree.Node) *stash {
	annotations := object.Get("metadata", "annotations")
	s := &stash{found: annotations.Delete(StashAnnotation)}
	if s.found == nil {
		return s
	}
	if annotations.Len() == 0 {
		object.Get("metadata").Delete("annotations")
	}
	s.entries = readStash(s.found.Text(), object)
	s.unreadable = s.entries == nil
	return s
}

// readStash returns nil for a stash that is damaged or not this object's.
func readStash(text string, object *jsontree.Node) map[string][]entry {
	if len(text) > apivalidation.TotalAnnotationSizeLimitB {
		return nil
	}
	scanner := jsontree.NewScanner([]byte(text))
	root, err := scanner.Value(5) // down to the entries' paths
	if err != nil || scanner.End() != nil {
		return nil
	}
	if format, _ := root.Get("version").Int(); format != stashFormat || !root.Get("restore").Is(jsontree.Object) ||
		root.Get("kind").Text() != object.Get("kind").Text() || root.Get("name").Text() != object.Get("metadata", "name").Text() {
		return nil
	}
	entries, outlines := map[string][]entry{}, root.Get("outlines").Lookup()
	for _, version := range root.Get("restore").Members() {
		if !version.Value.Is(jsontree.Array) {
			return nil
		}
		for _, m := range version.Value.Members() {
			e, ok := readEntry(m.Value, &outlines)
			if !ok {
				return nil
			}
			entries[version.Key] = append(entries[version.Key], e)
		}
	}
	return entries
}

// stashKey names the entries that mend a hop's result.
func (h Hop) stashKey() string {
	switch {
	case !h.Within():
		return h.Target()
	case h.Backward:
		return h.From + "/before/" + h.label
	}
	return h.From + "/after/" + h.label
}

// add keeps the entries that a key has for other paths.
func (s *stash) add(key string, entries []entry) {
	isReplaced := func(old entry) bool {
		return slices.ContainsFunc(entries, func(e entry) bool { return len(e.path) == len(old.path) && sharedParts(e, old) == len(e.path) })
	}
	s.put(key, append(slices.DeleteFunc(s.take(key), isReplaced), entries...))
}

func (s *stash) take(version string) []entry {
	entries := s.entries[version]
	s.put(version, nil)
	return entries
}

func (s *stash) put(version string, entries []entry) {
	s.changed = s.changed || len(entries) > 0 || len(s.entries[version]) > 0
	switch {
	case len(entries) == 0:
		delete(s.entries, version)
	case s.entries == nil:
		s.entries = map[string][]entry{version: entries}
	default:
		s.entries[version] = entries
	}
}

// putInto writes the annotation and returns its size. One that could not be read
// stays unless there is something to stash, as a later release may have written it.
func (s *stash) putInto(object *jsontree.Node) (int, error) {
	if !s.changed && s.found != nil {
		return 0, put(object, stashPath, s.found)
	}
	if len(s.entries) == 0 {
		return 0, nil
	}
	text, room := s.encode(object), apivalidation.TotalAnnotationSizeLimitB-len(StashAnnotation)
	for _, m := range object.Get("metadata", "annotations").Members() {
		room -= len(m.Key) + len(m.Value.Text())
	}
	if outlines := outlinesOf(s.entries); outlines.Len() > 0 {
		// The values count for more than what helps to place them.
		if whole := append(outlines.AppendCanonical(slices.Concat(text[:len(text)-1], []byte(`,"outlines":`))), '}'); len(whole) <= room {
			text = whole
		}
	}
	if len(text) > room {
		return 0, fmt.Errorf("what the other version cannot hold takes %d bytes in the annotation %s, %s", len(text), StashAnnotation, pastTheLimit)
	}
	return len(text), put(object, stashPath, jsontree.NewString(string(text)))
}

func (s *stash) encode(object *jsontree.Node) []byte {
	b := fmt.Appendf(make([]byte, 0, 512), `{"version":%d,"kind":`, stashFormat)
	b = jsontree.AppendString(b, object.Get("kind").Text())
	b = jsontree.AppendString(append(b, `,"name":`...), object.Get("metadata", "name").Text())
	b = append(b, `,"restore":{`...)
	versions := make([]string, 0, 4)
	for version := range s.entries {
		versions = append(versions, version)
	}
	slices.Sort(versions)
	for _, version := range versions {
		b = append(jsontree.AppendString(b, version), ":["...)
		for _, e := range s.entries[version] {
			b = append(e.append(b), ',')
		}
		b = append(b[:len(b)-1], "],"...)
	}
	return append(b[:len(b)-1], "}}"...)
}
