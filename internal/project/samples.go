package project

import (
	"context"
	"fmt"
	"strings"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/convert"
	"github.com/crdshift/crdshift/internal/project/finding"
)

// convertSamples is convert -i, or without write, convert --check.
func (w *Workspace) convertSamples(ctx context.Context, o *Outcome, write bool) error {
	if len(w.Samples) == 0 {
		return nil
	}
	// With the old CRDs, a sample that is written for this release would get the old defaults too.
	converter, err := convert.New(convert.Options{Migrations: w.migrations, CRDs: w.crds})
	if err != nil {
		return err
	}
	sources, err := convert.Find(w.Samples, nil)
	if err != nil {
		return fmt.Errorf("%s:%d: %w", v1alpha1.ProjectFile, w.lineOf("samples"), err)
	}
	return converter.Files(ctx, sources, nil, write, func(f convert.File) {
		switch {
		case f.Changed && write:
			o.did("converted %s", f.Name)
		case f.Changed:
			o.Findings = append(o.Findings, stale(f.Name, 0, "the sample has an old shape"))
		}
		for _, note := range f.Notes {
			found := finding.Finding{Severity: finding.Warning, Code: "Sample", File: f.Name, Line: note.Line, Message: strings.TrimPrefix(note.String(), "error: ")}
			if note.Code == convert.Failed || note.Code == convert.Unreadable || note.Code == convert.Manual {
				found.Severity = finding.Error
			}
			if found.Severity == finding.Error || write && f.Changed {
				o.Findings = append(o.Findings, found)
			}
		}
	})
}
