package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// rehearse takes every object through the further runs in memory, so that what has no way
// back through any of them shows before the first is undone.
func (r *rollback) rehearse(ctx context.Context) error {
	if len(r.step.further) == 0 {
		return nil
	}
	// ways holds, by CRD, its part in each run, the newest first.
	ways := map[string][]*crdUpgrade{}
	for _, u := range only(r.active(), isUpgraded) {
		ways[u.crd.Name] = []*crdUpgrade{u}
	}
	for _, earlier := range r.step.further {
		if err := r.addToWays(ctx, earlier, ways); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ways)) {
		if err := r.rehearseCRD(ctx, ways[name]); err != nil {
			return err
		}
	}
	return nil
}

func (r *rollback) addToWays(ctx context.Context, earlier *journal.Run, ways map[string][]*crdUpgrade) error {
	next := newRollback(r.run.Reading(earlier), r.request, r.step)
	emitted, err := next.readBackup(ctx)
	if err != nil {
		return err
	}
	for _, u := range next.upgrades {
		standing, err := standingAfter(ctx, u, ways[u.crd.Name])
		if err != nil {
			return err
		}
		if standing == nil || next.backwards[u].facts.Record.Stays {
			continue
		}
		b := next.backwards[u]
		b.emitted, u.run.Since = emitted[crd.GroupKind(standing)], b.facts.Record.Since
		if err := errors.Join(b.prepare(standing, r.request.Migrations, r.run.Release), u.decide()); err != nil {
			return err
		}
		ways[u.crd.Name] = append(ways[u.crd.Name], u)
	}
	return nil
}

// standingAfter returns the CRD that will stand once the later runs on it are undone, or nil.
func standingAfter(ctx context.Context, u *crdUpgrade, later []*crdUpgrade) (*definition, error) {
	if len(later) > 0 {
		return later[len(later)-1].strategy.Target, nil
	}
	if err := u.crd.Load(ctx); err != nil {
		return nil, err
	}
	if mark := u.crd.Mark(); mark != nil && mark.ID > u.run.ID {
		return nil, fmt.Errorf("%s was part of run %s, and a later run has changed it since: roll that back first", u.crd.Name, u.run.ID)
	}
	return u.crd.Live(), nil
}

func (r *rollback) rehearseCRD(ctx context.Context, way []*crdUpgrade) error {
	c := way[0].crd
	e := c.Endpoint(crd.ServedVersion(c.Live()))
	var planners []planner
	for _, u := range way {
		planners = append(planners, u.newPlanner(&problem.List{}))
	}
	err := e.List(ctx, func(page kube.Page) error {
		for _, object := range page.Items {
			if err := r.rehearseObject(ctx, object, way, planners); err != nil {
				return err
			}
		}
		return nil
	})
	if kube.Refused(err) || kube.IsConversionFailure(err) {
		r.notes.Warn(problem.New(problem.Unchecked, "the objects of %s cannot be read before the first run is undone: %v", c.Name, err))
		return nil
	}
	return err
}

func (r *rollback) rehearseObject(ctx context.Context, object *jsontree.Node, way []*crdUpgrade, planners []planner) error {
	for i, u := range way {
		history, err := u.backup.History(ctx, object)
		if err != nil {
			return err
		}
		work, err := planners[i].plan(ctx, plan.Object{Live: object, History: history})
		if err != nil {
			return err
		}
		if u.run.ID != r.run.Backup().ID { // the check has told of that one
			for _, f := range work.Faults {
				r.notes.Fail(inRun(f, u), cr.Name(object))
			}
			for _, f := range work.Warnings {
				r.foreseen.Warn(inRun(f, u), cr.Name(object))
			}
		}
		if back, ok := planners[i].planner.(plan.Backward); ok && work.Faults != nil {
			back.Force = true // to see what else stands in the way
			work.Change = back.Plan(work.object)
		}
		if work.Faults != nil {
			return nil
		}
		object = work.Want
	}
	return nil
}

func inRun(f *problem.Fault, u *crdUpgrade) *problem.Fault {
	return problem.New(f.Code, "undoing run %s on %s: %s", u.run.ID, u.crd.Name, f.Cause).WithCure("%s", f.Cure)
}
