package managedfields

import (
	"cmp"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/merge"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Admitted is a write as an admission webhook sees it. The API server has settled its owners
// by then, at the paths that were sent, and does not look again at what the webhook changes.
type Admitted struct {
	// Manager is the writer's name, or "" if neither the request nor managedFields tell.
	Manager string

	// stored is nil for a create.
	stored, sent    *jsontree.Node
	before, entries Entries
	// writer is the index of the writer's entry, or -1.
	writer int
	// had and has are what that owns in stored and in sent.
	had, has claims
}

// Admit reads the owners of a write. manager is the one that the request names, if any.
func Admit(stored, sent *jsontree.Node, manager, subresource string) (*Admitted, error) {
	a := &Admitted{Manager: manager, stored: stored, sent: sent, writer: -1}
	var beforeErr, err error
	a.before, beforeErr = Of(stored)
	a.entries, err = Of(sent)
	if err = errors.Join(beforeErr, err); err != nil {
		return nil, err
	}
	if a.writer = a.findWriter(subresource); a.writer >= 0 {
		writer := a.entries[a.writer]
		a.Manager = writer.Manager
		a.had, a.has = claimsOf(a.before.owned(writer.same), stored), claimsOf(writer.set, sent)
	}
	return a, nil
}

// findWriter goes by who owns what has changed, and then by the time.
func (a *Admitted) findWriter(subresource string) int {
	var candidates []int
	for i, e := range a.entries {
		if e.Subresource == subresource && a.isAtOwnVersion(e) && (a.Manager == "" || a.Manager == e.Manager) {
			candidates = append(candidates, i)
		}
	}
	if len(candidates) == 0 {
		return -1
	}
	all := a.entries.owned(isAnyone)
	rank := func(i int) (changes int, time int64) {
		if e := a.entries[i]; e.Time != nil {
			time = e.Time.Unix()
		}
		return min(1, changed(a.entries[i].set, all, a.stored, a.sent).Size()), time
	}
	return slices.MaxFunc(candidates, func(i, j int) int {
		iChanges, iTime := rank(i)
		jChanges, jTime := rank(j)
		return cmp.Or(cmp.Compare(iChanges, jChanges), cmp.Compare(iTime, jTime))
	})
}

func isAnyone(Entry) bool { return true }

func (a *Admitted) isAtOwnVersion(e Entry) bool {
	return e.APIVersion == a.sent.Get("apiVersion").Text()
}

// IsApply reports whether the write is a server-side apply.
func (a *Admitted) IsApply() bool {
	return a.writer >= 0 && a.entries[a.writer].Operation == metav1.ManagedFieldsOperationApply
}

// Owned reports whether the writer had any of a path of the stored object.
func (a *Admitted) Owned(path objpath.Path) bool { return a.had.reaches(path) }

// Owns is the same for the object that was sent.
func (a *Admitted) Owns(path objpath.Path) bool { return a.has.reaches(path) }

// Lists returns what the entries, before and after, show of them.
func (a *Admitted) Lists() *Lists { return slices.Concat(a.before, a.entries).Lists() }

// Conversion is what the webhook makes of a write.
type Conversion struct {
	// Converted is the steps' own result, and Origin leads from there to what was sent.
	Converted *jsontree.Node
	Origin    Origin
	// Result is what is to be stored.
	Result *jsontree.Node
	// Overrides tells whose fields an apply may take without a conflict.
	Overrides func(owner string) bool
	DryRun    bool
}

// Settle returns the managedFields that a write of the result would have left, with the writer marked
// as an old one. It is nil if they are not tracked. For an apply, the error may be merge.Conflicts.
func (a *Admitted) Settle(t *Translator, c Conversion) (*jsontree.Node, error) {
	if a.writer < 0 {
		return nil, nil
	}
	moved, err := a.move(t, c)
	if err != nil {
		return nil, err
	}
	var out Entries
	switch {
	case a.stored == nil:
		out = moved
	case a.IsApply():
		out, err = a.afterApply(moved, c)
	default:
		out = a.afterUpdate(moved, c.Result)
	}
	if err != nil {
		return nil, err
	}
	return a.mark(out, c)
}

// move returns each entry, in its place, with the new paths for the old ones.
func (a *Admitted) move(t *Translator, c Conversion) (Entries, error) {
	writer := a.entries[a.writer]
	translated, err := t.Translate(a.entries, func(v string) bool { return v == writer.APIVersion }, a.sent, c.Converted, c.Origin)
	if err != nil {
		return nil, err
	}
	status := fieldpath.NewSet(fieldpath.MakePathOrDie("status"))
	moved := slices.Clone(a.entries)
	for i, e := range moved {
		if !a.isAtOwnVersion(e) {
			continue
		}
		gained := present(translated.owned(e.same), c.Result)
		// The API server drops what a write to the status has outside that, and the other way round.
		outside := gained.RecursiveDifference(status)
		switch {
		case e.Subresource == "status":
			gained = gained.Difference(outside)
		case e.set.RecursiveDifference(status).Equals(e.set):
			gained = outside
		}
		moved[i].set = e.set.Difference(removed(e.set, a.sent, c.Result)).Union(gained)
	}
	return moved, nil
}

func (a *Admitted) afterApply(moved Entries, c Conversion) (Entries, error) {
	taken := changed(moved[a.writer].set, moved.owned(a.isAtOwnVersion), a.stored, c.Result)
	var conflicts merge.Conflicts
	for i, e := range moved {
		if i == a.writer || !a.isAtOwnVersion(e) {
			continue
		}
		moved[i].set = e.set.Difference(taken)
		if !c.Overrides(e.Manager) && !isMigrator(e) { // that has an object's fields only between two of its writes
			e.set.Intersection(taken).Iterate(func(path fieldpath.Path) {
				conflicts = append(conflicts, merge.Conflict{Manager: e.Manager, Path: path.Copy()})
			})
		}
	}
	if len(conflicts) > 0 {
		return nil, conflicts
	}
	// To the API server, a list that is owned as a whole has changed if an old field was in it.
	for _, e := range a.before {
		if a.isAtOwnVersion(e) && !a.entries[a.writer].same(e) {
			kept := present(e.set, c.Result)
			moved = moved.with(e, kept.Difference(changed(kept, a.before.owned(isAnyone), a.stored, c.Result)))
		}
	}
	return moved, nil
}

// afterUpdate starts from the stored entries, since a value that the write has taken away by its
// new name may be back by its old one. The writer gets only what has changed.
func (a *Admitted) afterUpdate(moved Entries, result *jsontree.Node) (out Entries) {
	all := slices.Concat(a.before, moved).owned(a.isAtOwnVersion)
	edits := changed(all, all, a.stored, result)
	for _, e := range a.before {
		switch {
		case !a.isAtOwnVersion(e):
		case e.Subresource == "status" && moved[a.writer].Subresource != "status": // the API server keeps the stored status
			out = out.with(e, e.set)
		default:
			out = out.with(e, e.set.Difference(edits).Difference(removed(e.set, a.stored, result)))
		}
	}
	for _, e := range moved {
		if !a.isAtOwnVersion(e) {
			out = out.with(e, e.set)
		}
	}
	return out.with(moved[a.writer], moved[a.writer].set.Intersection(edits))
}

// mark leaves the stored entries as they are if the write changes nothing, so that it is none.
func (a *Admitted) mark(entries Entries, c Conversion) (*jsontree.Node, error) {
	writer := a.entries[a.writer]
	withoutMark := func(all Entries) (out Entries) {
		for _, e := range all {
			if writer.same(e) {
				e = e.withoutMark()
				e.Time = writer.Time
			}
			out = out.with(e, e.set)
		}
		return out
	}
	entries = withoutMark(entries)
	isMarked := slices.ContainsFunc(a.before.OldWriters(), writer.same)
	owned := entries.owned(writer.same)
	changesNothing := a.stored != nil && entries.Equal(withoutMark(a.before)) && changed(owned, entries.owned(isAnyone), a.stored, c.Result).Empty()
	if changesNothing && (isMarked || c.DryRun) {
		return a.stored.Get("metadata", "managedFields"), nil
	}
	return entries.with(writer, fieldpath.NewSet(writer.markField())).Encode()
}

// changed returns the members of a set that are new in after, or have another value than before,
// which may be nil. What holds other members of all is not changed by a change of those.
func changed(set, all *fieldpath.Set, before, after *jsontree.Node) *fieldpath.Set {
	values := map[string]*jsontree.Node{}
	eachIn(set, before, func(field fieldpath.Path, path objpath.Path) { values[field.String()] = before.Find(path) })
	out := fieldpath.NewSet()
	eachIn(set, after, func(field fieldpath.Path, path objpath.Path) {
		if old := values[field.String()]; old == nil || isLeaf(all, field) && !jsontree.Equal(old, after.Find(path)) {
			out.Insert(field)
		}
	})
	return out
}

// removed returns the members of a set that before has and after does not.
func removed(set *fieldpath.Set, before, after *jsontree.Node) *fieldpath.Set {
	return present(set, before).Difference(present(set, after))
}
