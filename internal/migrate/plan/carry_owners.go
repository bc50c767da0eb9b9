package plan

import (
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// carriedOwners returns Write.Owners: whoever owns a field of before gets it at its old path.
func (b Backward) carriedOwners(before *jsontree.Node, c carried) func(*jsontree.Node) (managedfields.Entries, error) {
	isMoved := func(apiVersion string) bool {
		version := cr.VersionIn(apiVersion)
		return version == cr.Version(before) || b.Strategy.Drops(version)
	}
	return func(object *jsontree.Node) (managedfields.Entries, error) {
		translator, err := b.Inverse.Old.translator()
		original := ownersOf(before)
		var entries managedfields.Entries
		for _, apiVersion := range original.APIVersions() {
			own := original.At(apiVersion)
			if err == nil && isMoved(apiVersion) {
				view, origin := b.viewAt(cr.VersionIn(apiVersion), before, c)
				own, err = translator.Translate(own, isMoved, view, c.after, origin)
			}
			entries = append(entries, own...)
		}
		if err != nil {
			return nil, problem.New(problem.OwnershipLost, "%v", err)
		}
		return translator.Merge(original, entries, ownersOf(object), isMoved, object), nil
	}
}

// viewAt returns an object as a version has shown it, and where the carried fields are in that.
func (b Backward) viewAt(version string, object *jsontree.Node, c carried) (*jsontree.Node, managedfields.Origin) {
	if version == cr.Version(object) || !b.hasRoute(cr.Version(object), version) {
		return object, c.origin
	}
	back := b.wayBack(version)
	view, err := b.reshape(object, engine.Reshaping{From: b.wayBack(cr.Version(object)).From, To: back.From, Keeps: func(string) bool { return true }})
	if err != nil {
		return object, c.origin
	}
	again, err := b.reshape(view.after, back)
	if err != nil {
		return object, c.origin
	}
	return view.after, again.origin
}
