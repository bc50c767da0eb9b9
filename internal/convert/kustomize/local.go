package kustomize

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/crdshift/crdshift/internal/files/input"
)

// kustomization returns the one at path, rewritten by localize. That of the tree's top also gets what Flux would add.
func (f *localFiles) kustomization(path string) ([]byte, error) {
	dir, k := filepath.Dir(path), &types.Kustomization{}
	isTop := dir == f.tree.Dir
	text, err := f.yaml(path)
	switch {
	case err == nil:
		err = k.Unmarshal(text)
	case isTop && f.tree.isGenerated() && filepath.Base(path) == konfig.DefaultKustomizationFileName():
		for _, resource := range f.tree.root.resources {
			relative, _ := filepath.Rel(dir, resource) // both are absolute
			k.Resources = append(k.Resources, relative)
		}
		err = nil
	}
	if err == nil && isTop && f.tree.isFlux {
		err = f.addFlux(k)
	}
	if err == nil {
		err = f.localize(k, dir)
	}
	if err != nil {
		return nil, err
	}
	k.BuildMetadata = []string{types.OriginAnnotations}
	return json.Marshal(k)
}

func (t *Tree) isGenerated() bool {
	return t.isFlux && !slices.Equal(t.root.resources, []string{t.Dir})
}

// addFlux reads the Flux object again, since its patches may have been edited.
func (f *localFiles) addFlux(k *types.Kustomization) error {
	text, err := f.yaml(f.tree.File)
	if err != nil {
		return err
	}
	index := slices.IndexFunc(readRoots(f.tree.File), func(root *yaml.Node) bool { return root.Line == f.tree.Line })
	roots := parseRoots(f.tree.File, text)
	if index < 0 || index >= len(roots) {
		return os.ErrNotExist
	}
	var object struct {
		Spec struct {
			Patches    []types.Patch
			Components []string
		}
	}
	err = decode(roots[index], &object)
	k.Patches, k.Components = append(k.Patches, object.Spec.Patches...), append(k.Components, object.Spec.Components...)
	return err
}

func decode(n *yaml.Node, out any) error {
	data, err := input.NodeJSON(n)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, out)
}

// local returns a reference in a form that kustomize cannot take for a URL or a Git repository.
func local(reference string) string {
	if reference == "" || filepath.IsAbs(reference) {
		return reference
	}
	return "./" + reference
}

// localize makes every reference of a kustomization a local one. It leaves out remote
// resources and all plugins, and replaces the deprecated fields, of which kustomize would warn.
func (f *localFiles) localize(k *types.Kustomization, dir string) error {
	k.FixKustomization()
	if err := f.gatherPatches(k, dir); err != nil {
		return err
	}
	if err := k.FixKustomizationPreMarshalling(f); err != nil {
		return err
	}
	k.Generators, k.Transformers, k.Validators, k.HelmCharts, k.HelmGlobals = nil, nil, nil, nil, nil
	for _, list := range []*[]string{&k.Resources, &k.Components, &k.Crds, &k.Configurations} {
		*list = slices.DeleteFunc(*list, func(reference string) bool { return resolve(dir, reference) == "" })
		for i, reference := range *list {
			(*list)[i] = local(reference)
		}
	}
	for i, patch := range k.Patches {
		if err := checkLimits(dir, []byte(patch.Patch)); err != nil {
			return err
		}
		k.Patches[i].Path = local(patch.Path)
	}
	for i, replacement := range k.Replacements {
		k.Replacements[i].Path = local(replacement.Path)
	}
	for i := range k.ConfigMapGenerator {
		f.localizeSources(&k.ConfigMapGenerator[i].KvPairSources, dir)
	}
	for i := range k.SecretGenerator {
		f.localizeSources(&k.SecretGenerator[i].KvPairSources, dir)
	}
	if path, found := k.OpenAPI["path"]; found {
		k.OpenAPI["path"] = local(path)
	}
	f.hasOpenAPI = f.hasOpenAPI || len(k.OpenAPI) > 0
	return nil
}

// gatherPatches puts the patches of patchesStrategicMerge and of transformers into patches, in the order in which they run.
//
//nolint:staticcheck // people's files have the deprecated fields
func (f *localFiles) gatherPatches(k *types.Kustomization, dir string) error {
	var patches []types.Patch
	for _, patch := range k.PatchesStrategicMerge {
		if resolve(dir, string(patch)) != "" {
			patches = append(patches, types.Patch{Path: string(patch)})
		} else {
			patches = append(patches, types.Patch{Patch: string(patch)})
		}
	}
	k.Patches = slices.Concat(patches, k.Patches, k.PatchesJson6902)
	k.PatchesStrategicMerge, k.PatchesJson6902 = nil, nil
	var errs []error
	for _, reference := range k.Transformers {
		text, _ := f.yaml(resolve(dir, reference)) // a directory or an inline plugin is left out
		for _, config := range parseRoots(reference, text) {
			if isPatchTransformer(config) {
				var patch types.Patch
				errs = append(errs, decode(config, &patch))
				patch.Patch = cmp.Or(patch.Patch, input.Text(config, "jsonOp"))
				k.Patches = append(k.Patches, patch)
			}
		}
	}
	return errors.Join(errs...)
}

func (f *localFiles) localizeSources(sources *types.KvPairSources, dir string) {
	for i, path := range sources.EnvSources {
		sources.EnvSources[i], f.data[resolve(dir, path)] = local(path), true
	}
	for i, source := range sources.FileSources {
		key, path, hasKey := strings.Cut(source, "=")
		if !hasKey {
			key, path = filepath.Base(source), source
		}
		sources.FileSources[i], f.data[resolve(dir, path)] = key+"="+local(path), true
	}
}
