package kustomize

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/crdshift/crdshift/internal/files/input"
)

const fluxGroup = "kustomize.toolkit.fluxcd.io/"

// readFlux returns the Flux Kustomizations in a file whose path is a directory of the repository at top.
// Flux adds the patches and components of each to the kustomization in that directory.
func readFlux(path, top string) (found []*kustomization) {
	if text, _ := readText(path); !bytes.Contains(text, []byte(fluxGroup)) {
		return nil
	}
	for _, root := range readRoots(path) {
		spec := input.Lookup(root, "spec")
		isFlux := strings.HasPrefix(input.Text(root, "apiVersion"), fluxGroup) && input.Text(root, "kind") == "Kustomization"
		if !isFlux || spec == nil || input.Text(spec, "sourceRef", "kind") != "GitRepository" {
			continue
		}
		if dir := resolve(top, "./"+input.Text(spec, "path")); dir != "" && !isFile(dir) && Within(top, dir) {
			k := &kustomization{file: path, dir: dir, line: root.Line, node: spec}
			k.readLists()
			found = append(found, k)
		}
	}
	return found
}

// Within reports whether path is dir, or below it.
func Within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// generatedResources returns what Flux applies from a directory that has no
// kustomization: each YAML file below it, and each directory that has one.
func (r *repository) generatedResources(dir string) (resources []string) {
	walk(dir, func(path string, entry fs.DirEntry) bool {
		isKustomization := entry.IsDir() && r.kustomization(path) != nil
		if ext := filepath.Ext(path); isKustomization || !entry.IsDir() && (ext == ".yaml" || ext == ".yml") {
			resources = append(resources, RealPath(path))
		}
		return !isKustomization
	})
	return resources
}
