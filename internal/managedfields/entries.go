// Package managedfields keeps metadata.managedFields true while fields move.
//
// The API server gives every field that a write changes to the writer, whatever
// managedFields that write carries. So a second write, which changes nothing else,
// hands each field to whoever owned it at its old path.
package managedfields

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Entry is what one manager owns.
type Entry struct {
	metav1.ManagedFieldsEntry
	set *fieldpath.Set
}

// Entries is an object's managedFields.
type Entries []Entry

// Of returns the entries of an object.
func Of(object *jsontree.Node) (Entries, error) {
	var list []metav1.ManagedFieldsEntry
	if n := object.Get("metadata", "managedFields"); n != nil {
		if err := json.Unmarshal(n.Bytes(), &list); err != nil {
			return nil, err
		}
	}
	return Decode(list)
}

// Decode reads the field sets of a list.
func Decode(list []metav1.ManagedFieldsEntry) (Entries, error) {
	entries := make(Entries, len(list))
	for i, e := range list {
		entries[i] = Entry{e, fieldpath.NewSet()}
		if e.FieldsV1 != nil {
			text, err := e.FieldsV1.MarshalJSON()
			if err == nil {
				err = entries[i].set.FromJSON(bytes.NewReader(text))
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

// Encode returns the value to send for managedFields.
func (entries Entries) Encode() (*jsontree.Node, error) {
	if len(entries) == 0 {
		return jsontree.NewArray(jsontree.NewObject()), nil // an empty list would mean "no change"
	}
	list := make([]metav1.ManagedFieldsEntry, len(entries))
	for i, e := range entries {
		text, err := e.set.ToJSON()
		if err != nil {
			return nil, err
		}
		list[i] = e.ManagedFieldsEntry
		list[i].FieldsV1 = &metav1.FieldsV1{}
		if err := list[i].FieldsV1.UnmarshalJSON(text); err != nil {
			return nil, err
		}
	}
	return jsontree.FromAny(list)
}

// Equal disregards order and times.
func (entries Entries) Equal(other Entries) bool {
	return len(entries) == len(other) && !slices.ContainsFunc(entries, func(e Entry) bool {
		return !slices.ContainsFunc(other, func(o Entry) bool { return e.same(o) && e.APIVersion == o.APIVersion && e.set.Equals(o.set) })
	})
}

// same reports whether the API server takes two entries for one manager.
func (e Entry) same(other Entry) bool {
	return e.Manager == other.Manager && e.Operation == other.Operation && e.Subresource == other.Subresource &&
		(e.APIVersion == other.APIVersion || e.Operation == metav1.ManagedFieldsOperationApply)
}

// with returns entries in which e's manager also owns set.
func (entries Entries) with(e Entry, set *fieldpath.Set) Entries {
	if set.Empty() {
		return entries
	}
	if i := slices.IndexFunc(entries, e.same); i >= 0 {
		entries[i].set = entries[i].set.Union(set)
		return entries
	}
	return append(entries, Entry{e.ManagedFieldsEntry, set})
}

// owned returns all that the chosen entries own.
func (entries Entries) owned(chosen func(Entry) bool) *fieldpath.Set {
	all := fieldpath.NewSet()
	for _, e := range entries {
		if chosen(e) {
			all = all.Union(e.set)
		}
	}
	return all
}

func isMigrator(e Entry) bool {
	return e.Manager == marks.FieldManager || e.Manager == marks.PendingManager
}

func isOther(e Entry) bool { return !isMigrator(e) }

// HandBack returns current without the migrator, whose fields go to those who had
// them in earlier. It is for writes that move nothing.
func HandBack(earlier, current []metav1.ManagedFieldsEntry) (Entries, error) {
	return handBack(earlier, current, isMigrator)
}

// HandBackReferences does the same for the manager that mends owner references.
func HandBackReferences(earlier, current []metav1.ManagedFieldsEntry) (Entries, error) {
	return handBack(earlier, current, func(e Entry) bool { return e.Manager == marks.OwnersManager })
}

func handBack(earlierList, currentList []metav1.ManagedFieldsEntry, leaves func(Entry) bool) (Entries, error) {
	earlier, earlierErr := Decode(earlierList)
	current, err := Decode(currentList)
	if err = errors.Join(earlierErr, err); err != nil {
		return nil, err
	}
	return current.handOver(leaves, earlier), nil
}

func (entries Entries) handOver(leaves func(Entry) bool, earlier Entries) (out Entries) {
	for _, e := range entries {
		if !leaves(e) {
			out = out.with(e, e.set)
		}
	}
	held := entries.owned(leaves)
	for _, e := range earlier {
		if !leaves(e) {
			out = out.with(e, e.set.Intersection(held))
		}
	}
	return out
}

// APIVersions returns those that the entries name, each once.
func (entries Entries) APIVersions() (all []string) {
	for _, e := range entries {
		if !slices.Contains(all, e.APIVersion) {
			all = append(all, e.APIVersion)
		}
	}
	return all
}

// WithAnnotation returns entries and a manager that owns one annotation. An object
// must not be left with no manager: its first apply would then make up one that owns
// everything, and conflict with it.
func (entries Entries) WithAnnotation(manager, apiVersion, annotation string) Entries {
	e := newEntry(manager, metav1.ManagedFieldsOperationUpdate, apiVersion)
	e.set.Insert(fieldpath.MakePathOrDie("metadata", "annotations", annotation))
	return entries.with(e, e.set)
}

// WithoutField returns entries in which nobody owns one field.
func (entries Entries) WithoutField(path fieldpath.Path) (out Entries) {
	for _, e := range entries {
		out = out.with(e, e.set.Difference(fieldpath.NewSet(path)))
	}
	return out
}

func newEntry(manager string, operation metav1.ManagedFieldsOperationType, apiVersion string) Entry {
	return Entry{metav1.ManagedFieldsEntry{Manager: manager, Operation: operation, APIVersion: apiVersion, FieldsType: "FieldsV1"}, fieldpath.NewSet()}
}

// OfOthers returns the entries of all but the migrator.
func (entries Entries) OfOthers() Entries {
	return slices.DeleteFunc(slices.Clone(entries), isMigrator)
}

// At returns the entries whose paths are those of one apiVersion.
func (entries Entries) At(apiVersion string) Entries {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.APIVersion != apiVersion })
}

// Without returns the entries of all other managers.
func (entries Entries) Without(manager string) Entries {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Manager == manager })
}

// HandOver returns entries without one manager, whose fields go to those who have them in others.
func (entries Entries) HandOver(manager string, others Entries) Entries {
	return entries.handOver(func(e Entry) bool { return e.Manager == manager }, others)
}
