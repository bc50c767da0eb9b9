package main

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/project"
)

type projectKey struct{}

// projectOf returns the project from which a command has its paths, or nil.
func projectOf(cmd *cobra.Command) *project.Project {
	p, _ := cmd.Context().Value(projectKey{}).(*project.Project)
	return p
}

func useProject(cmd *cobra.Command, p *project.Project) {
	cmd.SetContext(context.WithValue(cmd.Context(), projectKey{}, p))
}

// takesPaths names the commands that get the paths of crdshift.yaml, and installsCRDs those among them that install what they read.
var (
	installsCRDs = []string{"plan", "migrate", "job", "expand"}
	takesPaths   = append([]string{"diff", "test", "convert", "serve", "webhook"}, installsCRDs...)
)

// fillPaths gives a command that has no path of its own those of the working directory's crdshift.yaml, if there is one.
func fillPaths(cmd *cobra.Command, args []string) error {
	flags := cmd.Flags()
	hasPaths := slices.ContainsFunc([]string{"migration", "crd", "old-crd"}, flags.Changed) || cmd.Name() == "diff" && len(args) > 0
	if hasPaths || !slices.Contains(takesPaths, cmd.Name()) {
		return nil
	}
	p, err := project.Load()
	if errors.Is(err, project.ErrNoProject) {
		return nil
	} else if err != nil {
		return err
	}
	useProject(cmd, p)
	values := map[string][]string{"migration": p.MigrationPaths(), "crd": p.CRDs, "allow": p.Allow}
	if flags.Changed("against") && cmd.Name() == "diff" || flags.Changed("pairs") {
		delete(values, "migration") // a scaffold learns from scratch
	}
	if flags.Changed("scaffold") {
		delete(values, "allow")
	}
	if flags.Lookup("only") != nil { // convert's --exclude is for files
		values["exclude"] = p.Exclude
	}
	if cmd.Name() == "expand" {
		last, err := p.LastRelease("")
		if err != nil || last == nil {
			return err
		}
		values["old-crd"] = last.CRDs
	}
	for name, list := range values {
		for i := 0; i < len(list) && flags.Lookup(name) != nil; i++ {
			err = errors.Join(err, flags.Set(name, list[i]))
		}
	}
	return err
}

// lastRelease returns the paths of the last release's CRDs, and its Migrations. With no release yet there are no
// paths, and today's Migrations have nothing left to do.
func lastRelease(p *project.Project, today *engine.Set) ([]string, *engine.Set, error) {
	last, err := p.LastRelease("")
	if err != nil || last == nil {
		return nil, today, err
	}
	return last.CRDs, last.Migrations, nil
}

// sinceFlag is --since.
type sinceFlag string

func (s *sinceFlag) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(s), "since", "", "the Git `REF` of the last release (default: the highest matching tag on this branch)")
}

func (s sinceFlag) open(cmd *cobra.Command) (*project.Workspace, error) {
	p, err := project.Load()
	if err != nil {
		return nil, err
	}
	useProject(cmd, p)
	reader := &crdReader{cmd: cmd, exclude: p.Exclude}
	return p.Open(project.Commands{
		ReadCRDs: func(paths []string) (crdList, error) { return reader.loadOld(paths, contracted) },
		Manifests: func(args []string) ([]byte, string, error) {
			var stdout, stderr bytes.Buffer
			root := newRootCommand("crdshift")
			root.SetArgs(append([]string{"manifests"}, args...))
			root.SetOut(&stdout)
			root.SetErr(&stderr)
			err := root.ExecuteContext(cmd.Context())
			return stdout.Bytes(), stderr.String(), err
		},
	}, string(s))
}
