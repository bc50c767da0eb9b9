package release

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Source is a file that holds a CRD, a patch of one, or a template of one.
type Source struct {
	Name string
	// Text is UTF-8.
	Text []byte
}

// Sources returns the files on disk from which the CRDs at some paths are made. It leaves out archives, and paths that are not on disk.
func Sources(paths []string) (all []Source, _ error) {
	add := func(name string, text []byte) error {
		if namesDefinition(text) && !slices.ContainsFunc(all, func(s Source) bool { return s.Name == name }) {
			all = append(all, Source{name, text})
		}
		return nil
	}
	for _, name := range paths {
		if err := eachSource(name, add); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func eachSource(name string, visit func(name string, text []byte) error) error {
	visitOne := func(file string) error {
		t := tree{os.DirFS(filepath.Dir(file)), filepath.Dir(file)}
		return t.visitFile(filepath.Base(file), func(_ string, text []byte) error { return visit(filepath.Clean(file), text) })
	}
	info, err := os.Stat(name)
	switch {
	case err != nil, !info.IsDir() && (input.IsArchive(name) || !info.Mode().IsRegular()):
		return nil
	case !info.IsDir():
		return visitOne(name)
	}
	t := tree{os.DirFS(name), name}
	if files := (&localFiles{FileSystem: filesys.MakeFsOnDisk()}); t.isKustomization() && !t.isChart(".") {
		if _, err := files.build(name); err == nil {
			return eachRelative(files.read, visitOne)
		}
	}
	var walk func(dir string) error
	walk = func(dir string) error {
		if input.IsArchive(dir) {
			return nil
		}
		return t.walkIn(dir, func(file string, text []byte) error { return visit(t.shown(file), text) }, walk)
	}
	return walk(".")
}

// eachRelative visits kustomize's absolute paths as seen from the working directory.
func eachRelative(files []string, visit func(string) error) error {
	here, _, err := filesys.MakeFsOnDisk().CleanedAbs(".")
	for i := 0; i < len(files) && err == nil; i++ {
		var name string
		if name, err = filepath.Rel(here.String(), files[i]); err == nil {
			err = visit(name)
		}
	}
	return err
}

// Definitions returns the CRDs, XRDs and patches of them in the file. It returns false for a template, which is not YAML.
func (s Source) Definitions() ([]input.Document, bool) {
	docs, err := input.ParsePacked(s.Name, s.Text)
	if err != nil || s.IsTemplate() {
		return nil, false
	}
	return slices.DeleteFunc(docs, func(doc input.Document) bool { return doc.Kind != crdKind && !crd.IsXRD(doc) }), true
}

// IsTemplate reports whether Helm renders the file.
func (s Source) IsTemplate() bool {
	return slices.Contains(strings.Split(filepath.ToSlash(s.Name), "/"), "templates") && bytes.Contains(s.Text, []byte("{{"))
}
