package migrate

import (
	"context"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// deleteEmitted deletes the objects that the run has created.
func (r *rollback) deleteEmitted(ctx context.Context) error {
	for _, u := range r.active() {
		seen := map[string]bool{}
		// An object that the run has written twice is compared with the later entry.
		for _, number := range slices.Backward(r.backwards[u].emitting) {
			part, err := r.run.Backup().Read(ctx, number)
			if err != nil {
				return err
			}
			var emits []journal.Emitted
			for _, entry := range part.Objects {
				for _, e := range entry.Emits {
					if !seen[e.Path] {
						seen[e.Path] = true
						emits = append(emits, journal.Emitted{Path: r.relocate(e.Path), Object: e.Object})
					}
				}
			}
			err = kube.Together(emits, func(e journal.Emitted) error {
				deleted, err := objects.DeleteEmitted(ctx, r.run.Client, e, &u.results.notes)
				if deleted {
					u.results.addEmitted()
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return r.problems()
}

func (r *rollback) checkDependents(ctx context.Context) error {
	owners := only(r.active(), (*crdUpgrade).losesAVersion)
	found, err := r.findDependents(ctx, owners)
	for _, u := range owners {
		// Only the new operator and the run itself point references at the version that goes.
		if b := r.backwards[u]; b.finished || len(b.owning) > 0 {
			u.refuseUnseenDependents(found)
		} else {
			u.warnOfUnseenDependents(found)
		}
	}
	return err
}

// restoreOwnerReferences comes once the versions that they named are served again.
func (r *rollback) restoreOwnerReferences(ctx context.Context) error {
	if _, err := r.mendOwnerReferences(ctx, only(r.active(), (*crdUpgrade).losesAVersion)); err != nil {
		return err
	}
	for _, u := range r.active() {
		for _, number := range r.backwards[u].owning {
			part, err := r.run.Backup().Read(ctx, number)
			if err != nil {
				return err
			}
			if err := kube.Together(part.Owned, func(o journal.Owned) error { return r.repoint(ctx, u, o, o.Path) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// relocate returns the path of an object at a version that is served now, if its kind is one of the run's.
func (r *rollback) relocate(path string) string {
	parts := strings.Split(path, "/") // "", apis, group, version, ..., plural, name
	u := r.named(parts[len(parts)-2] + "." + parts[2])
	if u == nil || u.crd.Live() == nil || bridge.Serves(u.crd.Live(), parts[3]) {
		return path
	}
	parts[3] = crd.ServedVersion(u.crd.Live())
	return strings.Join(parts, "/")
}
