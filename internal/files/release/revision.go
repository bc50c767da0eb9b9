package release

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/crdshift/crdshift/internal/files/git"
	"github.com/crdshift/crdshift/internal/files/input"
)

// ErrNotInRevision says that a commit has nothing at a path.
var ErrNotInRevision = errors.New("that revision has no such file or directory")

// readRevision reads REF:PATH.
func (r Reader) readRevision(ref, name string) ([]input.Document, error) {
	files, inner, err := git.Resolve(ref, name)
	if err != nil {
		return nil, fmt.Errorf("%s:%s is no file, and cannot be read from Git: %w", ref, name, err)
	}
	info, err := files.Stat(inner)
	if err != nil {
		return nil, fmt.Errorf("%s:%s: %w", ref, inner, ErrNotInRevision)
	}
	if !info.IsDir() {
		return readFile(ref+":"+inner, func() (fs.File, error) { return files.Open(inner) })
	}
	below, err := fs.Sub(files, inner)
	if err != nil {
		return nil, err
	}
	return r.readFolder(tree{below, ref + ":" + inner}, revisionFiles{filesys.MakeFsInMemory(), files}, "/"+inner)
}

// revisionFiles shows kustomize a commit, with the repository's root at /. A build only reads.
type revisionFiles struct {
	filesys.FileSystem
	files *git.Tree
}

func inRevision(name string) string {
	return cmp.Or(strings.TrimPrefix(path.Join("/", filepath.ToSlash(name)), "/"), ".")
}

func (f revisionFiles) Exists(name string) bool {
	_, err := f.files.Stat(inRevision(name))
	return err == nil
}

func (f revisionFiles) IsDir(name string) bool {
	info, err := f.files.Stat(inRevision(name))
	return err == nil && info.IsDir()
}

func (f revisionFiles) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	clean := path.Join("/", filepath.ToSlash(name))
	switch {
	case f.IsDir(clean):
		return filesys.ConfirmedDir(clean), "", nil
	case f.Exists(clean):
		return filesys.ConfirmedDir(path.Dir(clean)), path.Base(clean), nil
	}
	return "", "", &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

func (f revisionFiles) ReadFile(name string) ([]byte, error) {
	return fs.ReadFile(f.files, inRevision(name))
}
