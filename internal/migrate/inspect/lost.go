package inspect

import (
	"context"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/migrate/run"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// addLosses compares the objects with the journal of the last run that has changed them, be that an upgrade or a rollback.
func (s *Status) addLosses(ctx context.Context, r *run.Run, c *install.CRD) {
	last := r.Reading(r.Backup())
	if err := last.ResumeLast(ctx, c); err != nil {
		if s.Run != "" {
			s.Notes.Warn(problem.New(problem.Unchecked, "whether objects have lost migrated values cannot be told: %v", err))
		}
		return
	}
	if err := s.compareObjects(ctx, last.Backup(), c); err != nil {
		s.Notes.Warn(problem.New(problem.Unchecked, "whether objects have lost migrated values cannot be told: %v", err))
	}
}

func (s *Status) compareObjects(ctx context.Context, backup *journal.Run, c *install.CRD) error {
	isUndone := backup.Has(journal.KindUndone, "")
	if !backup.Has(journal.KindObjects, c.Name) || !isUndone && !backup.Has(journal.KindEnd, "") {
		return nil
	}
	index, err := backup.Index(ctx, c.Name)
	if err != nil {
		return err
	}
	return c.Endpoint(crd.ServedVersion(c.Live())).List(ctx, func(page kube.Page) error {
		for _, object := range page.Items {
			history, err := index.History(ctx, object)
			if err != nil {
				return err
			}
			entries := history.Entries
			if isUndone {
				entries = history.Undoing
			}
			if len(entries) > 0 {
				s.noteLosses(entries[len(entries)-1], object, backup.ID)
			}
		}
		return nil
	})
}

func (s *Status) noteLosses(e *journal.Entry, object *jsontree.Node, runID string) {
	writer, cure := "run "+runID, "crdshift migrate, with the same Migrations, brings it back from the backup"
	if e.Undoes {
		writer, cure = "the rollback of run "+runID, "set it again, from Git or from that run's backup"
	}
	for _, loss := range plan.Losses(e, object) {
		if loss.IsCertain {
			s.Notes.Fail(problem.New(problem.ValueLost, "%s wrote %s, which is gone although nobody has edited the spec: a write under another CRD has pruned it", writer, loss.Path).
				WithCure("%s", cure), cr.Name(object))
			continue
		}
		s.Notes.Warn(problem.New(problem.ValueLost, "%s wrote %s, and a later write has removed it", writer, loss.Path).
			WithCure("unless that was meant, set it again from Git or from that run's backup; an operator or a manifest of another release removes the fields that it does not know"), cr.Name(object))
	}
}
