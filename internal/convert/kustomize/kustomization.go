// Package kustomize finds which files of a repository kustomize puts together, and builds them from memory.
// It runs no plugin and fetches nothing. All its paths are absolute, with their links resolved.
package kustomize

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/crdshift/crdshift/internal/files/input"
)

// kustomization is a kustomization file, or the spec of one of Flux's Kustomization objects.
type kustomization struct {
	// file holds it at line. Its paths lead from dir.
	file, dir string
	line      int
	node      *yaml.Node
	// resources and components are the local files and directories.
	resources, components []string
	// hasRemote is true if some of its objects come from a URL, a Helm chart or a generator plugin.
	hasRemote bool
	entries   []*Entry
}

// Entry is a patch, a replacement or a variable: a part of a kustomization that selects objects.
type Entry struct {
	// File holds it, from Line to LastLine.
	File           string
	Line, LastLine int
	// PatchFile is the file that it applies, or "".
	PatchFile string
	// HasTarget is true if selectors choose its objects. If not, the patch names them.
	HasTarget bool
	// SelectsVersion is true if a selector has a version.
	SelectsVersion bool

	selectors []*yaml.Node
	inline    string
}

// IsFileName reports whether kustomize reads a file of this name as a kustomization.
func IsFileName(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

// RealPath resolves as much of a path as exists.
func RealPath(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// resolve returns "" for a reference to something that is not on the disk.
func resolve(dir, reference string) string {
	if reference == "" {
		return ""
	}
	if !filepath.IsAbs(reference) {
		reference = filepath.Join(dir, reference)
	}
	if _, err := os.Stat(reference); err != nil {
		return ""
	}
	return RealPath(reference)
}

// readRoots returns the documents of a file, or none: a broken file is reported where it is converted.
func readRoots(path string) []*yaml.Node {
	text, _ := readText(path)
	return parseRoots(path, text)
}

func parseRoots(path string, text []byte) (roots []*yaml.Node) {
	parser := input.NewParser(path)
	for _, part := range input.Split(text) {
		if input.CheckObjectSizes(path, part) != nil {
			continue
		}
		found, _ := parser.Parse(part)
		roots = append(roots, found...)
	}
	return roots
}

func readText(path string) ([]byte, error) {
	if !isFile(path) {
		return nil, os.ErrNotExist
	}
	text, _, err := input.ReadText(path)
	return text, err
}

// readKustomization returns nil if dir has none.
func readKustomization(dir string) *kustomization {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		path := filepath.Join(dir, name)
		if roots := readRoots(path); len(roots) > 0 {
			k := &kustomization{file: RealPath(path), dir: dir, line: roots[0].Line, node: roots[0]}
			k.readLists()
			return k
		}
	}
	return nil
}

func elements(n *yaml.Node, key string) []*yaml.Node {
	if list := input.Lookup(n, key); list != nil && list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return nil
}

func (k *kustomization) readLists() {
	k.resources = k.localPaths(slices.Concat(elements(k.node, "resources"), elements(k.node, "bases")))
	k.components = k.localPaths(elements(k.node, "components"))
	for _, key := range []string{"helmCharts", "helmChartInflationGenerator", "generators"} {
		k.hasRemote = k.hasRemote || len(elements(k.node, key)) > 0
	}
	for _, key := range []string{"patchesStrategicMerge", "patches", "patchesJson6902"} {
		for _, n := range elements(k.node, key) {
			k.addPatch(k.file, n)
		}
	}
	for _, n := range elements(k.node, "replacements") {
		k.addReplacement(k.file, n)
	}
	for _, n := range elements(k.node, "vars") {
		k.addEntry(k.file, n, input.Lookup(n, "objref"))
	}
	for _, n := range elements(k.node, "transformers") {
		path := resolve(k.dir, input.Text(n))
		for _, config := range readRoots(path) {
			if isPatchTransformer(config) {
				k.addPatch(path, config)
			}
		}
	}
}

func isPatchTransformer(config *yaml.Node) bool {
	kind := input.Text(config, "kind")
	return input.Text(config, "apiVersion") == konfig.BuiltinPluginApiVersion && (kind == "PatchTransformer" || kind == "PatchJson6902Transformer")
}

func (k *kustomization) localPaths(references []*yaml.Node) (paths []string) {
	for _, n := range references {
		if path := resolve(k.dir, input.Text(n)); path != "" {
			paths = append(paths, path)
		} else {
			k.hasRemote = true
		}
	}
	return paths
}

// addPatch takes a mapping with a path or a patch, or a string that is one of these.
func (k *kustomization) addPatch(file string, n *yaml.Node) {
	e := k.addEntry(file, n, input.Lookup(n, "target"))
	if text := input.Text(n); strings.ContainsAny(text, "\n{") {
		e.inline = text
	} else {
		e.inline, e.PatchFile = input.Text(n, "patch"), resolve(k.dir, text+input.Text(n, "path"))
	}
}

func (k *kustomization) addReplacement(file string, n *yaml.Node) {
	if path := resolve(k.dir, input.Text(n, "path")); path != "" && file == k.file && path != k.file {
		for _, root := range readRoots(path) {
			if root.Kind != yaml.SequenceNode {
				root = &yaml.Node{Content: []*yaml.Node{root}}
			}
			for _, replacement := range root.Content {
				k.addReplacement(path, replacement)
			}
		}
		return
	}
	selectors := []*yaml.Node{input.Lookup(n, "source")}
	for _, target := range elements(n, "targets") {
		selectors = append(selectors, input.Lookup(target, "select"))
	}
	k.addEntry(file, n, selectors...)
}

func (k *kustomization) addEntry(file string, n *yaml.Node, selectors ...*yaml.Node) *Entry {
	e := &Entry{File: file, Line: n.Line, selectors: slices.DeleteFunc(selectors, func(s *yaml.Node) bool { return s == nil })}
	for len(n.Content) > 0 {
		n = n.Content[len(n.Content)-1]
	}
	e.LastLine, e.HasTarget = n.Line, len(e.selectors) > 0
	e.SelectsVersion = slices.ContainsFunc(e.selectors, func(s *yaml.Node) bool { return input.Text(s, "version")+input.Text(s, "apiVersion") != "" })
	k.entries = append(k.entries, e)
	return e
}
