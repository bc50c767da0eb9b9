// Package finding holds what diff, test and check have found in one form, and writes it for people and for CI systems.
package finding

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
)

// Severity says whether a Finding fails the command.
type Severity string

// The severities. Only Error fails.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one fault, or one thing to know.
type Finding struct {
	Severity Severity `json:"severity"`
	Code     string   `json:"code"`
	// Subject is the CRD, the conversion or the file that it is about.
	Subject string `json:"subject"`
	// File and Line are where to look. Either may be missing.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Message may have several lines, and ends with the cure.
	Message string `json:"message"`
}

// Count returns how many findings have a severity.
func Count(findings []Finding, severity Severity) (n int) {
	for _, f := range findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

func (f Finding) place() string {
	if f.Line > 0 {
		return fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	return f.File
}

// String returns the finding for people, with no final line break.
func (f Finding) String() string {
	head := fmt.Sprintf("%s %s: %s", f.Severity, f.Code, cmp.Or(f.Subject, f.place()))
	if f.File != "" && f.Subject != "" && !strings.HasPrefix(f.Subject, f.File) {
		head += " (" + f.place() + ")"
	}
	return head + "\n  " + strings.ReplaceAll(f.Message, "\n", "\n  ")
}

// WriteGitHub writes workflow commands, which GitHub Actions shows at their lines. prefix leads
// from the repository's root to the working directory.
func WriteGitHub(w io.Writer, findings []Finding, prefix string) {
	data := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	for _, f := range findings {
		var place string
		if file := filepath.ToSlash(f.File); filepath.IsAbs(f.File) {
			place = "file=" + property.Replace(file) + ","
		} else if file != "" {
			place = "file=" + property.Replace(path.Join(prefix, file)) + ","
		}
		if f.Line > 0 {
			place += fmt.Sprintf("line=%d,", f.Line)
		}
		fmt.Fprintf(w, "::%s %stitle=%s::%s\n", f.Severity, place, property.Replace(strings.TrimSpace(f.Code+" "+f.Subject)), data.Replace(f.Message))
	}
}
