package project

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/diff"
	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/phrase"
	"github.com/crdshift/crdshift/internal/project/finding"
	"github.com/crdshift/crdshift/internal/schema/history"
	"github.com/crdshift/crdshift/internal/test"
)

// Report is the result of Check.
type Report struct {
	Passed bool `json:"passed"`
	// Since is the release that was compared with. It is empty if there is none yet.
	Since    string            `json:"since,omitempty"`
	Findings []finding.Finding `json:"findings"`
	// Checks say what has run, and what could not.
	Checks []Check `json:"checks"`
	// Changes is the report of diff.
	Changes *diff.Report `json:"-"`
}

// Check is one part of the whole.
type Check struct {
	Name   string `json:"name"`
	Result string `json:"result"`
}

func (r *Report) add(name, result string, findings []finding.Finding) {
	if count := finding.Count(findings, finding.Error); count > 0 && name != "diff" {
		result = phrase.Count(count, "error")
	}
	r.Checks, r.Findings = append(r.Checks, Check{name, result}), append(r.Findings, findings...)
}

// Check runs all that CI should, and writes nothing.
func (w *Workspace) Check(ctx context.Context) (r *Report, err error) {
	r = &Report{Findings: []finding.Finding{}}
	if w.release == nil {
		r.add("release", "none yet: no tag is like "+w.Tags, w.otherTags())
	} else {
		r.Since = w.release.Ref
		r.add("release", fmt.Sprintf("%s, with %s", r.Since, phrase.Count(len(w.released().All()), "Migration")), w.edits())
	}
	// The old CRDs may name a released Migration that is gone.
	isSound := finding.Count(r.Findings, finding.Error) == 0
	if r.Changes, err = w.compare(); err != nil && isSound {
		return nil, err
	} else if err != nil {
		r.add("the rest", "not run: "+err.Error(), nil)
		return r, nil
	}
	if err := w.checkChanges(r); err != nil {
		return nil, err
	}
	if err := w.checkMigrations(ctx, r); err != nil {
		return nil, err
	}
	if err := w.checkGenerated(ctx, r); err != nil {
		return nil, err
	}
	r.Passed = finding.Count(r.Findings, finding.Error) == 0
	return r, nil
}

func (w *Workspace) checkChanges(r *Report) error {
	findings := r.Changes.Findings(w.locator.Find)
	for i, f := range findings {
		if f.Severity == finding.Error {
			findings[i].Message += fmt.Sprintf("\nfix: run crdshift generate, if steps can handle it; else correct the CRD, or list %s under allow in %s", f.Code, v1alpha1.ProjectFile)
		}
	}
	hazards, err := hazard.OfRelease(w.oldCRDs, w.crds, r.Changes.Changes)
	r.add("diff", r.Changes.Summary(), append(findings, hazard.Warnings(hazards, w.locator.Find)...))
	return err
}

func (w *Workspace) checkMigrations(ctx context.Context, r *Report) error {
	if len(w.migrations.All()) == 0 {
		r.add("test", "not run: there is no Migration", nil)
		return nil
	}
	options := test.Options{CRDs: w.crds, Released: w.released(), GoldenDir: w.Golden, Accepted: r.Changes.Accepted}
	if w.release != nil {
		options.OldCRDs = w.oldCRDs
	}
	tested, err := test.Run(ctx, w.migrations, options)
	if _, isStale := errors.AsType[*history.Contradiction](err); isStale {
		r.add("test", "", []finding.Finding{stale(w.CRDs[0], 0, err.Error())})
		return nil
	} else if err != nil {
		return err
	}
	objects := 0
	for _, c := range tested.Conversions {
		objects += c.Used
	}
	// diff has judged the kinds that have no Migration, and the paths of webhooks.
	findings := slices.DeleteFunc(tested.Placed(), func(f finding.Finding) bool { return f.Code == "NoMigration" || f.Code == "WebhookPath" })
	r.add("test", phrase.Count(objects, "generated object")+", "+phrase.Count(len(tested.Golden), "golden file"), findings)
	return nil
}

func (w *Workspace) checkGenerated(ctx context.Context, r *Report) error {
	missing, stamps := w.missingStamps()
	for _, s := range missing {
		file, line := w.locator.Find(s.crd, "", nil)
		stamps = append(stamps, stale(file, line, s.String()))
	}
	if r.add("stamps", "up to date", stamps); finding.Count(r.Findings, finding.Error) > 0 {
		r.add("samples and generated files", "not checked, since they follow from the above", nil)
		return nil
	}
	if len(w.Samples) > 0 {
		var samples Outcome
		if err := w.convertSamples(ctx, &samples, false); err != nil {
			return err
		}
		r.add("samples", "up to date", samples.Findings)
	}
	findings, err := w.staleFiles(r.Changes)
	result := "up to date"
	if w.Notes != "" && w.release != nil && !w.release.IsLastTag {
		result += "; the notes are not checked, since they start at the last tag"
	}
	r.add("generated files", result, findings)
	return err
}

// WriteText writes the report for people.
func (r *Report) WriteText(w io.Writer) {
	for _, f := range r.Findings {
		fmt.Fprintf(w, "%s\n\n", f)
	}
	for _, c := range r.Checks {
		fmt.Fprintf(w, "%s: %s\n", c.Name, c.Result)
	}
	verdict := "PASS"
	if !r.Passed {
		verdict = "FAIL"
	}
	fmt.Fprintf(w, "%s: %s, %s\n", verdict, phrase.Count(finding.Count(r.Findings, finding.Error), "error"), phrase.Count(finding.Count(r.Findings, finding.Warning), "warning"))
}
