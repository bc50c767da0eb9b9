package project

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/crdshift/crdshift/internal/diff"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/project/finding"
)

// Outcome is what Generate has done.
type Outcome struct {
	// Actions are sentences such as "wrote FILE".
	Actions []string
	// Findings are what is left to a person. After an error, the later phases have not run.
	Findings []finding.Finding
}

func (o *Outcome) did(format string, args ...any) {
	o.Actions = append(o.Actions, fmt.Sprintf(format, args...))
}

// Generate drafts the next Migration. Once that has no todo, it writes all that follows from it.
func (w *Workspace) Generate(ctx context.Context) (*Outcome, error) {
	o := &Outcome{Findings: w.edits()}
	convertSamples := func(o *Outcome) error { return w.convertSamples(ctx, o, true) }
	for _, phase := range []func(*Outcome) error{w.draft, w.stamp, convertSamples, w.writeGenerated} {
		if finding.Count(o.Findings, finding.Error) > 0 {
			break
		}
		if err := phase(o); err != nil {
			return o, err
		}
	}
	return o, nil
}

// draft writes a new file for what the Migrations leave unhandled, and never changes one that exists.
func (w *Workspace) draft(o *Outcome) error {
	// The answer to a todo may handle the rest.
	if o.Findings = w.todos(); len(o.Findings) > 0 || w.release == nil {
		return nil
	}
	scaffold, err := diff.NextRelease(w.oldCRDs, w.crds, diff.Options{Migrations: w.migrations, Released: w.released(), Allow: w.Allow})
	if err != nil {
		return err
	}
	if len(scaffold.Additions) > 0 {
		o.Findings = append(o.Findings, finding.Finding{
			Severity: finding.Error, Code: "Unhandled", File: w.Migrations,
			Message: "a Migration across versions leaves changes unhandled\nfix: add these steps to it, or delete its file to have it drafted again\n" + strings.TrimSpace(string(scaffold.Additions)),
		})
	}
	if scaffold.Migrations == 0 {
		return nil
	}
	name, err := w.nextFile(scaffold.FirstName)
	if err == nil {
		err = create(name, scaffold.Text)
	}
	if err != nil {
		return err
	}
	o.did("drafted %s", name)
	if w.migrations, err = w.readMigrations(); err != nil {
		return err
	}
	o.Findings = append(o.Findings, w.todos()...)
	return nil
}

var leadingNumber = regexp.MustCompile(`^\d+`)

// nextFile returns a name that is read after every Migration there is.
func (w *Workspace) nextFile(title string) (string, error) {
	var last string
	for _, m := range w.migrations.All() {
		inner, err := filepath.Rel(w.Migrations, m.Position.File)
		if err != nil {
			return "", err
		}
		if top, _, _ := strings.Cut(filepath.ToSlash(inner), "/"); input.CompareNatural(top, last) > 0 {
			last = top
		}
	}
	number, _ := strconv.Atoi(leadingNumber.FindString(last)) // with none, it is 0
	name := fmt.Sprintf("%03d-%s.yaml", number+1, title)
	if input.CompareNatural(name, last) <= 0 {
		// The files have names of the project's own, such as v0.9.yaml.
		stem, _, _ := strings.Cut(strings.TrimSuffix(last, filepath.Ext(last)), "_next")
		for n := 1; input.CompareNatural(name, last) <= 0; n++ {
			name = fmt.Sprintf("%s_next%d-%s.yaml", stem, n, title)
		}
	}
	return filepath.Join(w.Migrations, name), nil
}

// create refuses to replace a file.
func create(name string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

// replace renames a new file over an old one, so that a crash leaves either whole. A symbolic link stays one.
func replace(name string, data []byte) error {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(name), ".crdshift-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Chmod(info.Mode()), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), name)
}
