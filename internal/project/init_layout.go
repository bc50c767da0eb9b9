package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/files/release"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// findLayout looks for the CRDs, unless their paths are given.
func findLayout(given []string) (layout, error) {
	l := layout{sort: "CRDs", crds: given, jobFile: "deploy/crdshift-job.yaml"}
	if len(given) == 0 {
		// The outermost kustomization has the webhook's real Service.
		for _, dir := range []string{"config/default", "config/crd", "config/crd/bases"} {
			if names, _ := crdNames(dir); len(names) > 0 {
				return layout{sort: "a kubebuilder project", crds: []string{dir}, jobFile: "config/crdshift/job.yaml"}, nil
			}
		}
		var err error
		if l.crds, err = searchCRDs(); err != nil {
			return l, err
		}
	}
	owners := map[string]string{}
	for _, name := range l.crds {
		names, err := crdNames(name)
		if err != nil && !errors.As(err, new(release.NeedsHelmError)) {
			return l, err
		}
		l.needsHelm = l.needsHelm || err != nil
		if isChart(name) {
			l.sort, l.jobFile, l.jobFlags = "a Helm chart", filepath.ToSlash(filepath.Join(name, "templates", "crdshift-job.yaml")), []string{"--hook=helm"}
		}
		for _, crdName := range names {
			if other := owners[crdName]; other != "" && len(given) == 0 {
				return l, fmt.Errorf("the CRD %s is in both %s and %s: name what a release ships with --crd", crdName, other, name)
			}
			owners[crdName] = name
		}
	}
	if l.needsHelm && len(l.crds) > 1 && len(given) == 0 {
		return l, fmt.Errorf("there are CRDs in %s: name what a release ships with --crd", strings.Join(l.crds, ", "))
	}
	return l, nil
}

func isChart(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "Chart.yaml"))
	return err == nil
}

// crdNames takes a kustomization that does not build for an error.
func crdNames(name string) (names []string, _ error) {
	var unbuilt error
	docs, err := crd.Definitions([]string{name}, release.Reader{Note: func(note string) { unbuilt = errors.New(note) }}.Read)
	if err = cmp.Or(err, unbuilt); err != nil {
		return nil, err
	}
	crds, err := crd.FromDefinitions(docs)
	for _, c := range crds {
		names = append(names, c.Name)
	}
	return names, err
}

// notShipped are the directories whose CRDs are other projects', or for tests.
var notShipped = []string{"vendor", "node_modules", "third_party", "testdata", "test", "tests", "e2e", "hack", "examples", "docs", "target", "build", "dist", "bin"}

var definesKind = regexp.MustCompile(`(?m)(^\s*(- )?kind:|"kind"\s*:)\s*["']?(CustomResourceDefinition|` + crd.XRDKind + `)\b`)

// searchCRDs returns the charts and the directories that hold a CRD, none inside another. In the top directory it returns files.
func searchCRDs() (paths []string, _ error) {
	err := filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || slices.Contains(notShipped, entry.Name())):
			return filepath.SkipDir
		case !entry.Type().IsRegular() || !input.HasExtension(name):
			return nil
		}
		data, err := os.ReadFile(name)
		if text, _, _ := input.Decode(name, data); err == nil && definesKind.Match(text) { // what is not text is no CRD
			paths = append(paths, shippedAs(name))
		}
		return err
	})
	slices.Sort(paths)
	paths = slices.Compact(paths)
	outermost := slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		return slices.ContainsFunc(paths, func(outer string) bool { return strings.HasPrefix(name, outer+string(filepath.Separator)) })
	})
	if err == nil && len(paths) == 0 {
		err = errors.New("found no CRD below this directory: generate them first, or name them with --crd")
	}
	return outermost, err
}

// shippedAs returns the outermost chart around a file, or else its directory.
func shippedAs(file string) string {
	shipped := filepath.Dir(file)
	if shipped == "." {
		shipped = file
	}
	for dir := file; dir != "."; {
		if dir = filepath.Dir(dir); isChart(dir) {
			shipped = dir
		}
	}
	return shipped
}
