// Package inspect tells what runs have done to a cluster, from the CRDs' marks and the backups.
package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/guard"
	"github.com/crdshift/crdshift/internal/migrate/hold"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/migrate/run"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

type definition = apiextensionsv1.CustomResourceDefinition

// Status is explained by migrations.CRDStatus.
type Status struct {
	Name           string
	Served, Stored []string
	Includes       string
	// Run is "" if there has been none that changed anything.
	Run, State string
	Began      time.Time
	AsLeft     bool
	ChangedBy  string
	Expanded   bool
	Guarded    bool
	// LastReport is nil if no run has left one.
	LastReport *journal.Report
	OldWriters []OldWriter
	Notes      problem.List
}

// Statuses returns that of each named CRD, or else of all that a run or an author has marked.
func Statuses(ctx context.Context, r *run.Run, names []string) (all []*Status, err error) {
	reports, _ := r.Store().Reports(ctx) // a user who may not read them has the Events
	jobs := generatedJobs(ctx, r)
	if len(names) == 0 {
		if names, err = knownCRDs(ctx, r, reports, jobs); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		c := r.CRD(name)
		damage := c.Load(ctx)
		if c.Live() == nil {
			return nil, cmp.Or(damage, fmt.Errorf("there is no CRD %s: give its full name, as `kubectl get crd` prints it", name))
		}
		s := newStatus(c.Live())
		if damage == nil {
			damage = s.addLastRun(ctx, r, c)
		}
		if damage != nil {
			s.Notes.Fail(problem.New(problem.RunFailed, "%v", damage))
		}
		if !s.Notes.Failed() { // a bridge or another release's CRD shows the objects otherwise
			s.addLosses(ctx, r, c)
		}
		s.LastReport = journal.LastReport(reports, c.Live())
		s.addJobs(ctx, r.Client, jobs)
		if g, err := guard.Load(ctx, r.Client, r.Settle, name); err == nil {
			s.Guarded = g.InForce()
		}
		mark, _ := r.LastFinished(ctx, c) // addLastRun has reported any damage
		s.addStopped(ctx, r, mark)
		s.addHold(ctx, r)
		s.addExpansion(ctx, r.Client, c.Live())
		all = append(all, s)
	}
	return all, context.Cause(ctx)
}

