package convert

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/convert/kustomize"
	"github.com/crdshift/crdshift/internal/files/input"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Source is a file to convert.
type Source struct {
	Name string
	// real is the file's path with no links in it.
	real string
	// outside is true if a link leads out of the tree to it.
	outside bool
	// root is the real path of the directory that was named, or "".
	root string
	// isForeign is true for a file of another format than YAML and JSON.
	isForeign bool
	// fault is why it will not be read.
	fault *Note
}

var (
	templateExtensions = []string{".tpl", ".tmpl", ".gotmpl", ".j2", ".jinja", ".template"}
	skippedDirs        = []string{".git", ".hg", ".svn", ".jj"}
)

type finder struct {
	exclude []string
	sources []Source
	seen    map[string]int
}

// Find returns the files at paths, each once, and directories' in natural order.
func Find(paths []string, exclude []string) ([]Source, error) {
	for _, pattern := range exclude {
		if _, err := filepath.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("--exclude %s: %w", pattern, err)
		}
	}
	f := finder{seen: map[string]int{}, exclude: exclude}
	for _, path := range paths {
		if path == Stdin {
			f.add(Source{Name: Stdin, real: Stdin})
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		switch real := kustomize.RealPath(path); {
		case f.excludes(path):
		case info.IsDir():
			f.walk(path, real, real)
		default:
			// A shell's * names links too. The tree is then where the link is, or where the command runs.
			isInside := kustomize.Within(kustomize.RealPath(filepath.Dir(path)), real) || kustomize.Within(kustomize.RealPath("."), real)
			isForeign := input.IsArchive(path) || slices.Contains(languageExtensions, filepath.Ext(path))
			f.add(Source{Name: path, real: real, outside: !isInside, isForeign: isForeign})
		}
	}
	return f.sources, nil
}

// excludes reports whether a pattern matches any run of names in path.
func (f *finder) excludes(path string) bool {
	names := strings.Split(filepath.ToSlash(filepath.Clean(path)), "/")
	for _, pattern := range f.exclude {
		pattern = filepath.ToSlash(filepath.Clean(pattern))
		for end := strings.Count(pattern, "/") + 1; end <= len(names); end++ {
			if matched, _ := filepath.Match(pattern, strings.Join(names[end-strings.Count(pattern, "/")-1:end], "/")); matched {
				return true
			}
		}
	}
	return false
}

func (f *finder) walk(dir, realDir, root string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		f.add(Source{Name: dir, real: realDir, fault: &Note{Code: Unreadable, Message: err.Error()}})
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return input.CompareNatural(a.Name(), b.Name()) })
	for _, entry := range entries {
		s := Source{Name: filepath.Join(dir, entry.Name()), real: filepath.Join(realDir, entry.Name()), root: root}
		s.isForeign = !input.HasExtension(s.Name) && !kustomize.IsFileName(entry.Name()) && !hasTemplateExtension(s.Name)
		switch {
		case f.excludes(s.Name) || slices.Contains(skippedDirs, entry.Name()):
		case entry.IsDir():
			f.walk(s.Name, s.real, root)
		case entry.Type()&fs.ModeSymlink != 0:
			f.link(s)
		case entry.Type().IsRegular():
			f.add(s)
		}
	}
}

func (f *finder) link(s Source) {
	info, err := os.Stat(s.Name)
	s.real = kustomize.RealPath(s.Name)
	switch s.outside = !kustomize.Within(s.root, s.real); {
	case err != nil && !s.isForeign:
		s.fault = &Note{Code: Skipped, Message: "the link leads nowhere"}
	case err == nil && info.IsDir() && s.outside:
		s.fault = &Note{Code: Skipped, Message: "the link leads out of the tree: name " + s.real + " itself to convert it"}
	case err != nil || !info.Mode().IsRegular():
		return
	}
	f.add(s)
}

func hasTemplateExtension(name string) bool {
	return slices.Contains(templateExtensions, filepath.Ext(name))
}

func (f *finder) add(s Source) {
	if i, seen := f.seen[s.real]; seen {
		if f.sources[i].isForeign && !s.isForeign { // a link gives it a name that says YAML
			f.sources[i].Name, f.sources[i].isForeign = s.Name, false
		}
		f.sources[i].outside = f.sources[i].outside && s.outside
		return
	}
	f.seen[s.real], f.sources = len(f.sources), append(f.sources, s)
}

// role returns what the file's name and place say about it.
func (s Source) role() Role {
	if s.Name == Stdin {
		return Role{}
	}
	return Role{Dir: filepath.Dir(s.real), Template: hasTemplateExtension(s.Name) || inChart(s.real)}
}

func inChart(path string) bool {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) != "templates" {
			continue
		}
		if _, err := os.Stat(filepath.Join(filepath.Dir(dir), "Chart.yaml")); err == nil {
			return true
		}
	}
	return false
}
