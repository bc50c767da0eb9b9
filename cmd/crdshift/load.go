package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
)

// migrationFlags are -m, which is not required, and --param.
type migrationFlags struct {
	paths, params []string
	// isRequired refuses an empty folder.
	isRequired bool
}

func (f *migrationFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "migration", "m", nil, "Migration file or directory at `PATH`; repeatable")
	cmd.Flags().StringArrayVar(&f.params, "param", nil, "`NAME=VALUE` for one of the Migrations' spec.params; repeatable")
}

// require is for a command that has nothing to do without a Migration.
func (f *migrationFlags) require(cmd *cobra.Command) {
	f.isRequired = true
	_ = cmd.MarkFlagRequired("migration") // it fails only for a flag that does not exist
}

// words returns the flags for a command that the user is told to run.
func (f *migrationFlags) words() []string {
	return append(repeated("-m", f.paths), repeated("--param", f.params)...)
}

func repeated(flag string, values []string) (words []string) {
	for _, value := range values {
		words = append(words, flag, value)
	}
	return words
}

// load compiles the Migrations. With no paths it returns nil.
func (f *migrationFlags) load() (*engine.Set, error) {
	_, set, err := f.read(engine.LoadOptions{})
	return set, err
}

// read is load, and returns their documents too.
func (f *migrationFlags) read(options engine.LoadOptions) (docs []input.Document, _ *engine.Set, err error) {
	values := map[string]string{}
	for _, param := range f.params {
		name, value, ok := strings.Cut(param, "=")
		if !ok {
			return nil, nil, fmt.Errorf("--param %q: write NAME=VALUE", param)
		}
		values[name] = value
	}
	for _, path := range f.paths {
		found, err := input.Read(path)
		if err != nil {
			return nil, nil, err
		}
		// A project that has needed no Migration yet has an empty folder.
		if info, err := os.Stat(path); len(found) == 0 && err == nil && info.IsDir() && !f.isRequired {
			continue
		}
		found = slices.DeleteFunc(found, func(doc input.Document) bool { return !engine.IsMigration(doc) })
		if len(found) == 0 {
			return nil, nil, fmt.Errorf("%s: %w", path, engine.ErrNoMigration)
		}
		docs = append(docs, found...)
	}
	if docs, err = engine.WithParams(docs, values); err != nil {
		return nil, nil, fmt.Errorf("--param: %w", err)
	}
	if len(docs) == 0 {
		return nil, nil, nil
	}
	set, err := engine.Load(docs, options)
	return docs, set, err
}
