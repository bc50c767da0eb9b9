package migrate

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/run"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// A revert in Git, or Helm's rollback, runs the Job of the release that it returns to. That Job has the old CRDs
// and the old Migrations, and has to see by them that the cluster is further on.

// wayBack names the runs that have led away from the release that a request is for.
type wayBack struct {
	crd string
	Back
}

// returnToRelease undoes those runs. It returns nil if there are none.
func returnToRelease(ctx context.Context, config *rest.Config, request Request) (whole *Report, _ error) {
	for range request.CRDs { // each may have had runs of its own
		way, err := findWayBack(ctx, config, request)
		if err != nil || way == nil {
			return whole, err
		}
		// Whatever brings the old release back starts its operator.
		report, err := rollBack(ctx, config, way.crd, request, way.Back, step{undoesChanges: true, keepsStopped: true})
		if err != nil {
			return nil, err
		}
		if whole != nil {
			report.Undone, report.CRDs = append(whole.Undone, report.Undone...), append(whole.CRDs, report.CRDs...)
			report.Warnings, report.StartCommands = append(whole.Warnings, report.Warnings...), append(whole.StartCommands, report.StartCommands...)
		}
		if whole = report; report.Err != nil {
			break
		}
	}
	return whole, nil
}

// findWayBack returns nil if the request is not for an earlier release, or may not go back.
// Of several CRDs it takes the one with the latest run.
func findWayBack(ctx context.Context, config *rest.Config, request Request) (way *wayBack, _ error) {
	if !request.AllowRollback {
		return nil, nil
	}
	r, err := run.Open(ctx, config, request.Settings)
	if err != nil {
		return nil, err
	}
	found := make([][]run.Link, len(request.CRDs))
	_ = kube.EachCRD(request.CRDs, func(given *definition) error {
		found[slices.Index(request.CRDs, given)] = runsSince(ctx, r.Reading(r.Backup()), given, request.Migrations)
		return nil
	})
	latest := ""
	for i, runs := range found {
		if len(runs) == 0 {
			continue
		}
		name, newest, oldest := request.CRDs[i].Name, runs[0].Backup.ID, runs[len(runs)-1].Backup.ID
		if other := slices.IndexFunc(runs, request.isOthers); other >= 0 {
			return nil, fmt.Errorf("%s is at a later release than this one, by run %s, which the installation %s has not made: "+
				"install that release, or go back with crdshift rollback %[1]s --run %[4]s", name, runs[other].Backup.ID, request.installationID(), oldest)
		}
		if newest > latest {
			way, latest = &wayBack{name, Back{Run: oldest}}, newest
		}
	}
	return way, nil
}

// isOthers reports whether a run belongs to a person or to another installation, and so is not for this Job to undo.
func (r Request) isOthers(link run.Link) bool {
	origin := link.Record.Origin
	return r.Installation != "" && (origin == nil || origin.Installation != r.installationID())
}

// runsSince returns the runs on a CRD, from the last back to the first that has led away from a release of it.
func runsSince(ctx context.Context, r *run.Run, release *definition, migrations *engine.Set) (since []run.Link) {
	c := r.CRD(release.Name)
	if c.Load(ctx) != nil {
		return nil // the upgrade reports that, as it does a run whose backup is gone
	}
	kind := migrations.Kind(crd.GroupKind(release))
	var chain []run.Link
	for link, err := range r.Chain(ctx, c) {
		if err != nil || len(chain) == 0 && hasNewMigration(kind, release, link) {
			break
		}
		chain = append(chain, link)
		isMovedAway := link.Backup.Has(journal.KindMove, release.Name) && len(migrations.MovesFrom(crd.GroupKind(release))) == 0
		if isMovedAway || leadsAway(link, release, kind) {
			since = chain
		} else if since != nil {
			break
		}
	}
	return since
}

// leadsAway reports whether a run began at a release, and has ended at another.
func leadsAway(link run.Link, release *definition, kind *engine.Kind) bool {
	if link.Record.Old == nil || !bridge.SameSchemas(link.Record.Old, release) {
		return false
	}
	_, hasMoreMigrations := history.Included(kind, link.Record.Target, link.Mark)
	return !bridge.SameSchemas(link.Record.Target, release) || link.Mark.State == marks.Finished && hasMoreMigrations != nil
}

// hasNewMigration tells a later release that happens to have an earlier one's schemas. newest is the CRD's last run.
func hasNewMigration(kind *engine.Kind, release *definition, newest run.Link) bool {
	if kind == nil {
		return false
	}
	last := newest.Mark
	if last.State != marks.Finished {
		last = newest.Record.Last()
	}
	if last == nil || last.Past == nil {
		return history.AgeAllowed(kind, release) < len(kind.Migrations)
	}
	return slices.ContainsFunc(kind.Migrations, func(m *engine.Migration) bool {
		return m.Within() && !slices.ContainsFunc(last.Past.Migrations, func(done marks.Migration) bool { return done.Digest == m.Digest })
	})
}

// follow adds the report of the rollback that has come before an upgrade.
func (r *Report) follow(back *Report) {
	r.CRDs = slices.DeleteFunc(r.CRDs, func(c CRDReport) bool {
		return c.Method == method.None && slices.ContainsFunc(back.CRDs, func(other CRDReport) bool { return other.Name == c.Name })
	})
	r.Undone, r.CRDs = back.Undone, append(back.CRDs, r.CRDs...)
	r.Warnings, r.StartCommands = append(back.Warnings, r.Warnings...), append(back.StartCommands, r.StartCommands...)
	switch r.Outcome {
	case UpToDate:
		r.Outcome = Migrated
	case Refused:
		r.Outcome = Unfinished
	}
}
