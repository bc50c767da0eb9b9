package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/crdshift/crdshift/internal/convert"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
)

type convertFlags struct {
	migrations                          migrationFlags
	reader                              crdReader
	crds, oldCRDs, paths, exclude       []string
	to                                  string
	inPlace, check, diff, writeDefaults bool
	output                              outputFlag
}

func newConvertCommand() *cobra.Command {
	var f convertFlags
	cmd := &cobra.Command{
		Use:   "convert -m MIGRATION [--to VERSION] [-i] [PATH...]",
		Short: "Migrate manifests, keeping their comments and layout",
		Long: `Migrate the manifests in files, directories or standard input (- or no PATH).

Every byte that no step concerns stays as it is. The result goes to standard
output, unless -i, --check or --diff is given. What was dropped, which defaults
were written out, and what has to be converted by hand is listed on standard error.
A kustomize base and its patches change together or not at all.

Given a ResourceList on standard input, it acts as a KRM function.`,
		Example: `  # Rewrite a tree, validating the results and keeping changed defaults
  crdshift convert -m migration.yaml --old-crd old-crds/ --crd crds/ -i manifests/

  # In CI: show what is left to convert, and fail if anything is
  crdshift convert -m migration.yaml --check --diff manifests/

  # In a pipe
  helm template ./chart | crdshift convert -m migration.yaml | kubectl apply -f -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.paths = append(f.paths, args...)
			return f.run(cmd)
		},
	}
	f.migrations.bind(cmd)
	f.reader.cmd = cmd // here --exclude is for files
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.paths, "filename", "f", nil, "another way to give a `PATH`; repeatable")
	flags.StringVar(&f.to, "to", "", "`VERSION` to convert to (default: the last of each kind's chain, or one that --crd serves)")
	flags.BoolVarP(&f.inPlace, "in-place", "i", false, "rewrite the files")
	flags.BoolVar(&f.check, "check", false, "write nothing, list the files that would change, and exit 1 if there are any")
	flags.BoolVar(&f.diff, "diff", false, "print the changes as a unified diff")
	flags.StringArrayVar(&f.crds, "crd", nil, "the new CRDs at `PATH`, to validate the results and to leave unserved versions; repeatable")
	flags.StringArrayVar(&f.oldCRDs, "old-crd", nil, "the old CRDs at `PATH`, to write out the defaults that --crd changes; repeatable")
	flags.BoolVar(&f.writeDefaults, "write-defaults", false, "write out the new defaults inside lists, which a GitOps tool would show as drift")
	flags.StringArrayVar(&f.exclude, "exclude", nil, "skip the files and directories that match `GLOB`; repeatable")
	f.output.bind(cmd)
	flags.Lookup("output").Usage = "json or yaml: the format of the manifests, or with -i or --check of the report"
	cmd.MarkFlagsMutuallyExclusive("in-place", "check")
	cmd.MarkFlagsMutuallyExclusive("diff", "output")
	return cmd
}

func (f *convertFlags) run(cmd *cobra.Command) error {
	stdin, err := f.readStdin(cmd)
	if err != nil {
		return err
	}
	endSignOfLife := showSignOfLife(cmd)
	defer endSignOfLife()
	converter, isFunction, err := f.converter(stdin)
	if err != nil {
		return err
	}
	sources, err := convert.Find(f.paths, f.exclude)
	if err != nil {
		return err
	}
	out := convertOutput{convertFlags: f, stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(), isFunction: isFunction, report: convert.Report{Files: []convert.File{}}}
	if f.diff { // that is printed file by file
		endSignOfLife()
	}
	interrupted := converter.Files(cmd.Context(), sources, stdin, f.inPlace, out.add)
	endSignOfLife()
	if out.report.Read == 0 && len(f.exclude) == 0 && interrupted == nil {
		return fmt.Errorf("no YAML or JSON file is in %s", f.paths[0])
	}
	return out.finish(interrupted)
}

func (f *convertFlags) readStdin(cmd *cobra.Command) ([]byte, error) {
	if len(f.paths) == 0 {
		if file, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			return nil, errors.New("name the files to convert, or pipe them in")
		}
		f.paths = []string{convert.Stdin}
	}
	if !slices.Contains(f.paths, convert.Stdin) {
		return nil, nil
	}
	if f.inPlace {
		return nil, errors.New("-i needs files: it cannot rewrite standard input")
	}
	// A signal has to end the wait for a pipe that never closes.
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = input.ReadAll(convert.StdinName, cmd.InOrStdin())
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-cmd.Context().Done():
		return nil, context.Cause(cmd.Context())
	}
}

// converter also reports whether stdin is the input of a KRM function, which may bring the Migration.
func (f *convertFlags) converter(stdin []byte) (_ *convert.Converter, isFunction bool, err error) {
	options, list := convert.Options{To: f.to, WriteDefaults: f.writeDefaults, Separately: f.printsManifests()}, convert.ResourceList(stdin)
	switch {
	case len(f.oldCRDs) > 0 && len(f.crds) == 0:
		err = errors.New("--old-crd needs --crd, to see which defaults changed")
	case f.writeDefaults && len(f.crds) == 0:
		err = errors.New("--write-defaults needs --crd, which has the defaults")
	case len(f.migrations.paths) == 0 && list != nil:
		options.Migrations, err = engine.Load(convert.FunctionConfig(list), engine.LoadOptions{})
	case len(f.migrations.paths) == 0 && len(f.crds) == 0:
		err = errors.New("name the Migration with -m, or the new CRDs with --crd")
	default:
		options.Migrations, err = f.migrations.load()
	}
	if err != nil {
		return nil, false, err
	}
	if options.CRDs, err = f.reader.load(f.crds, contracted); err != nil {
		return nil, false, err
	}
	if options.OldCRDs, err = f.reader.loadOld(f.oldCRDs, contracted); err != nil {
		return nil, false, err
	}
	converter, err := convert.New(options)
	return converter, list != nil && len(f.paths) == 1, err
}

// convertOutput prints a run's files as they are done.
type convertOutput struct {
	*convertFlags
	stdout, stderr io.Writer
	isFunction     bool
	report         convert.Report
	texts          [][]byte
	unreadable     int
	err            error
}

func (f *convertFlags) printsManifests() bool { return !f.inPlace && !f.check && !f.diff }

func (o *convertOutput) add(file convert.File) {
	o.report.Add(file)
	fmt.Fprint(o.stderr, file.Messages())
	if file.Has(convert.Unreadable) {
		o.unreadable++
	}
	var err error
	switch {
	case o.diff && file.Changed:
		_, err = io.WriteString(o.stdout, file.Diff())
	case o.printsManifests() && o.isFunction:
		var reply []byte
		reply, err = convert.Reply(file)
		o.texts = append(o.texts, reply)
	case o.printsManifests() && len(file.After) > 0:
		o.texts = append(o.texts, file.After)
	}
	o.err = errors.Join(o.err, err)
}

func (o *convertOutput) finish(interrupted error) error {
	r := o.report
	var err error
	switch {
	case o.printsManifests() && len(o.texts) > 0 && interrupted == nil:
		var stream []byte
		if stream, err = convert.Join(o.texts, string(o.output)); err == nil {
			_, err = o.stdout.Write(stream)
		}
	case !o.printsManifests() && !o.diff:
		err = o.output.print(o.stdout, r, func(w io.Writer) {
			for _, file := range r.Files {
				if file.Changed {
					fmt.Fprintln(w, file.Name)
				}
			}
		})
	}
	if !o.printsManifests() {
		verb := map[bool]string{true: "changed", false: "would change"}[o.inPlace]
		fmt.Fprintf(o.stderr, "files: %d read, %d %s, %d to convert by hand, %d failed", r.Read, r.Changed, verb, r.Manual, r.Failed)
		if r.Held > 0 {
			fmt.Fprintf(o.stderr, ", %d held back", r.Held)
		}
		fmt.Fprintln(o.stderr)
	}
	switch err = errors.Join(o.err, err, interrupted); {
	case err != nil:
		return failed(err)
	case o.unreadable > 0 && o.unreadable == r.Read:
		return errors.New("no input could be read")
	case r.Failed > 0 || r.Manual > 0 || r.Held > 0 || o.check && r.Changed > 0:
		return errFindings
	}
	return nil
}
