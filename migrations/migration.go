package migrations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/access"
	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
)

// migration is one call of Plan or Migrate.
type migration struct {
	*session
	set     *engine.Set
	schemas *crd.Schemas // of the target CRDs
	jobs    []*job
	toStop  []marks.Workload
	// resumed is true if it goes on with a run that did not finish.
	resumed bool
	// idle is true if it turned out to change nothing.
	idle bool
	// resources caches where emitted kinds are served.
	resources sync.Map
}

func newMigration(ctx context.Context, config *rest.Config, o Options) (_ *migration, err error) {
	m := &migration{set: (*engine.Set)(o.Converter)}
	if len(o.CRDs) == 0 {
		return nil, errors.New("no CRD is given")
	}
	if m.schemas, err = crd.NewSchemas(o.CRDs); err != nil {
		return nil, err
	}
	var unused []*engine.Kind
	for _, kind := range m.set.Kinds() {
		if crd.Find(o.CRDs, kind.GroupKind) == nil {
			unused = append(unused, kind)
		}
	}
	if len(unused) > 0 && len(unused) == len(m.set.Kinds()) {
		return nil, fmt.Errorf("%s: the Migration is for %s, which is none of the given CRDs", unused[0].Migrations[0].Position, unused[0].GroupKind)
	}
	for i, target := range o.CRDs {
		if crd.StorageVersion(target) == "" || slices.ContainsFunc(o.CRDs[:i], func(c *definition) bool { return c.Name == target.Name }) {
			return nil, fmt.Errorf("CRD %s is given twice, or has no storage version", target.Name)
		}
	}
	for _, text := range o.Stop {
		workload, err := access.ParseWorkload(text, cmp.Or(o.Namespace, "default"))
		if err != nil {
			return nil, err
		}
		m.toStop = append(m.toStop, workload)
	}
	if m.session, err = newSession(ctx, config, o); err != nil {
		return nil, err
	}
	for _, kind := range unused {
		m.tally.warn(&fault{code: "UnusedMigration", cause: fmt.Sprintf("the Migration at %s is for %s, which is none of the given CRDs", kind.Migrations[0].Position, kind.GroupKind)})
	}
	for _, target := range o.CRDs {
		m.jobs = append(m.jobs, newJob(m, target))
	}
	return m, nil
}

func (m *migration) active() []*job {
	return slices.DeleteFunc(slices.Clone(m.jobs), func(j *job) bool { return !j.active })
}

// jobFor returns the job of a kind that the run has.
func (m *migration) jobFor(kind schema.GroupKind) *job {
	return m.jobs[slices.IndexFunc(m.jobs, func(j *job) bool { return crd.GroupKind(j.target) == kind })]
}

// problems returns errProblems if there are any.
func (m *migration) problems() error {
	if m.tally.hasProblems() || slices.ContainsFunc(m.jobs, func(j *job) bool { return j.tally.hasProblems() }) {
		return errProblems
	}
	return nil
}

// load reads the CRDs, and the backup of a run on them that did not finish.
func (m *migration) load(ctx context.Context) error {
	var unfinished *job
	for _, j := range m.jobs {
		if err := j.load(ctx); err != nil {
			return err
		}
		switch j.old, j.finished = j.live, j.mark; {
		case j.live != nil && j.live.DeletionTimestamp != nil:
			return fmt.Errorf("CRD %s is being deleted", j.name)
		case j.mark == nil && j.live != nil && isPrivate(j.live):
			return fmt.Errorf("CRD %s is a run's bridge, but has lost the annotation %s: crdshift rollback %[1]s", j.name, marks.RunAnnotation)
		case j.mark == nil || j.mark.State == marks.Finished:
		case j.mark.State == marks.RollingBack:
			return fmt.Errorf("a rollback of %s did not finish: run crdshift rollback %[1]s again", j.name)
		case unfinished != nil && unfinished.mark.ID != j.mark.ID:
			return fmt.Errorf("%s and %s each have an unfinished run of their own: migrate them one at a time", unfinished.name, j.name)
		default:
			unfinished, j.finished = j, nil
		}
	}
	if unfinished == nil {
		return nil
	}
	m.resumed, m.dirty, m.stopped, m.exempts = true, true, unfinished.mark.Stopped, unfinished.mark.Exempts
	if err := m.followMark(unfinished.installer); err != nil {
		return err
	}
	runs, err := backup.Runs(ctx, m.store)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(runs, func(r *backup.Run) bool { return r.ID == unfinished.mark.ID })
	if i < 0 || !runs[i].Has(backup.KindCRD, unfinished.name) {
		return missingBackup(unfinished.installer, m.store)
	}
	m.backup = runs[i]
	return m.backup.Each(ctx, func(part *backup.Part) {
		if i := slices.IndexFunc(m.jobs, func(j *job) bool { return j.name == part.CRD }); i >= 0 {
			m.jobs[i].resume(part)
		}
	})
}

func (m *migration) report(success Outcome, err error) *Report {
	if len(m.active()) == 0 || m.idle {
		success = UpToDate
	}
	report := m.newReport(success, err)
	for _, j := range m.jobs {
		report.CRDs = append(report.CRDs, j.describe())
		j.tally.addTo(report, j.name)
	}
	return report
}
