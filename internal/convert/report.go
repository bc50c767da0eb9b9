package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/files/input"
)

// Code says what a Note is about.
type Code string

// The codes. A file with Held, Failed or Unreadable is left as it was.
const (
	Dropped     Code = "Dropped"
	Pinned      Code = "Pinned"
	Drift       Code = "Drift"
	Emitted     Code = "Emitted"
	Placeholder Code = "Placeholder"
	Ambiguous   Code = "Ambiguous"
	Skipped     Code = "Skipped"
	Held        Code = "Held"
	Manual      Code = "Manual"
	Failed      Code = "Failed"
	Unreadable  Code = "Unreadable"
)

// Note is something that the user should know of a file.
type Note struct {
	Code    Code   `json:"code"`
	Line    int    `json:"line,omitempty"`
	Object  string `json:"object,omitempty"`
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
}

// String leaves out the line.
func (n Note) String() string {
	label := map[Code]string{Manual: "convert by hand", Failed: "error", Unreadable: "error"}[n.Code]
	parts := []string{cmp.Or(label, strings.ToLower(string(n.Code))), n.Object, n.Path, n.Message}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}

func (n Note) describesEdit() bool { return n.Code == Dropped || n.Code == Pinned || n.Code == Emitted }

// File is the outcome for one file.
type File struct {
	Name string `json:"name"`
	// Changed is true if the file was rewritten, or would be.
	Changed bool   `json:"changed"`
	Notes   []Note `json:"notes"`

	// Before and After are its text as UTF-8. After is nil where it failed.
	Before []byte `json:"-"`
	After  []byte `json:"-"`

	// unfinished is true if an object in the file is left for a person to convert.
	unfinished bool
	// isSearched is true for a file of another format, which was only searched for old objects.
	isSearched bool
	// unpatched holds the errors that a kustomize base has without its patches. A build decides whether they count.
	unpatched []unpatchedError
	// bases holds those by their first lines.
	bases map[int]*input.Lines
	// editedEntries holds the first lines of the patches and replacements in it that were changed.
	editedEntries []int
	// changesSecret is true if the steps change a Secret in it.
	changesSecret bool
	// encoding is how it is stored.
	encoding input.Encoding
}

// Has reports whether f has a note with one of the codes.
func (f *File) Has(codes ...Code) bool {
	return slices.ContainsFunc(f.Notes, func(n Note) bool { return slices.Contains(codes, n.Code) })
}

// Messages returns the notes as lines of the form file:line: text.
func (f *File) Messages() string {
	var out strings.Builder
	for _, n := range f.Notes {
		place := f.Name
		if n.Line > 0 {
			place += fmt.Sprintf(":%d", n.Line)
		}
		fmt.Fprintf(&out, "%s: %s\n", place, n)
	}
	return out.String()
}

// fail notes an error, at its own line if it has one.
func (f *File) fail(code Code, line int, err error) {
	note := Note{Code: code, Line: line, Message: err.Error()}
	if placed, ok := err.(*input.Error); ok { //nolint:errorlint // a wrapped one is about other text
		note.Line, note.Message = placed.Line, placed.Cause
	}
	f.Notes = append(f.Notes, note)
}

// settle sorts the notes, and takes back what a file that failed was going to get.
func (f *File) settle() {
	slices.SortStableFunc(f.Notes, func(a, b Note) int { return a.Line - b.Line })
	if f.Has(Held, Failed, Unreadable) {
		f.Changed, f.After = false, nil
		f.Notes = slices.DeleteFunc(f.Notes, Note.describesEdit)
	}
}

// Report is the outcome of a run.
type Report struct {
	Read    int `json:"read"`
	Changed int `json:"changed"`
	Manual  int `json:"manual"`
	Failed  int `json:"failed"`
	// Held counts the files that are unchanged because another that they belong with is.
	Held int `json:"held,omitempty"`
	// Files holds those that changed or have notes.
	Files []File `json:"files"`
}

// Add counts a file.
func (r *Report) Add(f File) {
	if f.isSearched && len(f.Notes) == 0 {
		return
	}
	r.Read++
	if f.Changed {
		r.Changed++
	}
	if f.Has(Manual) {
		r.Manual++
	}
	if f.Has(Failed, Unreadable) {
		r.Failed++
	}
	if f.Has(Held) {
		r.Held++
	}
	if f.Changed || len(f.Notes) > 0 {
		r.Files = append(r.Files, File{Name: f.Name, Changed: f.Changed, Notes: append([]Note{}, f.Notes...)})
	}
}

// brief returns JSON for a message.
func brief(value []byte) string {
	const limit = 200
	if len(value) > limit {
		return fmt.Sprintf("%s... (%d bytes)", strings.ToValidUTF8(string(value[:limit]), ""), len(value))
	}
	return string(value)
}
