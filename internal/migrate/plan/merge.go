package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/admit"
	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/objpath"
)

// undoEntry takes one change out of u.object, by a three-way merge of the object before the
// change and the object now, over what the run meant to write. That needs no knowledge of
// whether the write has landed: where it has not, the merge changes nothing.
func (u *undoing) undoEntry(e *journal.Entry) *problem.Fault {
	original := e.Before
	if e == u.History.Entries[0] {
		original = e.Original()
	}
	crossesVersions := cr.Version(original) != cr.Version(e.Meant())
	if crossesVersions && cr.Version(u.object) == cr.Version(original) {
		return u.restoreRemoved(e) // the version in which etcd holds it says that there is no more to undo
	}
	if e.Later && e.After == nil {
		return nil
	}
	live := withoutDefaults(u.Upgraded, u.object, e.Meant())
	if crossesVersions && e.Stored != nil {
		if fault := u.dropLaterStash(live, e); fault != nil {
			return fault
		}
	}
	renames, base := u.renamesTo(cr.Version(original)), e.Meant().Clone()
	if e == u.History.Latest() {
		completeFromSpec(live, e, unwrittenStatus(live, e), func(path objpath.Path) bool {
			return slices.ContainsFunc(renames, func(r method.Rename) bool {
				return path.Under(r.To) && !inStatus(r.From) && e.Before.Find(r.From) != nil
			})
		})
	}
	// Neither of these can have two values for one field: the steps would have failed.
	_ = u.renameBack(renames, base, nil)
	if !cr.UntouchedSince(e.Before, u.Run.Since) {
		original = original.Clone()
		_ = u.renameBack(renames, original, nil)
	}
	if fault := u.renameBack(renames, live, e); fault != nil {
		return fault
	}
	m := merger{undoing: u, renames: renames, old: u.oldSchema(cr.Version(original)), sameVersion: !crossesVersions}
	merged := m.merge(nil, cr.Content(base), cr.Content(original), cr.Content(live))

	// An edit of a field that only the old shape has is no obstacle. Any other is, unless the
	// object never left the old shape, or is back in it.
	isInOldShape := !crossesVersions && cr.Same(cr.Spec, merged, live)
	isNewShaped := func(d jsontree.Change) bool {
		return !m.isRenamed(d.Path) && (crossesVersions || method.Keeps(u.Upgraded, d.Path))
	}
	isEdited := slices.ContainsFunc(jsontree.Diff(cr.Spec(base), cr.Spec(live)), isNewShaped)
	if m.conflict || isEdited && !isInOldShape {
		return editedSince()
	}
	merged.Set("apiVersion", original.Get("apiVersion"))
	merged.Set("kind", original.Get("kind"))
	for _, key := range []string{"labels", "annotations"} {
		if merged.Get("metadata", key).Len() == 0 {
			merged.Get("metadata").Delete(key)
		}
	}
	u.object = cr.Assemble(u.object, merged, merged).Clone()
	return nil
}

// restoreRemovedIfBack is restoreRemoved for an object whose entries are not undone one by one.
func (u *undoing) restoreRemovedIfBack() *problem.Fault {
	if len(u.History.Entries) == 0 {
		return nil
	}
	first := u.History.Entries[0]
	if old := cr.Version(first.Original()); old == cr.Version(first.Meant()) || old != cr.Version(u.object) {
		return nil
	}
	return u.restoreRemoved(first)
}

// restoreRemoved is for an object that the old CRD's webhook may have taken back to its version,
// while someone had put that CRD back. It then lacks what the run has dropped.
func (u *undoing) restoreRemoved(e *journal.Entry) *problem.Fault {
	if e.After == nil || !u.Run.mayBePruned(u.Object) || u.Run.isChecked(u.Object) {
		return nil
	}
	original := e.Original()
	for _, path := range u.Strategy.Steps.Removed {
		outside := path.OutsideLists()
		switch {
		case original.Find(outside) == nil || !lacksSomewhere(u.object, path):
		case jsontree.Equal(original.Find(outside), u.object.Find(outside)):
		case !inList(path) && (e.Made || inStatus(path)):
			setAt(u.object, path, original.Find(path))
		default:
			return u.Run.inDoubt(u.Object, path.String()+" is gone, and it cannot be told whether the run has dropped it or someone has deleted it")
		}
	}
	return nil
}

// withoutDefaults returns a copy of live without what a schema's defaults have added to meant.
func withoutDefaults(schema *crd.Schema, live, meant *jsontree.Node) *jsontree.Node {
	live = live.Clone()
	for _, d := range jsontree.Diff(meant, admit.Defaulted(schema, meant)) {
		if jsontree.Equal(live.Find(d.Path), d.New) {
			setAt(live, d.Path, d.Old)
		}
	}
	return live
}

