package diff

import (
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/project/finding"
)

// Locate returns where a field of a CRD's version is written. The file may be empty.
type Locate func(crd, version string, field objpath.Path) (file string, line int)

// Findings returns the breaking changes as errors, and the notices as warnings.
func (r *Report) Findings(locate Locate) (all []finding.Finding) {
	for _, c := range r.Changes {
		if c.Status != Breaking && c.Status != Notice {
			continue
		}
		f := finding.Finding{Severity: finding.Warning, Code: string(c.Code), Subject: c.Subject(), Message: c.Detail()}
		if c.Status == Breaking {
			f.Severity = finding.Error
		}
		f.File, f.Line = locate(c.CRD, c.To, c.at)
		all = append(all, f)
	}
	return all
}

// Detail returns the field, if there is one, and what has become of it.
func (c Change) Detail() string {
	if c.Path == "" {
		return c.Message
	}
	return c.Path + ": " + c.Message
}
