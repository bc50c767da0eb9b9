package migrations

import (
	"context"
	"slices"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/kube"
	"github.com/crdshift/crdshift/migrations/internal/ownership"
)

// planOwners returns write.owners for a change.
func (j *job) planOwners(c *change, view, current *jsontree.Node) (func(*jsontree.Node) (ownership.Entries, error), error) {
	if !c.changed() && !j.hasStaleOwners(current) {
		return nil, nil
	}
	translator, err := j.translator()
	if err != nil {
		return nil, err
	}
	// direct entries have the paths of c.before. Without a conversion, every version does.
	direct := func(apiVersion string) bool {
		version := versionIn(apiVersion)
		converted := j.method == methodWebhook || j.convertsTo(version) || len(j.route(version)) > 0 || j.method == methodPrivate
		return (c.changed() || j.isGone(apiVersion)) && (version == versionOf(c.before) || !converted)
	}
	chosen := func(apiVersion string) bool { return direct(apiVersion) || j.isGone(apiVersion) }
	return func(object *jsontree.Node) (ownership.Entries, error) {
		original, err := ownership.Of(c.before)
		if err != nil {
			return nil, err
		}
		entries, err := translator.Translate(original, direct, c.before, c.after, c.origin)
		for _, apiVersion := range original.APIVersions() {
			if err != nil || !j.isGone(apiVersion) || direct(apiVersion) {
				continue
			}
			if older, origin := j.olderView(c.after, view, versionIn(apiVersion)); older != nil {
				entries, err = translator.Translate(entries, func(v string) bool { return v == apiVersion }, older, c.after, origin)
			}
		}
		if err != nil {
			return nil, &fault{code: "OwnershipLost", cause: err.Error()}
		}
		now, err := ownership.Of(object)
		return translator.Merge(original, entries, now, chosen, object), err
	}, nil
}

func (j *job) isGone(apiVersion string) bool {
	return crd.Version(j.target, versionIn(apiVersion)) == nil
}

// hasStaleOwners reports whether managedFields names the migrator, or a version that the
// target lacks. The second makes every apply fail.
func (j *job) hasStaleOwners(object *jsontree.Node) bool {
	return slices.ContainsFunc(object.Get("metadata", "managedFields").Members(), func(m jsontree.Member) bool {
		return m.Value.Get("manager").Text() == marks.FieldManager || j.isGone(m.Value.Get("apiVersion").Text())
	})
}

// olderView returns an object as it is at another version, and
// where the fields at the target's version come from. It returns nil if neither the
// Migrations nor view can tell.
func (j *job) olderView(object, view *jsontree.Node, version string) (*jsontree.Node, ownership.Origin) {
	if view != nil && versionOf(view) != version {
		view = nil
	}
	if len(j.route(version)) > 0 {
		options := engine.Options{Stash: true, Partial: true, Schemas: j.m.schemas}
		if view == nil {
			if back, err := j.kind.Migrate(object.Bytes(), version, options); err == nil {
				view, _ = jsontree.Parse(back.Object) // the engine wrote it
			}
		}
		if view != nil {
			if forward, err := j.kind.Migrate(view.Bytes(), j.version, options); err == nil {
				return view, forward.Origin
			}
		}
	}
	if view == nil {
		return nil, nil
	}
	return view, ownership.Infer(view, object)
}

// viewVersion returns the older version at which objects are read as well, or "". It
// is the one that a rollback would store, or else one that managedFields may name.
func (j *job) viewVersion() string {
	if j.method != methodWebhook {
		return ""
	}
	for _, name := range append([]string{crd.StorageVersion(j.old)}, j.others...) {
		needed := name == crd.StorageVersion(j.old) || crd.Version(j.target, name) == nil && len(j.route(name)) == 0
		if name != j.version && serves(j.live, name) && needed {
			return name
		}
	}
	return ""
}

// views holds objects at viewVersion.
type views map[backup.Key]*jsontree.Node

// viewsOf reads a page again at viewVersion. What it misses, viewOf fetches.
func (j *job) viewsOf(ctx context.Context, page kube.Page) views {
	found := views{}
	if version := j.viewVersion(); version != "" {
		older, _ := j.client.Page(ctx, kube.Request{Path: newEndpoint(j.client, j.live, version).path(), Query: page.Query})
		for _, object := range older.Items {
			found[backup.KeyOf(object)] = object
		}
	}
	return found
}

// viewOf returns an object at viewVersion, or nil if there is none to be had.
func (j *job) viewOf(ctx context.Context, object *jsontree.Node, known views) (*jsontree.Node, error) {
	version := j.viewVersion()
	if view := known[backup.KeyOf(object)]; version == "" || view != nil && sameRevision(view, object) {
		return view, nil
	}
	// A later revision does no harm: the write will meet a conflict, and start over.
	view, err := newEndpoint(j.client, j.live, version).get(ctx, object)
	return view, writeFault(err, object)
}