// dropLaterStash takes the stash out of the merge, since the older version holds those
// fields itself. One that has changed tells of a write at that version.
func (u *undoing) dropLaterStash(live *jsontree.Node, e *journal.Entry) *problem.Fault {
	stashOf := func(object *jsontree.Node) *jsontree.Node { return cr.Annotation(object, engine.StashAnnotation) }
	if !jsontree.Equal(stashOf(live), stashOf(e.Meant())) && !jsontree.Equal(stashOf(live), stashOf(e.Before)) {
		if cr.Generation(live) != cr.Generation(e.Before) {
			return editedSince()
		}
		u.reset = append(u.reset, objpath.Of("status"))
	}
	setAt(live, objpath.Of("metadata", "annotations", engine.StashAnnotation), stashOf(e.Meant()))
	return nil
}

// renamesTo returns those whose new field a version of the old CRD has no place for.
func (u *undoing) renamesTo(version string) []method.Rename {
	old := u.oldSchema(version)
	return slices.DeleteFunc(slices.Clone(u.Strategy.Steps.Renames), func(r method.Rename) bool { return method.Keeps(old, r.To) })
}

// renameBack moves the renamed fields of the status to their old paths. Where an object has
// both, an entry, which may be nil, tells which of them is as the run found or left it.
func (u *undoing) renameBack(renames []method.Rename, object *jsontree.Node, e *journal.Entry) *problem.Fault {
	for _, rename := range renames {
		value, held := object.Find(rename.To), object.Find(rename.From)
		switch {
		case value == nil:
			continue
		case held == nil || jsontree.Equal(held, value):
		case e != nil && u.Progress != Done && jsontree.Equal(value, e.Meant().Find(rename.To)):
			value = held
		case e == nil || !jsontree.Equal(held, e.Before.Find(rename.From)):
			return editedSince()
		}
		setAt(object, rename.To, nil)
		setAt(object, rename.From, value)
		for end := len(rename.To) - 1; end > 1 && object.Find(rename.To[:end]).Len() == 0; end-- {
			setAt(object, rename.To[:end], nil) // a parent that the move made
		}
	}
	return nil
}

// merger merges the content of one object.
type merger struct {
	*undoing
	renames     []method.Rename
	old         *crd.Schema
	sameVersion bool
	// conflict is set by an edit of the spec that cannot be merged.
	conflict bool
}

// merge returns original, with the edits that lead from base to live. A list is one value.
func (m *merger) merge(path objpath.Path, base, original, live *jsontree.Node) *jsontree.Node {
	switch {
	case live == nil && m.wasPruned(path):
		return original
	case jsontree.Equal(live, original):
		return live
	case live.Is(jsontree.Object) && original.Is(jsontree.Object), live.Is(jsontree.Object) && original == nil && base.Is(jsontree.Object):
		return m.mergeFields(path, base, original, live)
	case jsontree.Equal(live, base):
		return original
	case jsontree.Equal(original, base), path[0].Name == "metadata", m.isOldShaped(path, live):
		return live
	case inStatus(path):
		m.reset = append(m.reset, path)
	default:
		m.conflict = true
	}
	return original
}

func (m *merger) mergeFields(path objpath.Path, base, original, live *jsontree.Node) *jsontree.Node {
	var members []jsontree.Member
	inBase, inOriginal, inLive := base.Lookup(), original.Lookup(), live.Lookup()
	add := func(key string, i int) {
		value := m.merge(path.Join(objpath.Key(key)), inBase.Get(key, i), inOriginal.Get(key, i), inLive.Get(key, i))
		if value != nil {
			members = append(members, jsontree.Member{Key: key, Value: value})
		}
	}
	for i, field := range original.Members() {
		add(field.Key, i)
	}
	for i, field := range live.Members() {
		if inOriginal.Get(field.Key, i) == nil {
			add(field.Key, i)
		}
	}
	if original == nil && len(members) == 0 {
		return nil
	}
	return jsontree.NewObject(members...)
}

// wasPruned reports whether a field is absent by another CRD's doing, under either of its names.
func (m *merger) wasPruned(path objpath.Path) bool {
	for _, rename := range m.renames {
		if slices.Equal(rename.From, path) && slices.ContainsFunc(m.pruned, rename.To.Overlaps) {
			return true
		}
	}
	return slices.ContainsFunc(m.pruned, path.Overlaps)
}

// isOldShaped reports whether a value can only have been written in the old shape.
func (m *merger) isOldShaped(path objpath.Path, value *jsontree.Node) bool {
	if value == nil {
		return false
	}
	onlyOldAllows := m.sameVersion && m.old.Allows(path, value.Bytes()) && !m.Upgraded.Allows(path, value.Bytes())
	return onlyOldAllows || m.isRenamed(path)
}

func (m *merger) isRenamed(path objpath.Path) bool {
	return slices.ContainsFunc(m.renames, func(r method.Rename) bool { return path.Under(r.From) })
}
