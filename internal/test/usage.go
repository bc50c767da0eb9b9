package test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// usage holds the steps and the acceptances that some objects have needed.
type usage struct {
	activity engine.Activity
	ledger   acceptance.Ledger
}

func newUsage() usage { return usage{engine.Activity{}, acceptance.Ledger{}} }

func (u usage) include(other usage) {
	maps.Copy(u.activity, other.activity)
	maps.Copy(u.ledger, other.ledger)
}

// isAccepted reports whether a Migration of the stage accepts a finding, by its path in either version.
func (t *trial) isAccepted(f Finding) bool {
	if f.Code == "NothingTested" {
		return false
	}
	key := fmt.Sprint(f.Code, f.aliases, f.path)
	if _, isKnown := t.accepted[key]; !isKnown {
		t.accepted[key] = t.ledger.Accepts(acceptance.MigrationsOf(t.hops), acceptance.Finding{Codes: append([]string{f.Code}, f.aliases...), Paths: bothPaths(t.steps, f.path)})
	}
	return t.accepted[key]
}

// bothPaths returns where a value at a path, which may be nil, is before some steps and after them.
func bothPaths(steps coverage.Steps, path objpath.Path) []objpath.Path {
	if path == nil {
		return nil
	}
	origins, _ := steps.Origins(path)
	return append(origins, steps.Trace(path).Path)
}

// unused warns of each step that no object has exercised, and of each acceptance that no finding has needed.
func (p *plan) unused(golden, generated usage, opts Options) (findings []Finding) {
	historic, freeForm := p.historicSteps(), p.freeFormSteps()
	generated.include(golden)
	for _, m := range p.set.All() {
		isTested := len(opts.CRDs) == 0 || slices.ContainsFunc(p.stages, func(s *stage) bool { return slices.Contains(acceptance.MigrationsOf(s.hops), m) })
		for _, e := range m.AllEffects() {
			f := Finding{
				Severity: Warning, Code: "Unexercised", Subject: e.Position.String(), key: fmt.Sprint(e.Step()), group: "none",
				Cause: fmt.Sprintf("no object has needed the %s at %s", e.Action, e.Path), Cure: "add a golden file that needs it, or correct its path or its when",
			}
			isIdle := !generated.activity[e.Step()]
			if freeForm[e.Step()] {
				isIdle, f.group = !golden.activity[e.Step()], "free-form"
				f.Cause = fmt.Sprintf("no schema describes %s and no golden file has it, so nothing checks the %s", e.Path, e.Action)
				f.Cure = "add a golden file that needs it, or give the subtree a schema in spec.schemas"
			}
			isDeclaration := e.Output == engine.Declared || e.Output == engine.Steps || e.Output == engine.Question
			if isDeclaration {
				generated.activity[e.Step()], golden.activity[e.Step()] = true, true
			} else if isIdle && isTested && (!historic[e.Position] || len(opts.CRDs) == 0) &&
				!generated.ledger.Accepts([]*engine.Migration{m}, acceptance.Finding{Codes: []string{f.Code}, Paths: []objpath.Path{e.Path}}) {
				findings = append(findings, f)
			}
		}
		if isTested && len(opts.CRDs) > 0 && !p.released[m] {
			findings = append(findings, unusedAcceptances(m, generated.ledger, opts)...)
		}
	}
	return findings
}

func unusedAcceptances(m *engine.Migration, ledger acceptance.Ledger, opts Options) (findings []Finding) {
	for _, a := range ledger.Unused([]*engine.Migration{m}) {
		needsWebhook := slices.Contains([]string{"Differs", "Handover", "WebhookRefuses", "NotCompared"}, a.Code)
		if !slices.Contains(acceptance.OnlyDiff, a.Code) && (!needsWebhook || opts.Against != nil) {
			findings = append(findings, Finding{
				Severity: Warning, Code: "UnusedAccept", Subject: a.Position.String(),
				Cause: fmt.Sprintf("there is no finding %s at %s", a.Code, a.Path), Cure: "correct the code or the path, or delete the entry",
			})
		}
	}
	return findings
}

// freeFormSteps returns those whose field no schema has, although one keeps it. The generator makes such a field up as the step spells it.
func (p *plan) freeFormSteps() map[engine.StepID]bool {
	isFreeForm, isDeclared := map[engine.StepID]bool{}, map[engine.StepID]bool{}
	for _, s := range p.stages {
		for i, e := range s.steps {
			if e.Input == engine.Ignores || e.Input == engine.Replaces || len(e.Path) == 0 || e.Path[0].Name == "metadata" {
				continue
			}
			origins, made := s.steps[:i].Origins(e.Path)
			for _, origin := range origins {
				node, kept := s.source.At(origin)
				isFreeForm[e.Step()] = isFreeForm[e.Step()] || kept && node == nil
				isDeclared[e.Step()] = isDeclared[e.Step()] || node != nil || made
			}
		}
	}
	maps.DeleteFunc(isFreeForm, func(step engine.StepID, _ bool) bool { return isDeclared[step] })
	return isFreeForm
}

// freeFormRoot returns the field of a schema below which a path is only kept, or nil.
func freeFormRoot(s *crd.Schema, path objpath.Path) objpath.Path {
	for end := 1; end <= len(path) && path[0].Name != "metadata"; end++ {
		if node, kept := s.At(path[:end]); node == nil && kept && end > 1 {
			return path[:end-1]
		} else if node == nil {
			break
		}
	}
	return nil
}
