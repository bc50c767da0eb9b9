package oldwrite

import (
	"strings"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// keepStored puts back the stored values that the converted manifest would have left alone.
func (w *write) keepStored(result *jsontree.Node) {
	if w.Stored == nil {
		return
	}
	w.undoSteps(result)
	if w.owners.IsApply() {
		w.restore(nil, w.Stored, result, func(path objpath.Path) bool { return !w.owners.Owned(path) && !w.owners.Owns(path) })
		return
	}
	if applied := lastapplied.Manifest(w.Stored); applied != nil && w.owners.Manager != "kubectl-replace" {
		w.restore(nil, w.Stored, result, func(path objpath.Path) bool { return w.wentWithItsParent(applied, path) })
	}
}

// undoSteps is for a value that was stored after the migration, and that a step would change again.
func (w *write) undoSteps(result *jsontree.Node) {
	again, err := w.run(w.Stored, partial)
	if err != nil || !again.Changed {
		return
	}
	for _, c := range jsontree.Diff(w.Stored, again.value) {
		if c.Old != nil && jsontree.Equal(c.Old, w.Object.Find(c.Path)) && jsontree.Equal(c.New, result.Find(c.Path)) {
			overlay(result, c.Path, c.Old)
		}
	}
}

// restore is for an apply, of either sort, that has deleted an object as a whole because the manifest
// does not have it by its new name. isBystander tells the fields in it that were never the manifest's.
func (w *write) restore(path objpath.Path, stored, result *jsontree.Node, isBystander func(objpath.Path) bool) {
	keys, isGranular := w.lists.Keys(path)
	if stored.Is(jsontree.Array) && isGranular && w.owners.IsApply() {
		elements := newIndex(result, keys, true)
		for i, m := range stored.Members() {
			_, element := elements.find(m.Value, i)
			w.restore(path.Join(objpath.At(i)), m.Value, element, isBystander)
		}
	}
	if !stored.Is(jsontree.Object) || !result.Is(jsontree.Object) {
		return
	}
	fields := result.Lookup()
	var missing []jsontree.Member
	for i, m := range stored.Members() {
		field, value := path.Join(objpath.Key(m.Key)), fields.Get(m.Key, i)
		switch {
		case len(path) == 0 && m.Key == "metadata", jsontree.Equal(m.Value, value):
		case (value == nil || w.isMadeUp(field, value)) && isBystander(field):
			missing = append(missing, m)
		default:
			w.restore(field, m.Value, value, isBystander)
		}
	}
	for _, m := range missing {
		result.Set(m.Key, m.Value)
	}
}

// isMadeUp reports whether a value is a default that the API server has filled in.
func (w *write) isMadeUp(path objpath.Path, value *jsontree.Node) bool {
	return w.isDefault(path, value) && jsontree.Equal(value, w.Object.Find(path))
}

// wentWithItsParent is that test for kubectl's client-side apply, which deletes what it has applied before.
func (w *write) wentWithItsParent(applied *jsontree.Node, path objpath.Path) bool {
	if applied.Find(path) != nil {
		return false
	}
	for end := len(path) - 1; end > 0; end-- {
		if parent, sent := path[:end], w.Object.Find(path[:end]); applied.Find(parent) != nil && (sent == nil || w.isDefault(parent, sent)) {
			return true
		}
	}
	return false
}

func (w *write) convertLastApplied(result *jsontree.Node) {
	applied := lastapplied.Manifest(result)
	if applied == nil {
		return
	}
	converted, err := w.run(applied, partial)
	if err != nil || !converted.Changed {
		return // the manifest was another write's, if the steps cannot take it
	}
	// kubectl's own ends in a newline. Without one, applying the converted manifest is a write, which ends the writer's mark.
	text := jsontree.NewString(strings.TrimSpace(lastapplied.Encode(converted.value)))
	if w.DryRun && jsontree.Equal(converted.value, lastapplied.Manifest(w.Stored)) {
		text = lastapplied.Text(w.Stored)
	}
	lastapplied.SetText(result, text)
}
