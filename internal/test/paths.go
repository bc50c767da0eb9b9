package test

import (
	"fmt"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/schema/coverage"
)

// unknownPaths reports the paths of steps that lead nowhere in any stage. A
// shared block may name a field that only some of the places using it have.
func (p *plan) unknownPaths() []Finding {
	type site struct {
		position engine.Position
		written  string
	}
	var unknown []coverage.Mention
	known := map[site]bool{}
	for _, s := range p.stages {
		if s.newShape {
			continue
		}
		for _, m := range s.steps.Mentions(s.source, s.target) {
			if m.Known || engine.IsName(m.Path) {
				known[site{m.Position, m.Written}] = true
			} else {
				unknown = append(unknown, m)
			}
		}
	}
	historic, released := p.historicSteps(), p.releasedSteps()
	var findings []Finding
	for _, m := range unknown {
		if known[site{m.Position, m.Written}] || released[m.Position] {
			continue
		}
		f := Finding{
			Severity: Error, Code: "UnknownPath", Subject: m.Position.String(), key: fmt.Sprint(m.Position, m.Written),
			Cause: fmt.Sprintf("neither schema has %s", m.Path), Cure: "correct the path, or drop the step",
		}
		if historic[m.Position] {
			f.Severity, f.Cure = Warning, "correct the path, unless it is that of a release whose CRD was not given"
		}
		findings = append(findings, f)
	}
	return findings
}

// releasedSteps returns those that can no longer be corrected. A block that a new Migration uses too is not among them.
func (p *plan) releasedSteps() map[engine.Position]bool {
	released, isNew := map[engine.Position]bool{}, map[engine.Position]bool{}
	for _, m := range p.set.All() {
		for _, e := range m.AllEffects() {
			isNew[e.Position] = isNew[e.Position] || !p.released[m]
			released[e.Position] = !isNew[e.Position]
		}
	}
	return released
}

// historicSteps returns the steps that may be about a schema that was not given:
// those of a released Migration, those of one within a version that a later one follows, and those that
// lead to or from a version with no schema.
func (p *plan) historicSteps() map[engine.Position]bool {
	historic := map[engine.Position]bool{}
	for _, kind := range p.set.Kinds() {
		last := map[string]*engine.Migration{}
		for _, m := range kind.Migrations {
			if m.Within() {
				last[m.From] = m
			}
		}
		for _, m := range kind.Migrations {
			unseen := p.schema(kind, m.From) == nil || p.schema(kind, m.To) == nil
			if m.Within() {
				unseen = last[m.From] != m || p.old.Get(kind.GroupKind.WithVersion(m.From)) == nil
			}
			if !unseen && !p.released[m] {
				continue
			}
			for _, e := range coverage.Of([]engine.Hop{{Migration: m}, {Migration: m, Backward: true}}) {
				historic[e.Position] = true
			}
		}
	}
	return historic
}
