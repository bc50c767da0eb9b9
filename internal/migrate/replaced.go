package migrate

import (
	"context"

	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
)

// With no hold, or before it is in force, someone else can install another CRD during a run. Any write under that prunes
// what it has no place for, so the objects that were written meanwhile are in doubt.

// noticeReplacement makes the journal say so, for now to this process alone.
func (u *crdUpgrade) noticeReplacement() {
	u.replacement = &journal.Part{Kind: journal.KindReplaced, Generation: u.crd.Live().Generation}
	u.backup.Note(u.replacement)
}

// noticeUnconfirmedTarget is for a resumed run. With no hold, the target may have pruned a late write that
// only the interrupted process has seen.
func (u *crdUpgrade) noticeUnconfirmedTarget(isConfirmed bool, before *definition) {
	isInstalled := u.crd.Live().Generation != before.Generation && bridge.SameSchemas(u.crd.Live(), u.strategy.Target)
	if isInstalled && !isConfirmed && !u.hold.WasBound() && len(u.strategy.Held) > 0 {
		u.noticeReplacement()
	}
}

// recordReplacement has to come before the bridge is back, since the CRD shows nothing of it after that.
func (u *crdUpgrade) recordReplacement(ctx context.Context) error {
	if u.replacement == nil {
		return nil
	}
	return u.backup.AddPart(ctx, *u.replacement)
}

// recordReview notes that the check has found no object in doubt, so that later writes raise none.
func (u *crdUpgrade) recordReview(ctx context.Context) {
	review := journal.Part{Kind: journal.KindNotes, Reviewed: true}
	if u.backup.State().Unreviewed && u.backup.AddPart(ctx, review) != nil {
		u.backup.Note(&review) // a resumed run reviews them again
	}
}
