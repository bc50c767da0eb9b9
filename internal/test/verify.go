// Package test tests Migrations without a cluster: on golden files, on objects
// generated from the CRDs' schemas, and against the schemas themselves. It is
// behind both `crdshift test` and package conversiontest.
package test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// The defaults of Options. The seed is fixed so that a build does not fail by chance.
const (
	DefaultSeed    = 1
	DefaultObjects = 300
)

// Options say what to test with.
type Options struct {
	// CRDs are the new release's. Without them only golden files run.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// OldCRDs are the previous release's.
	OldCRDs []*apiextensionsv1.CustomResourceDefinition
	// Released are the previous release's own Migrations, or nil if those are not known.
	Released *engine.Set
	// Accepted holds the entries of accept that diff has needed, and that therefore count as used. It may be nil.
	Accepted acceptance.Ledger
	// GoldenDir holds golden files, at any depth. It may be empty.
	GoldenDir string
	// Update writes the golden files that differ or are missing.
	Update bool
	// Seed decides the generated objects. 0 means DefaultSeed.
	Seed uint64
	// Objects is how many to use for each conversion. 0 means DefaultObjects.
	Objects int
	// Against, which may be nil, is a webhook that the Migrations have to agree with.
	Against *ownwebhook.Webhook
	// IgnoreZero takes a zero value and an absent one for the same, there and in golden files.
	IgnoreZero bool
}

// Run tests set. Faults of the Migrations are in the Report; an error means that the test could not run.
func Run(ctx context.Context, set *engine.Set, opts Options) (*Report, error) {
	switch {
	case len(opts.CRDs) == 0 && len(opts.OldCRDs) > 0:
		return nil, errors.New("old CRDs need the new ones to be compared with")
	case len(opts.CRDs) == 0 && opts.GoldenDir == "":
		return nil, errors.New("nothing to test with: give the new CRDs, a directory of golden files, or both")
	case opts.Update && opts.GoldenDir == "":
		return nil, errors.New("there is nothing to update without a directory of golden files")
	case opts.Against != nil && len(opts.CRDs) == 0:
		return nil, errors.New("the objects for a webhook are made from the CRDs: give those too")
	case opts.Objects < 0:
		return nil, errors.New("the number of objects cannot be negative")
	}
	opts.Seed, opts.Objects = cmp.Or(opts.Seed, DefaultSeed), cmp.Or(opts.Objects, DefaultObjects)
	report := &Report{Seed: opts.Seed, Golden: []Golden{}, Conversions: []Conversion{}, Findings: Todos(set)}

	var err error
	if opts.OldCRDs, opts.CRDs, err = acceptance.Grafted(set, opts.OldCRDs, opts.CRDs); err != nil {
		return nil, err
	}
	plan, err := newPlan(set, opts)
	if err != nil {
		return nil, err
	}
	if opts.Against != nil && !slices.ContainsFunc(plan.stages, func(s *stage) bool { return s.served }) {
		return nil, errors.New("there is nothing to compare with a webhook: no Migration leads from one version of a CRD to another")
	}
	report.Findings = append(report.Findings, plan.findings...)
	report.Findings = append(report.Findings, plan.unknownPaths()...)

	var samples []sample
	golden := newUsage()
	if opts.GoldenDir != "" {
		if samples, err = runGoldenFiles(report, set, opts, golden); err != nil {
			return nil, err
		}
	}

	trials := make([]*trial, len(plan.stages))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, s := range plan.stages {
		group.Go(func() error {
			trials[i] = newTrial(s, samples, opts)
			return trials[i].run(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	generated := newUsage()
	maps.Copy(generated.ledger, opts.Accepted)
	for _, t := range trials {
		generated.include(t.usage)
		report.Conversions = append(report.Conversions, t.tally)
		report.Findings = append(report.Findings, t.findings...)
	}
	// A step that is misspelt, or whose golden file could not run, has its finding already.
	isUnproven := slices.ContainsFunc(report.Golden, func(g Golden) bool { return g.Result == Failed })
	report.Findings = append(report.Findings, slices.DeleteFunc(plan.unused(golden, generated, opts), func(f Finding) bool {
		return f.Code == "Unexercised" && (isUnproven || slices.ContainsFunc(report.Findings, func(other Finding) bool { return other.Subject == f.Subject }))
	})...)
	report.finish()
	return report, nil
}

// Todos returns an error for each open decision.
func Todos(set *engine.Set) []Finding {
	findings, listed := []Finding{}, map[[2]string]bool{}
	for _, m := range set.All() {
		for _, backward := range []bool{false, true} {
			m.Walk(backward, func(e engine.Effect) bool {
				if todo := [2]string{e.Position.String(), e.Text}; e.Output == engine.Question && !listed[todo] {
					listed[todo] = true
					findings = append(findings, Finding{
						Severity: Error, Code: "Todo", Subject: e.Position.String(),
						Cause: "a decision is still open: " + e.Text, Cure: "replace the todo with the steps that settle it",
					})
				}
				return !e.Recursive
			})
		}
	}
	return findings
}
