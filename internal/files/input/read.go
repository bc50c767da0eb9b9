package input

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Read returns the documents of a file, or of the YAML and JSON files below a
// directory in natural order.
func Read(name string) ([]Document, error) { return read(name, Parse) }

// parseFunc returns the documents of one file.
type parseFunc func(name string, data []byte) ([]Document, error)

func read(name string, parse parseFunc) ([]Document, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return readDir(os.DirFS(name), ".", func(file string) string { return filepath.Join(name, file) }, parse)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return readFile(name, file, parse)
}

// ReadFS is Read for the whole of a file system.
func ReadFS(fsys fs.FS) ([]Document, error) {
	return readDir(fsys, ".", func(file string) string { return file }, Parse)
}

// Listed is a file or a directory.
type Listed struct {
	Path  string
	IsDir bool
}

// List returns what a directory holds, in natural order. It skips names that start with a dot: a mounted
// ConfigMap holds each file twice, once under ..data, and editors leave dangling links so named.
func List(fsys fs.FS, dir string, shown func(string) string) (all []Listed, _ error) {
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil {
		return nil, &Error{File: shown(dir), Cause: pathCause(err)}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return CompareNatural(a.Name(), b.Name()) })
	for _, entry := range entries {
		if name := path.Join(dir, entry.Name()); !strings.HasPrefix(entry.Name(), ".") {
			all = append(all, Listed{name, entry.IsDir() || isMountedDir(fsys, name, entry)})
		}
	}
	return all, nil
}

func readDir(fsys fs.FS, dir string, shown func(string) string, parse parseFunc) ([]Document, error) {
	entries, err := List(fsys, dir, shown)
	if err != nil {
		return nil, err
	}
	var docs []Document
	for _, entry := range entries {
		var found []Document
		switch name := entry.Path; {
		case entry.IsDir:
			found, err = readDir(fsys, name, shown, parse)
		case HasExtension(name):
			file, openErr := fsys.Open(name)
			if openErr != nil {
				return nil, &Error{File: shown(name), Cause: pathCause(openErr)}
			}
			found, err = readFile(shown(name), file, parse)
		}
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	return docs, nil
}

// isMountedDir knows the link by which a kubelet shows a subdirectory of a
// volume. Other links to directories are not followed, since they can loop.
func isMountedDir(fsys fs.FS, name string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return false
	}
	if target, err := fs.ReadLink(fsys, name); err != nil || target != "..data/"+entry.Name() {
		return false
	}
	info, err := fs.Stat(fsys, name)
	return err == nil && info.IsDir()
}

func pathCause(err error) string {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return pathErr.Err.Error()
	}
	return err.Error()
}

func readFile(name string, file fs.File, parse parseFunc) ([]Document, error) {
	defer func() { _ = file.Close() }()
	data, err := ReadAll(name, file)
	if err != nil {
		return nil, err
	}
	return parse(name, data)
}

// HasExtension reports whether a file is named as YAML or JSON, gzipped or not.
func HasExtension(name string) bool {
	ext := path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
	return ext == ".yaml" || ext == ".yml" || ext == ".json"
}

// CompareNatural orders names with their numbers by value: 0.9 before 0.10.
// Extensions count last, so that 0.9.yaml is before 0.9.1.yaml.
func CompareNatural(a, b string) int {
	return cmp.Or(compareRuns(stem(a), stem(b)), strings.Compare(a, b))
}

func stem(name string) string {
	if !HasExtension(name) {
		return name
	}
	name = strings.TrimSuffix(name, ".gz")
	return strings.TrimSuffix(name, path.Ext(name))
}

func compareRuns(a, b string) int {
	const digits = "0123456789"
	for a != "" && b != "" {
		restA, restB := strings.TrimLeft(a, digits), strings.TrimLeft(b, digits)
		order := cmp.Compare(a[0], b[0])
		if restA != a && restB != b {
			x, y := strings.TrimLeft(a[:len(a)-len(restA)], "0"), strings.TrimLeft(b[:len(b)-len(restB)], "0")
			order = cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
		} else {
			restA, restB = a[1:], b[1:]
		}
		if order != 0 {
			return order
		}
		a, b = restA, restB
	}
	return cmp.Compare(len(a), len(b))
}
