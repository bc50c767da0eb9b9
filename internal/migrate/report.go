package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// The outcomes.
const (
	Ready      = "ready"
	UpToDate   = "upToDate"
	Migrated   = "migrated"
	RolledBack = "rolledBack"
	Refused    = "refused"
	Unfinished = "unfinished"
	Deferred   = "deferred"
)

// Report and the types below are explained by those of package migrations.
type Report struct {
	Outcome, Cluster   string
	Run, Backup        string
	CRDs               []CRDReport
	Problems, Warnings []problem.Group
	StartCommands      []string
	Undone             []string
	Rollback           *Report
	// Err is what ended the run, or nil for a success.
	Err error
}

// CRDReport is the part of a Report about one CRD.
type CRDReport struct {
	Name, Method, To string
	MovesTo          string
	From, Phases     []string
	Objects          Counts
	Dropped, Hidden  []PathCount
	Managers         map[string]int
	Sample           string
	Estimate         *Estimate
}

// Estimate is what a run is likely to cost.
type Estimate struct {
	EtcdBytes   int64
	Held        []string
	HoldSeconds int
}

// Counts sorts objects by what becomes of them.
type Counts struct{ Total, Changed, Rewritten, Unchanged, Failed, Emitted, Deleted int }

// PathCount is a path and a number of objects.
type PathCount struct {
	Path    string
	Objects int
}

// Cause returns what ended a run that failed: an error, or else its first problem.
func (r *Report) Cause() error {
	if !errors.Is(r.Err, errProblems) {
		return r.Err
	}
	p := r.Problems[0]
	text := p.Cause
	if len(p.Objects) > 0 {
		text = p.Objects[0] + ": " + text
	}
	if len(r.Problems) > 1 || len(p.Objects) > 1 {
		text += " (the report has more)"
	}
	return errors.New(text)
}

func (r *Report) add(notes *problem.List, crd string) {
	problems, warnings := notes.Groups(crd)
	r.Problems, r.Warnings = append(r.Problems, problems...), append(r.Warnings, warnings...)
}

// addRollback adds the report, which may be nil, of the rollback after a failure.
func (r *Report) addRollback(back *Report) {
	if back == nil {
		return
	}
	r.Rollback = back
	if back.Err == nil {
		r.Outcome, r.StartCommands = RolledBack, nil
		// The hold and the outage have ended with the run. The rollback has its own warnings.
		r.Warnings = slices.DeleteFunc(r.Warnings, func(g problem.Group) bool { return g.Code == problem.Outage || g.Code == problem.Held })
		return
	}
	r.Outcome = Unfinished
	r.Problems = append(r.Problems, problem.Group{
		Code: problem.RollbackFailed, Cause: fmt.Sprintf("the rollback failed too: %v", back.Cause()), Objects: []string{},
		Cure: "settle that; then run the same command again to go on, or crdshift rollback to go back",
	})
}

// keepResets passes on what a rollback before this run has said of statuses, which still holds after it.
func (r *Report) keepResets(back *Report) {
	for _, g := range back.Warnings {
		if g.Code == problem.StatusReset {
			r.Warnings = append(r.Warnings, g)
		}
	}
}

// frame returns the report of a run that ended with err, but for its CRDs.
func (p *pipeline) frame(success string, err error) *Report {
	report := &Report{Outcome: success, Cluster: p.run.Client.Address(), Err: err}
	if err != nil && !errors.Is(err, errProblems) {
		p.notes.Fail(problem.New(problem.RunFailed, "%v", err))
	}
	switch {
	case err != nil && p.underWay && !isHeld(err):
		report.Outcome = Unfinished
	case err != nil:
		report.Outcome = Refused
	}
	if b := p.run.Backup(); !b.IsEmpty() {
		report.Run, report.Backup = b.ID, p.run.Store().String()
	}
	for _, w := range p.run.Stopped.Workloads() {
		report.StartCommands = append(report.StartCommands, w.StartCommand())
	}
	report.add(&p.notes, "")
	return report
}

