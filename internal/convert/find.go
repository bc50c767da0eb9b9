package convert

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/input"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Source is a file to convert.
type Source struct {
	Name string
	role Role
	// real is the file's path with no links in it.
	real string
	// outside is true if a link leads out of the tree to it.
	outside bool
	// fault is why it will not be read.
	fault *Note
}

var (
	kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
	templateExtensions = []string{".tpl", ".tmpl", ".gotmpl", ".j2", ".jinja", ".template"}
	skippedDirs        = []string{".git", ".hg", ".svn", ".jj"}
)

type finder struct {
	exclude []string
	sources []Source
	seen    map[string]int
	// patches holds the real paths of the patches that the kustomizations in the scanned directories apply.
	patches, scanned map[string]bool
}

// Find returns the files at paths, each once, and directories' in natural order.
func Find(paths []string, exclude []string) ([]Source, error) {
	for _, pattern := range exclude {
		if _, err := filepath.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("--exclude %s: %w", pattern, err)
		}
	}
	f := finder{seen: map[string]int{}, patches: map[string]bool{}, scanned: map[string]bool{}, exclude: exclude}
	for _, path := range paths {
		if path == Stdin {
			f.add(Source{Name: Stdin, real: Stdin})
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		switch real := realPath(path); {
		case f.excludes(path):
		case info.IsDir():
			f.walk(path, real, real)
		default:
			// A shell's * names links too. The tree is then where the link is, or where the command runs.
			f.add(Source{Name: path, real: real, outside: !within(realPath(filepath.Dir(path)), real) && !within(realPath("."), real)})
		}
	}
	for i, s := range f.sources {
		f.sources[i].role.Patch = f.patches[s.real]
	}
	return f.sources, nil
}

// realPath resolves as much of a path as exists.
func realPath(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

func within(root, path string) bool {
	rel, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(rel)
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
		s := Source{Name: filepath.Join(dir, entry.Name()), real: filepath.Join(realDir, entry.Name())}
		wanted := input.HasExtension(s.Name) || slices.Contains(kustomizationNames, entry.Name()) || hasTemplateExtension(s.Name)
		switch {
		case f.excludes(s.Name) || slices.Contains(skippedDirs, entry.Name()):
		case entry.IsDir():
			f.walk(s.Name, s.real, root)
		case entry.Type()&fs.ModeSymlink != 0:
			f.link(s, root, wanted)
		case entry.Type().IsRegular() && wanted:
			f.add(s)
		}
	}
}

func (f *finder) link(s Source, root string, wanted bool) {
	info, err := os.Stat(s.Name)
	s.real = realPath(s.Name)
	switch s.outside = !within(root, s.real); {
	case err != nil && wanted:
		s.fault = &Note{Code: Skipped, Message: "the link leads nowhere"}
	case err == nil && info.IsDir() && s.outside:
		s.fault = &Note{Code: Skipped, Message: "the link leads out of the tree: name " + s.real + " itself to convert it"}
	case err != nil || !info.Mode().IsRegular() || !wanted:
		return
	}
	f.add(s)
}

func hasTemplateExtension(name string) bool {
	return slices.Contains(templateExtensions, filepath.Ext(name))
}

func (f *finder) add(s Source) {
	if i, seen := f.seen[s.real]; seen {
		f.sources[i].outside = f.sources[i].outside && s.outside
		return
	}
	if s.Name != Stdin && s.fault == nil {
		s.role = Role{Dir: filepath.Dir(s.real), Template: hasTemplateExtension(s.Name) || inChart(s.real)}
		f.scan(s.role.Dir)
	}
	f.seen[s.real], f.sources = len(f.sources), append(f.sources, s)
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

// scan reads the kustomizations in dir and above it, which are those that can
// apply a file in dir, so that a patch is known for one even if named alone.
func (f *finder) scan(dir string) {
	for ; !f.scanned[dir]; dir = filepath.Dir(dir) {
		f.scanned[dir] = true
		for _, name := range kustomizationNames {
			docs, _ := input.Read(filepath.Join(dir, name)) // mostly absent; if broken, it is reported where it is converted
			for _, doc := range docs {
				for _, key := range []string{"patches", "patchesStrategicMerge"} {
					if list := input.Lookup(doc.Node, key); list != nil {
						for _, entry := range list.Content {
							f.patches[realPath(filepath.Join(dir, input.Text(entry)+input.Text(entry, "path")))] = true
						}
					}
				}
			}
		}
	}
}
