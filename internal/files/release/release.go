// Package release finds the CRDs of a release as it is shipped: in a file, a folder, a chart or a kustomization,
// on disk or in Git.
package release

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

const crdKind = "CustomResourceDefinition"

// Reader reads releases.
type Reader struct {
	// Note is told what has had to be left aside.
	Note func(string)
	// Helm, if it is set, renders a path that is a chart.
	Helm *Helm
}

// Read returns the documents at a path, or at least all CRDs and XRDs among them, packed.
// A path that is not on disk and has a colon is REF:PATH, in Git.
func (r Reader) Read(name string) ([]input.Document, error) {
	info, err := os.Stat(name)
	ref, inner, hasRef := strings.Cut(name, ":")
	switch {
	case err != nil && hasRef && ref != "" && !filepath.IsAbs(name) && !strings.HasPrefix(inner, "//"):
		return r.readRevision(ref, inner)
	case err != nil:
		return nil, err
	case !info.IsDir():
		return readFile(name, func() (fs.File, error) { return os.Open(name) })
	}
	return r.readFolder(tree{os.DirFS(name), name}, filesys.MakeFsOnDisk(), name)
}

// readFolder takes the folder twice: as a tree, and as dir among all the files that a kustomization may name.
func (r Reader) readFolder(t tree, around filesys.FileSystem, dir string) ([]input.Document, error) {
	switch {
	case t.isChart(".") && r.Helm != nil:
		return r.Helm.render(t)
	case t.isChart(".") || !t.isKustomization():
		return t.read(".")
	}
	docs, err := kustomize(t.name, around, dir)
	if err == nil {
		return docs, nil
	}
	if plain, plainErr := t.read("."); plainErr == nil && areWhole(plain) {
		r.Note(fmt.Sprintf("the files in %s are read as they are, with no patch, since %v", t.name, err))
		return plain, nil
	}
	return nil, err
}

func areWhole(docs []input.Document) bool {
	crds, err := crd.FromDefinitions(docs)
	return err == nil && len(crds) > 0
}

// readFile also takes an archive.
func readFile(name string, open func() (fs.File, error)) ([]input.Document, error) {
	file, err := open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if input.IsArchive(name) {
		files, err := input.Unpack(name, file, func(file string) bool { return input.HasExtension(file) || path.Ext(file) == ".tpl" })
		if err != nil {
			return nil, err
		}
		return tree{files, name}.read(".")
	}
	data, err := input.ReadAll(name, file)
	if err != nil {
		return nil, err
	}
	return input.ParsePacked(name, data)
}

func namesDefinition(text []byte) bool {
	return bytes.Contains(text, []byte(crdKind)) || bytes.Contains(text, []byte(crd.XRDKind))
}

// tree is a folder or an archive.
type tree struct {
	files fs.FS
	name  string
}

func (t tree) shown(file string) string { return filepath.Join(t.name, file) }

// read returns the documents of the files below dir that name a CRD. Others need not even be YAML.
func (t tree) read(dir string) (docs []input.Document, _ error) {
	err := t.walk(dir, func(file string, text []byte) error {
		found, err := t.parse(file, text)
		docs = append(docs, found...)
		return err
	}, func(chart string) error {
		found, err := t.readChart(chart)
		docs = append(docs, found...)
		return err
	})
	return docs, err
}

func (t tree) parse(file string, text []byte) ([]input.Document, error) {
	if !namesDefinition(text) {
		return nil, nil
	}
	return input.ParsePacked(t.shown(file), text)
}

// walk visits the YAML and JSON files below dir in natural order, and a chart as a whole. It skips what input.Read does.
func (t tree) walk(dir string, visit func(file string, text []byte) error, visitChart func(dir string) error) error {
	if t.isChart(dir) {
		return visitChart(dir)
	}
	return t.walkIn(dir, visit, visitChart)
}

func (t tree) walkIn(dir string, visit func(file string, text []byte) error, visitChart func(dir string) error) error {
	entries, err := input.List(t.files, dir, t.shown)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch name := entry.Path; {
		case entry.IsDir:
			err = t.walk(name, visit, visitChart)
		case input.IsArchive(name) && path.Base(dir) == "charts":
			err = visitChart(name)
		case input.HasExtension(name) || strings.HasSuffix(name, ".tpl") && strings.Contains("/"+name, "/templates/"):
			err = t.visitFile(name, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t tree) visitFile(name string, visit func(file string, text []byte) error) error {
	file, err := t.files.Open(name)
	if err != nil {
		return fmt.Errorf("%s: %w", t.shown(name), errors.Unwrap(err))
	}
	defer file.Close()
	data, err := input.ReadAll(t.shown(name), file)
	if err != nil {
		return err
	}
	text, _, err := input.Decode(t.shown(name), data)
	if err != nil {
		return err
	}
	return visit(name, text)
}
