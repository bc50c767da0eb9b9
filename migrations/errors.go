package migrations

import (
	"errors"
	"fmt"

	"github.com/crdshift/crdshift/internal/migrate"
	"github.com/crdshift/crdshift/internal/migrate/lock"
)

// LockedError is in the error of a run that has given way to another, which is at work on
// one of its CRDs. Options.WaitForLock waits for that one instead.
type LockedError struct {
	CRD string
	// Holder describes the other run for people.
	Holder string
}

func (e *LockedError) Error() string { return (*lock.HeldError)(e).Error() }

// lockedFailure has the text of the error that it wraps, and a LockedError beside it.
type lockedFailure struct {
	error
	locked *LockedError
}

func (f lockedFailure) Unwrap() []error { return []error{f.error, f.locked} }

func exportError(report *migrate.Report) error {
	if report.Err == nil {
		return nil
	}
	outcome := map[Outcome]string{Refused: "refused", Unfinished: "not finished", RolledBack: "failed, and rolled back"}[Outcome(report.Outcome)]
	err := fmt.Errorf("%s: %w", outcome, report.Cause())
	if back := report.Rollback; back != nil && back.Err != nil {
		err = fmt.Errorf("%w; and the rollback failed too: %w", err, back.Cause())
	}
	if held, ok := errors.AsType[*lock.HeldError](report.Err); ok {
		return lockedFailure{err, (*LockedError)(held)}
	}
	return err
}
