package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// owners returns Write.Owners for a conversion: whoever owned a field gets it at its new path.
func (f Forward) owners(c *conversion, view *jsontree.Node) func(*jsontree.Node) (managedfields.Entries, error) {
	return func(object *jsontree.Node) (managedfields.Entries, error) {
		entries, err := f.translateOwners(c, view, object)
		if err != nil {
			return nil, problem.New(problem.OwnershipLost, "%v", err)
		}
		if crd.IsExpanded(f.Facts.Target) { // a tool that writes only differences would never show itself
			entries = entries.WithOldWriters(c.managers())
		}
		return entries, nil
	}
}

func (f Forward) translateOwners(c *conversion, view, object *jsontree.Node) (managedfields.Entries, error) {
	translator, err := f.Target.translator()
	if err != nil {
		return nil, err
	}
	original, err := managedfields.Of(c.before)
	if err != nil {
		return nil, err
	}
	s := f.Strategy
	isGone := func(apiVersion string) bool {
		return s.Drops(cr.VersionIn(apiVersion)) || f.isAnotherShape(cr.VersionIn(apiVersion))
	}
	// Direct entries have the paths of c.before. Without a conversion, every version does.
	isDirect := func(apiVersion string) bool {
		version := cr.VersionIn(apiVersion)
		routed := s.StepsFrom == "" && len(s.Route(version)) > 0
		converted := s.Method == method.Webhook || s.Converts || s.ConvertsTo(version) || routed
		hasSameShape := version == cr.Version(c.before) || s.ShapeOf(version) == cr.Version(c.before)
		return (c.changed() || isGone(apiVersion)) && (hasSameShape || !converted)
	}
	entries, err := translator.Translate(original, isDirect, c.before, c.after, c.origin)
	for _, apiVersion := range original.APIVersions() {
		if err != nil || !isGone(apiVersion) || isDirect(apiVersion) {
			continue
		}
		if older, origin := f.olderView(c.after, view, s.ShapeOf(cr.VersionIn(apiVersion))); older != nil {
			entries, err = translator.Translate(entries, func(v string) bool { return v == apiVersion }, older, c.after, origin)
		}
	}
	if err != nil {
		return nil, err
	}
	now, err := managedfields.Of(object)
	isTranslated := func(apiVersion string) bool { return isDirect(apiVersion) || isGone(apiVersion) }
	return translator.Merge(original, entries, now, isTranslated, object), err
}

// isAnotherShape reports whether the target keeps a version with another schema than the stored one, and no webhook.
// An object need not fit that, and the API server refuses every apply while one of its field owners is at it.
func (f Forward) isAnotherShape(version string) bool {
	return slices.Contains(f.Strategy.UnconvertedVersions, version)
}

func (f Forward) hasOwnersInAnotherShape(object *jsontree.Node) bool {
	return slices.ContainsFunc(object.Get("metadata", "managedFields").Members(), func(m jsontree.Member) bool {
		return f.isAnotherShape(cr.VersionIn(m.Value.Get("apiVersion").Text()))
	})
}

// HasStaleOwners reports whether managedFields names the migrator, the bridge's own field, or a version that the
// target lacks. The last makes every apply fail.
func HasStaleOwners(target *definition, object *jsontree.Node) bool {
	return namesMigrator(object) || slices.ContainsFunc(object.Get("metadata", "managedFields").Members(), func(m jsontree.Member) bool {
		ownsBridgeField := m.Value.Get("fieldsV1", "f:"+bridge.StoredAsField) != nil
		return ownsBridgeField || crd.Version(target, cr.VersionIn(m.Value.Get("apiVersion").Text())) == nil
	})
}

func namesMigrator(object *jsontree.Node) bool {
	return slices.ContainsFunc(object.Get("metadata", "managedFields").Members(), func(m jsontree.Member) bool {
		manager := m.Value.Get("manager").Text()
		return manager == marks.FieldManager || manager == marks.PendingManager
	})
}

func isTracked(object *jsontree.Node) bool { return object.Get("metadata", "managedFields").Len() > 0 }

// olderView returns an object as it is at another version, and where the fields at the
// target's version come from. It returns nil if neither the Migrations nor view can tell.
func (f Forward) olderView(object, view *jsontree.Node, version string) (*jsontree.Node, managedfields.Origin) {
	if view != nil && cr.Version(view) != version {
		view = nil
	}
	if len(f.Strategy.Route(version)) > 0 {
		options := engine.Options{Stash: true, Partial: true, Schemas: f.Target.Schemas}
		today := f.kind.Including(len(f.kind.Migrations))
		if view == nil {
			if back, err := today.Migrate(object.Bytes(), version, options); err == nil {
				view, _ = jsontree.Parse(back.Object) // the engine wrote it
			}
		}
		if view != nil {
			if forward, err := f.kind.Settled().Migrate(view.Bytes(), f.Strategy.Version, options); err == nil {
				return view, forward.Origin
			}
		}
	}
	if view == nil {
		return nil, nil
	}
	return view, managedfields.Infer(view, object)
}
