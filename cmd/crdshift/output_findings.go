package main

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/files/git"
	"github.com/crdshift/crdshift/internal/project/finding"
)

// reportFlag is -o of the commands that run in CI, which have further formats.
type reportFlag struct {
	outputFlag
	formats []string
}

func (r *reportFlag) all() []string { return slices.Concat(outputFormats, r.formats) }

func (r *reportFlag) bind(cmd *cobra.Command) {
	cmd.Flags().VarP(r, "output", "o", "format of the report: "+strings.Join(r.all(), ", "))
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(r.all(), cobra.ShellCompDirectiveNoFileComp))
}

func (r *reportFlag) Set(format string) error {
	switch {
	case slices.Contains(r.formats, format):
		r.outputFlag = outputFlag(format)
	case r.outputFlag.Set(format) != nil:
		return errors.New("use one of " + strings.Join(r.all(), ", "))
	}
	return nil
}

// printable is one report in each form. markdown is nil for a command that does not offer it.
type printable struct {
	data           any
	text, markdown func(io.Writer)
	findings       func() []finding.Finding
}

func (r *reportFlag) print(cmd *cobra.Command, report printable) error {
	var out bytes.Buffer
	switch r.outputFlag {
	case "junit":
		return finding.WriteJUnit(cmd.OutOrStdout(), "crdshift "+cmd.Name(), report.findings())
	case "github":
		prefix, _ := git.Prefix() // outside a repository, paths stay as they are
		finding.WriteGitHub(&out, report.findings(), prefix)
	case "markdown":
		report.markdown(&out)
	default:
		return r.outputFlag.print(cmd.OutOrStdout(), report.data, report.text)
	}
	_, err := out.WriteTo(cmd.OutOrStdout())
	return err
}
