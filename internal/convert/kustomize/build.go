package kustomize

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/crdshift/crdshift/internal/files/input"
)

// Built is an object as a build prints it.
type Built struct {
	Source *Object
	JSON   []byte
}

// ErrBuild has no detail, since kustomize's errors may quote a Secret.
var ErrBuild = errors.New("kustomize cannot build it")

// building guards kustomize's OpenAPI schema, which is global.
var building sync.Mutex

// Build returns the wanted objects of the tree. It reads a file from edited if that has its path.
// Remote bases, Helm charts and plugins are left out.
func (t *Tree) Build(edited map[string][]byte) (built []Built, err error) {
	files := &localFiles{FileSystem: filesys.MakeFsOnDisk(), tree: t, edited: edited, data: map[string]bool{}}
	building.Lock()
	defer func() {
		if files.hasOpenAPI {
			openapi.ResetOpenAPI()
		}
		building.Unlock()
		if cause := recover(); cause != nil { // it panics on some malformed patches
			built, err = nil, ErrBuild
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // as Flux builds
	resources, err := krusty.MakeKustomizer(options).Run(files, t.Dir)
	if err != nil {
		return nil, ErrBuild
	}
	inFile := map[string][]*Object{}
	for _, o := range t.Objects {
		inFile[o.File] = append(inFile[o.File], o)
	}
	for _, r := range resources.Resources() {
		if source := t.sourceOf(r, inFile); source != nil {
			if err := r.SetOrigin(nil); err != nil {
				return nil, ErrBuild
			}
			data, err := r.MarshalJSON()
			if err != nil {
				return nil, ErrBuild
			}
			built = append(built, Built{source, data})
		}
	}
	return built, nil
}

// sourceOf returns the document that a built object comes from: the one of its file
// and kind whose name is the longest part of the built name. It is nil for one that is not wanted.
func (t *Tree) sourceOf(r *resource.Resource, inFile map[string][]*Object) (source *Object) {
	origin, err := r.GetOrigin()
	if err != nil || origin == nil {
		return nil
	}
	best := 0
	for _, o := range inFile[resolve(t.Dir, origin.Path)] {
		score := 1
		if strings.Contains(r.GetName(), o.Name) {
			score += 2 * len(o.Name)
			if o.Namespace == r.GetNamespace() {
				score++
			}
		}
		if (o.Type.Kind == r.GetKind() || t.filter.EditedKind(o.Type) == r.GetKind()) && score > best {
			source, best = o, score
		}
	}
	return source
}

// localFiles gives kustomize the edited files, and each kustomization in a form that names only local files.
type localFiles struct {
	filesys.FileSystem
	tree   *Tree
	edited map[string][]byte
	// data holds the files of generators, which need not be YAML.
	data       map[string]bool
	hasOpenAPI bool
}

func (f *localFiles) ReadFile(path string) ([]byte, error) {
	if IsFileName(filepath.Base(path)) {
		return f.kustomization(path)
	}
	if f.data[RealPath(path)] && isFile(path) {
		return f.FileSystem.ReadFile(path)
	}
	return f.yaml(path)
}

// yaml returns a file's text if it is within crdshift's limits, which kustomize does not have.
func (f *localFiles) yaml(path string) (_ []byte, err error) {
	text, isEdited := f.edited[RealPath(path)]
	if !isEdited {
		if text, err = readText(path); err != nil {
			return nil, err
		}
	}
	return text, checkLimits(path, text)
}

func checkLimits(path string, text []byte) error {
	parser := input.NewParser(path)
	for _, part := range input.Split(text) {
		if err := input.CheckObjectSizes(path, part); err != nil {
			return err
		}
		if _, err := parser.Parse(part); err != nil {
			return fmt.Errorf("not YAML: %w", err)
		}
	}
	return nil
}