func knownCRDs(ctx context.Context, r *run.Run, reports []journal.Report, jobs []batchv1.Job) (names []string, _ error) {
	runs, _ := journal.Runs(ctx, r.Store()) // a user who may not read them has the marks
	err := r.Client.List(ctx, kube.Request{Path: kube.CRDPath(""), Accept: kube.MetadataList}, func(page kube.Page) error {
		for _, item := range page.Items {
			name, annotations := item.Get("metadata", "name").Text(), item.Get("metadata", "annotations")
			hasBackup := slices.ContainsFunc(runs, func(b *journal.Run) bool { return b.Has(journal.KindCRD, name) })
			has := func(key string) bool { return annotations.Get(key) != nil }
			hasReport := slices.ContainsFunc(reports, func(report journal.Report) bool { return report.CRD == name })
			hasJob := slices.ContainsFunc(jobs, func(job batchv1.Job) bool { return isFor(job, name) })
			if hasBackup || hasReport || hasJob || has(marks.RunAnnotation) || has(marks.IncludesAnnotation) || has(marks.ExpandedAnnotation) {
				names = append(names, strings.Clone(name))
			}
		}
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

func newStatus(live *definition) *Status {
	s := &Status{Name: live.Name, Served: crd.ServedVersions(live), Stored: live.Status.StoredVersions, Includes: live.Annotations[marks.IncludesAnnotation]}
	if len(s.Stored) > 1 {
		s.Notes.Warn(problem.New(problem.StaleVersion, "objects may be stored in %s, and only %s is current", strings.Join(s.Stored, " and "), crd.StorageVersion(live)).
			WithCure("crdshift migrate stores them all anew"))
	}
	return s
}

func (s *Status) addLastRun(ctx context.Context, r *run.Run, c *install.CRD) error {
	mark, err := r.LastFinished(ctx, c)
	if c.Mark() == nil && r.ResumeUnmarked(ctx, []*install.CRD{c}) {
		mark = &marks.Run{ID: r.Backup().ID, State: marks.Running}
	}
	if mark == nil || err != nil {
		return err
	}
	s.Run, s.State, s.Began = mark.ID, string(mark.State), journal.BeganAt(mark.ID)
	if mark.State != marks.Finished {
		s.Notes.Fail(unfinished(c.Live(), mark))
		return nil
	}
	past, err := pastOf(ctx, r, c.Name, mark)
	if err != nil {
		return err
	}
	s.compare(c.Live(), mark, past)
	return nil
}

// addStopped takes the mark, which may be nil, of the last run.
func (s *Status) addStopped(ctx context.Context, r *run.Run, mark *marks.Run) {
	if mark == nil || mark.State != marks.Finished {
		return
	}
	for _, w := range mark.Stopped {
		if operator.IsStopped(ctx, r.Client, w) {
			s.Notes.Fail(problem.New(problem.RunUnfinished, "the run has stopped %s, and nothing has started it again", operator.Describe(w)).
				WithCure("upgrade it, and then: %s", w.StartCommand()))
		}
	}
}

func unfinished(live *definition, mark *marks.Run) *problem.Fault {
	f := problem.New(problem.RunUnfinished, "run %s has not finished", mark.ID).WithCure("the same crdshift migrate command finishes it; crdshift rollback %s undoes it", live.Name)
	if mark.State == marks.RollingBack {
		f = problem.New(problem.RunUnfinished, "the rollback of run %s has not finished", mark.ID).WithCure("crdshift rollback %s", live.Name)
	}
	if live.Annotations[marks.LockAnnotation] != "" {
		f.Cause += "; it holds the lock, so it was killed or is still at work"
	}
	return f
}

func (s *Status) addHold(ctx context.Context, r *run.Run) {
	if h := hold.New(r.Client, r.Settle, s.Name); h.Load(ctx) == nil && h.WasBound() {
		s.Notes.Fail(problem.New(problem.Held, "%s", marks.HoldEffect(s.Name)).
			WithCure("finish the run or roll it back; if neither can be done, lift the hold with `%s`", marks.LiftCommand(s.Name)))
	}
}

// pastOf asks the backup where a mark of the first release does not tell.
func pastOf(ctx context.Context, r *run.Run, name string, mark *marks.Run) (marks.Past, error) {
	if mark.Past == nil {
		b, _ := r.BackupOf(ctx, mark) // without it, the generation has to do
		if b == nil {
			return marks.Past{}, nil
		}
		var err error
		if mark, err = b.Mark(ctx, name); mark == nil {
			return marks.Past{}, err
		}
	}
	return history.PastOf(nil, mark), nil
}

// compare tells whether a CRD is as a finished run has left it.
func (s *Status) compare(live *definition, mark *marks.Run, past marks.Past) {
	s.AsLeft = live.Generation == mark.Generation
	if n := len(past.Releases); n > 0 {
		s.AsLeft = past.Releases[n-1].Schemas == history.Digest(live)
	}
	returned, included := history.Returned(live, past), len(past.Migrations)
	if returned != nil {
		included, s.Includes = min(included, returned.Includes), ""
	}
	if s.Includes == "" && included > 0 {
		s.Includes = past.Migrations[included-1].Name
	}
	if s.AsLeft {
		return
	}
	s.ChangedBy = install.SpecWriter(live)
	who, unplaced := cmp.Or(s.ChangedBy, "someone"), history.Unplaced(live, past)
	f := problem.New(problem.CRDReturned, "%s has put an older CRD back", who)
	if returned == nil {
		f.Cause = who + " has applied another CRD since the last run"
	}
	if len(unplaced) > 0 {
		f.Cause += ", which has no place for " + strings.Join(unplaced, ", ") + ": every write to an object prunes those"
	}
	if returned != nil || len(unplaced) > 0 {
		s.Notes.Fail(f.WithCure("have %s stop that; then crdshift migrate goes on and restores what it can, or crdshift rollback %s goes back", who, live.Name))
	}
}
