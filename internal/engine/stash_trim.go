package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Stashed is a value that a stash has held for a version.
type Stashed struct {
	Version string
	// Path has [*] for the elements of a list.
	Path  objpath.Path
	Value *jsontree.Node
}

// TrimStash takes out of an object's stash what no conversion to a wanted version needs, and
// the annotation with the last of it. It returns the values that go. k may be nil.
func (k *Kind) TrimStash(object *jsontree.Node, wanted func(version string) bool) (dropped []Stashed, _ error) {
	s := takeStash(object)
	for _, key := range k.unwantedKeys(s, versionOf(object), wanted) {
		dropped = append(dropped, valuesOf(key, s.take(key))...)
	}
	_, err := s.putInto(object)
	return dropped, err
}

func (k *Kind) unwantedKeys(s *stash, from string, wanted func(version string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.entries)), func(key string) bool {
		return wanted(versionOfKey(key)) || k.leadsThrough(from, key, wanted)
	})
}

func versionOfKey(key string) string {
	version, _, _ := strings.Cut(key, "/")
	return version
}

func valuesOf(key string, entries []entry) (values []Stashed) {
	for _, e := range entries {
		if e.value != nil {
			values = append(values, Stashed{versionOfKey(key), pattern(e.path), e.value})
		}
	}
	return values
}

// leadsThrough reports whether the way to a wanted version has a hop that the entries under a key mend.
func (k *Kind) leadsThrough(from, key string, wanted func(version string) bool) bool {
	return k != nil && slices.ContainsFunc(k.Versions(), func(to string) bool {
		hops, _ := k.Conversion(from, to) // no way has no hop
		return wanted(to) && slices.ContainsFunc(hops, func(h Hop) bool { return h.stashKey() == key })
	})
}

func versionOf(object *jsontree.Node) string {
	apiVersion := object.Get("apiVersion").Text()
	return apiVersion[strings.IndexByte(apiVersion, '/')+1:] // the core group has no slash
}
