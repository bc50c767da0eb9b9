package managedfields

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Who writes an old shape is marked in that manager's own entry, by a field that no object has.
// So the mark takes no write of its own, shows in no diff, and ends with no webhook's help: an
// apply replaces its entry, and an update gives its entry another time than the mark has.

func (e Entry) markField() fieldpath.Path {
	if e.Operation == metav1.ManagedFieldsOperationApply || e.Time == nil {
		return fieldpath.MakePathOrDie(marks.OldWriteField)
	}
	return fieldpath.MakePathOrDie(fmt.Sprint(marks.OldWriteField, "-", e.Time.Unix()))
}

func (e Entry) writesOldShape() bool { return e.set.Has(e.markField()) }

func (e Entry) withoutMark() Entry {
	found := fieldpath.NewSet()
	e.set.Members.Iterate(func(element fieldpath.PathElement) {
		if element.FieldName != nil && strings.HasPrefix(*element.FieldName, marks.OldWriteField) {
			found.Insert(fieldpath.Path{element})
		}
	})
	if !found.Empty() {
		e.set = e.set.Difference(found)
	}
	return e
}

// WithOldWriters returns the entries with some managers marked, until they next write.
func (entries Entries) WithOldWriters(managers []string) Entries {
	marked := slices.Clone(entries)
	for i, e := range marked {
		if e.Subresource == "" && slices.Contains(managers, e.Manager) {
			marked[i].set = e.set.Union(fieldpath.NewSet(e.markField()))
		}
	}
	return marked
}

// OldWriters returns the entries of the managers whose last write was in an old shape.
func (entries Entries) OldWriters() (writers Entries) {
	for _, e := range entries {
		if e.writesOldShape() {
			writers = append(writers, e)
		}
	}
	return writers
}

// OldWritersOf returns those of an object, and is quick where there are none.
func OldWritersOf(object *jsontree.Node) Entries {
	isMark := func(field jsontree.Member) bool { return strings.HasPrefix(field.Key, "f:"+marks.OldWriteField) }
	isMarked := func(entry jsontree.Member) bool {
		return slices.ContainsFunc(entry.Value.Get("fieldsV1").Members(), isMark)
	}
	if !slices.ContainsFunc(object.Get("metadata", "managedFields").Members(), isMarked) {
		return nil
	}
	entries, _ := Of(object) // the API server too takes entries that cannot be read for none
	return entries.OldWriters()
}
