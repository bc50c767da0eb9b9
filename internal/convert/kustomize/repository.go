package kustomize

import (
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/files/input"
)

// Filter chooses the objects that are of interest.
type Filter struct {
	// Text is a quick test of a whole file, and Kind the exact one.
	Text func([]byte) bool
	Kind func(schema.GroupVersionKind) bool
	// EditedKind returns the kind that an object has once its file is edited.
	EditedKind func(schema.GroupVersionKind) string
}

// repository reads each kustomization and each manifest once.
type repository struct {
	filter Filter
	// kustomizations has nil for a directory with none.
	kustomizations map[string]*kustomization
	flux           []*kustomization
	objects        map[string][]*Object
	contents       map[*kustomization]*content
	// open holds the kustomizations that are being read, to end a cycle.
	open map[*kustomization]bool
}

// Trees returns those that use any of the files. dirs are the directories that the files were found in.
//
// An overlay is rarely above its base. So where the files have anything to do with kustomize, it
// searches the whole Git repository that each is in, or with no repository the directories.
func Trees(files, dirs []string, filter Filter) (trees []*Tree) {
	r := &repository{
		filter: filter, kustomizations: map[string]*kustomization{}, objects: map[string][]*Object{},
		contents: map[*kustomization]*content{}, open: map[*kustomization]bool{},
	}
	for _, top := range r.topsToSearch(files, dirs) {
		walk(top, func(path string, entry fs.DirEntry) bool {
			if IsFileName(entry.Name()) {
				r.kustomization(filepath.Dir(path))
			}
			if input.HasExtension(path) && entry.Type().IsRegular() {
				r.flux = append(r.flux, readFlux(path, top)...)
			}
			return true
		})
	}
	for _, tree := range r.allTrees() {
		if slices.ContainsFunc(files, func(file string) bool { return tree.Files[file] }) {
			trees = append(trees, tree)
		}
	}
	return trees
}

// topsToSearch also reads the kustomizations above each file.
func (r *repository) topsToSearch(files, dirs []string) (tops []string) {
	topOf := map[string]string{}
	for _, file := range files {
		dir := filepath.Dir(file)
		if _, known := topOf[dir]; !known {
			topOf[dir] = repositoryTop(dir, dirs)
		}
		isUsed := false
		for above := range ancestors(dir) {
			isUsed = r.kustomization(above) != nil || isUsed
		}
		if top := topOf[dir]; top != "" && !slices.Contains(tops, top) && (isUsed || len(readFlux(file, top)) > 0) {
			tops = append(tops, top)
		}
	}
	return tops
}

func ancestors(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
	}
}

// repositoryTop returns that of the Git repository around dir, or the outermost of dirs around it, or "".
func repositoryTop(dir string, dirs []string) (top string) {
	for above := range ancestors(dir) {
		if _, err := os.Lstat(filepath.Join(above, ".git")); err == nil {
			return above
		}
		if slices.Contains(dirs, above) {
			top = above
		}
	}
	return top
}

// walk visits what is below top, and enters a directory if visit returns true. It passes over what it cannot read.
func walk(top string, visit func(path string, entry fs.DirEntry) bool) {
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == top {
			return nil
		}
		isWanted := entry.Name() != ".git" && entry.Name() != "node_modules" && visit(path, entry)
		if entry.IsDir() && !isWanted {
			return filepath.SkipDir
		}
		return nil
	})
}

func (r *repository) kustomization(dir string) *kustomization {
	k, known := r.kustomizations[dir]
	if !known {
		k = readKustomization(dir)
		r.kustomizations[dir] = k
	}
	return k
}

// allTrees returns one for each Flux Kustomization, and for each kustomization that nothing else includes.
func (r *repository) allTrees() (trees []*Tree) {
	for _, k := range r.flux {
		if k.resources = []string{k.dir}; r.kustomization(k.dir) == nil {
			k.resources = r.generatedResources(k.dir)
		}
		trees = append(trees, r.newTree(k, true))
	}
	var found []*kustomization
	for _, dir := range slices.Sorted(maps.Keys(r.kustomizations)) {
		if k := r.kustomizations[dir]; k != nil {
			found = append(found, k)
			r.contentOf(k)
		}
	}
	included := map[string]bool{}
	for _, k := range slices.Concat(r.flux, slices.Collect(maps.Values(r.kustomizations))) {
		if k != nil {
			for _, path := range slices.Concat(k.resources, k.components) {
				included[path] = true
			}
		}
	}
	for _, k := range found {
		if !included[k.dir] {
			trees = append(trees, r.newTree(k, false))
		}
	}
	return trees
}

// objectsIn returns the wanted objects of a file.
func (r *repository) objectsIn(path string) []*Object {
	objects, known := r.objects[path]
	if !known {
		text, _ := readText(path)
		objects = r.parseObjects(path, text)
		r.objects[path] = objects
	}
	return objects
}

func (r *repository) parseObjects(path string, text []byte) (objects []*Object) {
	if !r.filter.Text(text) {
		return nil
	}
	parser := input.NewParser(path)
	for _, part := range input.Split(text) {
		if input.CheckObjectSizes(path, part) != nil {
			continue
		}
		found, _ := input.Collect(parser, part, func(doc input.Document) (*Object, error) {
			gvk := schema.FromAPIVersionAndKind(doc.APIVersion, doc.Kind)
			name, namespace := input.Text(doc.Node, "metadata", "name"), input.Text(doc.Node, "metadata", "namespace")
			return &Object{File: path, Line: doc.Line, Type: gvk, Name: name, Namespace: namespace}, nil
		})
		objects = append(objects, slices.DeleteFunc(found, func(o *Object) bool { return !r.filter.Kind(o.Type) })...)
	}
	return objects
}
