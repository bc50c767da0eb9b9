// Package project is the author's daily work on a repository that has a crdshift.yaml: init, generate and check.
//
// All paths start at the working directory, which holds that file.
package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/diff"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/files/release"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type definition = apiextensionsv1.CustomResourceDefinition

// Project is a repository's crdshift.yaml.
type Project struct {
	v1alpha1.Project
	lines *input.Lines
}

// ErrNoProject says that the working directory has no crdshift.yaml.
var ErrNoProject = errors.New("there is no " + v1alpha1.ProjectFile + " here: change to the directory that has it, or write one with crdshift init")

// Load reads the working directory's project.
func Load() (*Project, error) {
	data, err := os.ReadFile(v1alpha1.ProjectFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoProject
	} else if err != nil {
		return nil, err
	}
	return parse(v1alpha1.ProjectFile, data)
}

func parse(name string, data []byte) (*Project, error) {
	docs, err := input.Parse(name, data)
	switch {
	case err != nil:
		return nil, err
	case len(docs) == 0:
		return nil, fmt.Errorf("%s: it has no keys; delete it, and run crdshift init", name)
	case len(docs) > 1:
		return nil, fmt.Errorf("%s:%d: this is a second document, and the file can have only one", name, docs[1].Line)
	}
	p := &Project{lines: docs[0].Lines()}
	fault := func(key, format string, args ...any) error {
		return &input.Error{File: name, Line: p.lineOf(key), Cause: fmt.Sprintf(format, args...)}
	}
	// The version comes first, since a later format may have other keys.
	if version := input.Text(docs[0].Node, "version"); version != "" && version != strconv.Itoa(v1alpha1.ProjectVersion) {
		return nil, fault("version", "the file has version %s, and this crdshift reads version %d", version, v1alpha1.ProjectVersion)
	}
	if err := engine.Decode(docs[0], v1alpha1.ProjectFile, &p.Project); err != nil {
		return nil, err
	}
	switch {
	case len(p.CRDs) == 0:
		return nil, fault("crds", "crds needs at least one path")
	case slices.ContainsFunc(append(slices.Clone(p.CRDs), p.Migrations), filepath.IsAbs):
		return nil, fault("crds", "the paths of crds and migrations have to be relative, since they are also read from Git")
	case !slices.Contains([]v1alpha1.ConversionServer{"", v1alpha1.ConversionByCrdshift, v1alpha1.ConversionByOwnCode}, p.Conversion):
		return nil, fault("conversion", "conversion is %q, and has to be crdshift or own", p.Conversion)
	}
	if err := diff.CheckAllowances(p.Allow); err != nil {
		return nil, fault("allow", "%v", err)
	}
	return p, nil
}

func (p *Project) lineOf(key string) int { return p.lines.Of(objpath.Of(key)) }

// Chart returns how charts are rendered, or nil if they are not. p may be nil.
func (p *Project) Chart() *release.Helm {
	if p == nil || p.Helm == nil {
		return nil
	}
	return &release.Helm{Flags: p.Helm.Flags}
}

// MigrationPaths returns the values for -m. Git keeps no empty directory, so a missing one holds no Migration.
func (p *Project) MigrationPaths() []string {
	if _, err := os.Stat(p.Migrations); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return []string{p.Migrations}
}

// readMigrations returns those at the project's path, with their todos. The Set is empty, and not nil, if there are none.
func (p *Project) readMigrations() (*engine.Set, error) {
	if p.MigrationPaths() == nil {
		return &engine.Set{}, nil
	}
	docs, err := input.Read(p.Migrations)
	if err != nil {
		return nil, err
	}
	return compile(docs)
}

func compile(docs []input.Document) (*engine.Set, error) {
	set, err := engine.Load(docs, engine.LoadOptions{AllowTodo: true})
	if errors.Is(err, engine.ErrNoMigration) {
		return &engine.Set{}, nil
	}
	return set, err
}
