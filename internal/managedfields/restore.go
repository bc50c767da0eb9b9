package managedfields

import (
	"errors"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Restore returns the entries for an object whose content has gone back to original. They
// are the original's, but a field that someone has edited since stays theirs. known tells
// whether the CRD that comes back has an apiVersion.
func Restore(original, object *jsontree.Node, known func(apiVersion string) bool) (Entries, error) {
	earlier, earlierErr := Of(original)
	current, err := Of(object)
	if err = errors.Join(earlierErr, err); err != nil {
		return nil, err
	}
	apiVersion := object.Get("apiVersion").Text()
	var editors Entries
	for _, e := range current {
		if isOther(e) {
			e.APIVersion = apiVersion
			editors = editors.with(e, edited(e.set, original, object))
		}
	}
	taken := editors.owned(isOther)
	var out Entries
	for _, e := range earlier {
		if isMigrator(e) {
			continue
		}
		if !known(e.APIVersion) {
			e.APIVersion, e.set = apiVersion, present(e.set, object)
		}
		deleted := present(e.set, original).Difference(present(e.set, object))
		out = out.with(e, e.set.Difference(taken).Difference(deleted))
	}
	for _, e := range editors {
		out = out.with(e, e.set)
	}
	return out, nil
}

// edited returns the members of a set that are new in object, or have another value than in original.
func edited(set *fieldpath.Set, original, object *jsontree.Node) *fieldpath.Set {
	out, same := fieldpath.NewSet(), fieldpath.NewSet()
	eachIn(set, original, func(field fieldpath.Path, path objpath.Path) {
		was := original.Find(path)
		// What holds other fields is not edited by an edit of those.
		if was.Is(jsontree.Object) || !isLeaf(set, field) || jsontree.Equal(was, find(object, field)) {
			same.Insert(field)
		}
	})
	eachIn(set.Difference(same), object, func(field fieldpath.Path, _ objpath.Path) { out.Insert(field) })
	return out
}
