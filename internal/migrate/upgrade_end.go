package migrate

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/phrase"
)

// end does what is left once every CRD is the target, and marks the run finished.
func (m *upgrade) end(ctx context.Context) (err error) {
	if err := errors.Join(m.problems(), m.run.Exemption.Revoke(ctx)); err != nil {
		return err
	}
	// A run that only looked must not take the place of the last one that changed something.
	idle := !m.changedAnything()
	left := map[string]journal.Left{}
	for _, u := range m.active() {
		left[u.crd.Name] = journal.Left{UID: u.crd.Live().UID, Mark: m.finishedMark(u, idle)}
	}
	if !idle {
		if _, err := m.run.Backup().Add(ctx, journal.Part{Kind: journal.KindEnd, Left: left}); err != nil {
			return err
		}
	}
	if missing, _ := m.run.Backup().Missing(ctx); missing > 0 && !idle { // a store that cannot be listed has just taken a part
		m.notes.Warn(problem.New(problem.BackupFailed, "someone has deleted %s of the backup during the run, so it cannot be rolled back", phrase.Count(missing, "part")).
			WithCure("keep whatever cleans up %s away from backups; the values that the steps have dropped are only in a backup of etcd now", m.run.Store()))
	}
	if err := kube.EachCRD(m.active(), func(u *crdUpgrade) error { return m.handBack(ctx, u, left[u.crd.Name].Mark) }); err != nil {
		return err
	}
	if idle {
		m.underWay = false
		err = m.run.DiscardBackup(ctx)
	} else {
		err = m.run.PruneBackups(ctx)
	}
	if err != nil {
		m.notes.Warn(problem.New(problem.BackupLeft, "backups that are no longer needed could not be deleted: %v", err))
	}
	return nil
}

func (m *upgrade) changedAnything() bool {
	if len(m.moving) > 0 || len(m.run.Stopped.Workloads()) > 0 || m.resumed != nil && m.resumed.altered {
		return true
	}
	return slices.ContainsFunc(m.upgrades, func(u *crdUpgrade) bool {
		f := m.forwards[u]
		if f.recorded == nil {
			return false
		}
		old, altered := f.facts.Old, u.results != nil && u.results.altered
		return old == nil || altered || f.mended || f.admission.changes || len(u.seen.LostVersions) > 0 || !bridge.SameButCA(old.Spec, u.strategy.Target.Spec) ||
			!slices.Equal(old.Status.StoredVersions, u.strategy.StoredVersions)
	})
}

// handBack is the run's last look at a CRD, and fails if that is not the target any more.
func (m *upgrade) handBack(ctx context.Context, u *crdUpgrade, mark marks.Run) error {
	// In a pre-upgrade hook, the webhook may rightly not be there yet.
	if err := objects.TryConversion(ctx, m.run.Client, u.crd.Live(), u.predictions.first); err != nil {
		u.notes.Warn(problem.New(problem.ConversionFailing, "only %s can be read until the conversion webhook answers: %v", u.strategy.Version, err))
	}
	var earlier []metav1.ManagedFieldsEntry
	if old := m.forwards[u].facts.Old; old != nil {
		earlier = old.ManagedFields
	}
	return u.crd.HandBack(ctx, &mark, earlier)
}
