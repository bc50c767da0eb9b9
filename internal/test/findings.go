package test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/project/finding"
)

var position = regexp.MustCompile(`^(.+):(\d+)$`)

// Placed returns the findings of each cause as one, at its file and line.
func (r *Report) Placed() (all []finding.Finding) {
	for _, f := range r.Grouped() {
		_, detail, _ := strings.Cut(strings.TrimSuffix(f.Text(r.Seed), "\n"), "\n  ")
		placed := finding.Finding{
			Severity: f.Severity, Code: f.Code, Subject: f.Subject,
			File: f.position.File, Line: f.position.Line, Message: strings.ReplaceAll(detail, "\n  ", "\n"),
		}
		if parts := position.FindStringSubmatch(f.Subject); parts != nil {
			placed.File = parts[1]
			placed.Line, _ = strconv.Atoi(parts[2]) // it is digits
		}
		all = append(all, placed)
	}
	return all
}

// AddUnlessFound adds an error that another check has found in the schemas, unless an object has shown one at that field.
// paths are the field's in both schemas.
func (r *Report) AddUnlessFound(f Finding, at engine.Position, paths ...objpath.Path) {
	isFound := func(other Finding) bool {
		return other.Severity == Error && other.path != nil && slices.ContainsFunc(paths, other.path.Overlaps)
	}
	if !slices.ContainsFunc(r.Findings, isFound) {
		f.Severity, f.position, f.group = Error, at, f.Subject
		r.Findings = append(r.Findings, f)
		r.finish()
	}
}
