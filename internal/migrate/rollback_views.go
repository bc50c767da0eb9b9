package migrate

import (
	"context"
	"slices"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

func (r *rollback) saveAllViews(ctx context.Context) error {
	for _, u := range r.active() {
		if err := r.saveViews(ctx, u); err != nil {
			return err
		}
	}
	return nil
}

// saveViews backs up, at their old version, the objects that an unfinished run has not reached.
// The webhook may have stored them in the new one, and is not asked under the bridge.
func (r *rollback) saveViews(ctx context.Context, u *crdUpgrade) error {
	b, live := r.backwards[u], u.crd.Live()
	if b.finished || b.facts.Record.Old == nil || !bridge.HasWebhook(live.Spec) {
		return nil
	}
	if u.backup.State().Unreviewed { // an entry would vouch for an object that someone else's CRD may have pruned
		return nil
	}
	version, upgraded := crd.StorageVersion(b.facts.Record.Old), crd.StorageVersion(b.facts.Record.Target)
	hasSwitched := version != upgraded && slices.Contains(live.Status.StoredVersions, upgraded)
	if !hasSwitched || !bridge.Serves(live, version) || !bridge.Serves(live, upgraded) {
		return nil
	}
	all := views{endpoint: new(u.crd.Endpoint(version))}
	e := u.crd.Endpoint(upgraded)
	err := e.List(ctx, func(page kube.Page) error {
		var entries []*journal.Entry
		views := all.withPage(ctx, page)
		for _, object := range page.Items {
			history, err := u.backup.History(ctx, object)
			if err != nil {
				return err
			}
			if history.Latest() != nil {
				continue
			}
			// One that cannot be read has no entry, and is judged as it is.
			if live, view, _ := views.pair(ctx, e, object); view != nil {
				entries = append(entries, &journal.Entry{Before: live, Stored: view})
				b.facts.HasEntries = true
			}
		}
		return u.backup.Add(ctx, entries...)
	})
	if kube.Refused(err) {
		return nil // the check tells why
	}
	return err
}
