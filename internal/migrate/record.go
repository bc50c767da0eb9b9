package migrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// Nobody reads the log of a hook, so a command leaves its report in the cluster.

const (
	// recordTime bounds what a command spends on that.
	recordTime = 4 * time.Second
	// A stored report has this many problems and warnings at most, each with this many objects and bytes of text.
	maxGroups, maxObjects, maxText = 30, 50, 2000
	// maxEvents is how many of them get an Event.
	maxEvents = 3
)

// record stores a report for each CRD. A command with nothing to do or to say leaves the last one, unless that tells of a failure.
// It comes last, so a store that refuses it changes no outcome.
func (p *pipeline) record(ctx context.Context, command string, report *Report) {
	if isHeld(report.Err) || p.run.LostLock() != nil {
		return // another run has the last word
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTime)
	defer cancel()
	var earlier []journal.Report
	if report.Outcome == UpToDate {
		earlier, _ = p.run.Store().Reports(ctx)
	}
	_ = kube.EachCRD(p.upgrades, func(u *crdUpgrade) error {
		live := u.crd.Live()
		stored := report.about(u.crd.Name, command)
		hasNews := u.active && len(stored.Warnings) > 0
		if report.Outcome == UpToDate && !hasNews && (live == nil || !isFailure(journal.LastReport(earlier, live))) {
			return nil
		}
		if live != nil {
			stored.UID = live.UID
		}
		if u.active || report.Outcome == UpToDate || len(stored.Problems) > 0 {
			_ = p.run.Store().SaveReport(ctx, stored)
			p.announceRemarks(ctx, live, stored)
		}
		return nil
	})
}

func isFailure(report *journal.Report) bool { return report != nil && len(report.Problems) > 0 }

// about returns the part of a report that concerns one CRD, with that of its rollback.
func (r *Report) about(name, command string) journal.Report {
	problems, warnings := r.Problems, r.Warnings
	if r.Rollback != nil {
		problems, warnings = slices.Concat(problems, r.Rollback.Problems), slices.Concat(warnings, r.Rollback.Warnings)
	}
	return journal.Report{
		Format: journal.ReportFormat, CRD: name, Command: command, Run: r.Run, Outcome: r.Outcome, Ended: time.Now().UTC(),
		Problems: shortened(problems, name), Warnings: shortened(warnings, name),
	}
}

func shortened(groups []problem.Group, name string) (kept []problem.Group) {
	for _, g := range groups {
		if g.CRD != "" && g.CRD != name || len(kept) == maxGroups {
			continue
		}
		g.Cause, g.Cure = fmt.Sprintf("%.*s", maxText, g.Cause), fmt.Sprintf("%.*s", maxText, g.Cure)
		if len(g.Objects) > maxObjects {
			g.Cause += fmt.Sprintf(" (the first %d of %d objects)", maxObjects, len(g.Objects))
			g.Objects = g.Objects[:maxObjects]
		}
		kept = append(kept, g)
	}
	return kept
}

// announceRemarks writes a Warning Event for each of the first problems and warnings.
func (p *pipeline) announceRemarks(ctx context.Context, c *definition, report journal.Report) {
	remarks := slices.Concat(report.Problems, report.Warnings)
	for _, g := range remarks[:min(len(remarks), maxEvents)] {
		message := g.Cause
		if len(g.Objects) > 0 {
			message = problem.SomeOf(g.Objects) + ": " + message
		}
		p.run.Event(ctx, c, corev1.EventTypeWarning, g.Code, fmt.Sprintf("%s: %s; crdshift status says more", report.Command, message))
	}
}