// describe adds one CRD to a report. That of a plan or a refusal has the predictions, and
// any other has only what was done.
func (u *crdUpgrade) describe(report *Report, c CRDReport, how sampling) {
	var notes problem.List
	notes.Include(&u.notes)
	counted, halfWritten := u.predictions.summary, u.predictions.halfWritten
	switch {
	case u.results != nil:
		counted, halfWritten = u.results.summary, slices.Collect(maps.Keys(u.results.halfWritten))
		notes.Include(&u.results.notes)
		notes.Include(&u.predictions.notes, problem.Unchecked)
	case report.Outcome == Unfinished && u.active:
		failed := counted.counts.Failed
		counted = summary{counts: Counts{Total: failed, Failed: failed}}
		fallthrough
	default:
		notes.Include(&u.predictions.notes)
	}
	if len(halfWritten) > 0 && report.Outcome != Migrated && report.Outcome != RolledBack {
		notes.Warn(plan.HalfWritten(), halfWritten...)
	}
	u.warnOfOutages(report, &notes)
	c.Name, c.Objects, c.Sample = u.crd.Name, counted.counts, counted.sample.diff(how)
	c.Dropped, c.Hidden, c.Managers = pathCounts(counted.dropped), pathCounts(counted.hidden), counted.managers
	// What a webhook drops shows only in the check of its input.
	if preview := u.predictions.preview; preview != nil && preview.sample != nil && report.Outcome != Unfinished {
		dropped := maps.Clone(preview.dropped)
		maps.Copy(dropped, counted.dropped)
		c.Dropped, c.Sample, c.Managers = pathCounts(dropped), preview.sample.diff(how), preview.managers
	}
	report.CRDs = append(report.CRDs, c)
	report.add(&notes, u.crd.Name)
}

func (u *crdUpgrade) warnOfOutages(report *Report, notes *problem.List) {
	s := u.strategy
	if s.Converts && u.active && u.mayHaveObjects() {
		notes.Warn(problem.New(problem.Outage, "no webhook converts during the run, so clients at every version read each %s in the shape that it has reached", s.Target.Spec.Names.Kind).
			WithCure("stop its operator, which must not act on those"))
	}
	if live := u.crd.Live(); report.Outcome == Unfinished && live != nil && bridge.IsHosted(live.Spec) {
		notes.Warn(problem.New(problem.Outage, "the webhook that the run hosts ends with it, and every request that needs a conversion then fails").
			WithCure("run the same command again soon, or crdshift rollback"))
	}
}

func (m *upgrade) planReport(err error) *Report {
	m.underWay = false // whatever is under way, a plan has no part in it
	if len(m.active()) == 0 {
		return m.fill(m.frame(UpToDate, err))
	}
	return m.fill(m.frame(Ready, err))
}

func (m *upgrade) report(err error) *Report {
	if !m.underWay {
		return m.fill(m.frame(UpToDate, err))
	}
	if m.defers() {
		return m.fill(m.frame(Deferred, err))
	}
	return m.fill(m.frame(Migrated, err))
}

func (m *upgrade) fill(report *Report) *Report {
	for _, u := range m.upgrades {
		if u.stays() {
			report.add(&u.notes, u.crd.Name)
			continue
		}
		facts := m.forwards[u].facts
		c := CRDReport{Method: method.None, To: crd.StorageVersion(facts.Target)}
		if facts.Old != nil {
			c.From = slices.Concat(facts.Old.Status.StoredVersions, u.seen.LostVersions)
		}
		if u.active {
			c.Method, c.Phases = u.strategy.MethodName(), m.phases(u)
			if report.Outcome == Ready && u.predictions.cost.writes > 0 {
				c.Estimate = new(m.estimate(u))
			}
		} else if u.strategy.Method == "" {
			c.Method = "" // the run has ended before it got to this one
		}
		u.describe(report, c, m.sampling)
	}
	for _, mv := range m.moves.Moves {
		var phases []string
		if slices.Contains(m.moving, mv) {
			phases = m.movePhases(mv)
		}
		m.describeMove(report, mv, phases)
	}
	return report
}

func (r *rollback) report(err error) *Report {
	report := r.frame(RolledBack, err)
	if err == nil && !r.underWay {
		report.Outcome = UpToDate
	}
	for _, u := range r.upgrades {
		record := r.backwards[u].facts.Record
		if record.Stays {
			report.add(&u.notes, u.crd.Name)
			continue
		}
		c := CRDReport{Method: method.Create, From: []string{crd.StorageVersion(record.Target)}}
		if record.Old != nil {
			c.Method, c.To = cmp.Or(u.strategy.Method, method.InPlace), crd.StorageVersion(record.Old)
		}
		u.describe(report, c, r.sampling)
	}
	for _, mv := range r.moves.Moves {
		if len(r.upgrades) > 0 {
			r.describeMove(report, mv, nil)
		}
	}
	return report
}
