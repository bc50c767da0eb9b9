package project

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/diff"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/release"
	"github.com/crdshift/crdshift/internal/project/finding"
	"github.com/crdshift/crdshift/internal/test"
)

// Commands are what the program does the same for every command.
type Commands struct {
	// ReadCRDs reads paths as --crd does.
	ReadCRDs func(paths []string) ([]*definition, error)
	// Manifests returns what crdshift manifests prints for some arguments, and its notes.
	Manifests func(args []string) (text []byte, notes string, _ error)
}

// Workspace is the working directory beside the last release.
type Workspace struct {
	*Project
	commands Commands
	// release is nil if there is none yet. oldCRDs are then the new ones, so that nothing has changed.
	release       *Release
	oldCRDs, crds []*definition
	migrations    *engine.Set
	locator       *release.Locator
}

// Open reads both. since may be empty.
func (p *Project) Open(commands Commands, since string) (w *Workspace, err error) {
	w = &Workspace{Project: p, commands: commands, locator: release.NewLocator(p.CRDs)}
	if w.release, err = p.LastRelease(since); err != nil {
		return nil, err
	}
	if w.migrations, err = p.readMigrations(); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.Go(w.readCRDs)
	if w.release == nil {
		err = group.Wait()
		w.oldCRDs = w.crds
		return w, err
	}
	w.oldCRDs, err = commands.ReadCRDs(w.release.CRDs)
	if errors.Is(err, release.ErrNotInRevision) {
		err = fmt.Errorf("%w. If that release had no CRD, commit these, and until the next release pass --since with that commit", err)
	}
	return w, cmp.Or(group.Wait(), err)
}

func (w *Workspace) readCRDs() (err error) {
	w.crds, err = w.commands.ReadCRDs(w.CRDs)
	if chart, needsHelm := errors.AsType[release.NeedsHelmError](err); needsHelm {
		return fmt.Errorf("%s: add the line `helm: {}` to %s", chart.Why, v1alpha1.ProjectFile)
	}
	return err
}

// released returns the Migrations that the old CRDs include.
func (w *Workspace) released() *engine.Set {
	if w.release == nil {
		return w.migrations
	}
	return w.release.Migrations
}

func (w *Workspace) compare() (*diff.Report, error) {
	return diff.Compare(w.oldCRDs, w.crds, diff.Options{Migrations: w.migrations, Released: w.released(), Allow: w.Allow})
}

// todos returns the open decisions.
func (w *Workspace) todos() []finding.Finding {
	return (&test.Report{Findings: test.Todos(w.migrations)}).Placed()
}

func stale(file string, line int, what string) finding.Finding {
	return finding.Finding{Severity: finding.Error, Code: "Stale", File: file, Line: line, Message: what + "\nfix: run crdshift generate"}
}
