package convert

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/convert/template"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// mentions lists what another kind of document holds that is out of date: the
// patches and replacements of a kustomization, or an object among a chart's values.
func (j *job) mentions(n *yaml.Node) {
	switch n.Kind {
	case yaml.ScalarNode:
		if _, isDone := j.rewritten[n]; !isDone && strings.Contains(n.Value, "apiVersion") && j.namesKind(n.Value) {
			j.mentionsInText(n)
		}
	case yaml.MappingNode:
		j.oldNames(n)
		for i := 0; i < len(n.Content) && len(j.moved) > 0; i += 2 {
			j.oldKey(n.Content[i].Value, n.Content[i].Line)
		}
		if input.Lookup(n, "spec") != nil || input.Lookup(n, "metadata") != nil {
			j.embedded(n)
		} else {
			j.reference(n)
		}
		for _, key := range []string{"target", "select"} {
			if selector := input.Lookup(n, key); selector != nil && isPatchEntry(n) {
				j.selection(selector, n)
			}
		}
		if source := input.Lookup(n, "source"); source != nil && input.Lookup(n, "targets") != nil {
			j.selection(source, source)
		}
	}
	for _, child := range n.Content {
		j.mentions(child)
	}
}

// mentionsInText lists, at a string's own line, what the YAML or JSON in it holds.
func (j *job) mentionsInText(n *yaml.Node) {
	inner := &job{Converter: j.Converter, role: Role{Dir: j.role.Dir}}
	for _, part := range input.Split([]byte(n.Value)) {
		roots, err := input.NewParser(j.Name).Parse(part)
		switch {
		case err != nil && templateAction.Match(part.Text):
			if inner.template(part) != nil {
				inner.manual(0, inner.retypedKind(), insideDocument)
			}
		case err != nil || len(roots) == 1 && roots[0].Kind == yaml.ScalarNode: // a script, or Jsonnet
			inner.listUnread(string(part.Text), 1, "this text")
		}
		for _, root := range roots {
			if root.Kind != yaml.ScalarNode { // that would be the same text again
				inner.mentions(root)
			}
		}
	}
	for _, note := range inner.Notes {
		if note.Line = n.Line; !slices.Contains(j.Notes, note) {
			j.Notes = append(j.Notes, note)
		}
	}
}

// reference lists one to a version that is not served.
func (j *job) reference(n *yaml.Node) {
	gvk := typeOf(input.Text(n, "apiVersion"), input.Text(n, "kind"))
	isLiteral := gvk.Version != "" && !template.HasToken(gvk.Version)
	if definition := crd.Find(j.CRDs, gvk.GroupKind()); definition != nil && j.journey(gvk) == nil && isLiteral && !serves(definition, gvk.Version) {
		j.manual(n.Line, gvk.Kind, fmt.Sprintf("this refers to version %s, which the new CRD does not serve: write %s", gvk.Version, j.target(gvk)))
	}
}

func isPatchEntry(n *yaml.Node) bool {
	return slices.ContainsFunc([]string{"patch", "path", "fieldPaths"}, func(key string) bool { return input.Lookup(n, key) != nil })
}

func (j *job) namesKind(text string) bool {
	return slices.ContainsFunc(j.kinds, func(k schema.GroupKind) bool { return strings.Contains(text, k.Kind) })
}

// embedded lists an object inside another document if the steps concern it.
func (j *job) embedded(n *yaml.Node) {
	gvk := typeOf(input.Text(n, "apiVersion"), input.Text(n, "kind"))
	if !j.knows(gvk) {
		return
	}
	trial := &job{Converter: j.Converter, role: Role{Patch: true}}
	if trial.object(n, gvk) != nil || len(trial.Notes) > 0 {
		j.manual(n.Line, gvk.Kind, insideDocument)
	}
}

const insideDocument = "this patch or object is inside another document, where convert does not write"

func (j *job) retypedKind() string {
	if len(j.retyped) == 0 {
		return ""
	}
	return j.retyped[0].from.Kind
}

// selection lists a kustomize selector of an old version, or whose entry names a field that a step changes.
func (j *job) selection(selector, entry *yaml.Node) {
	// kustomize reads each part of a selector as a pattern.
	matches := func(key, value string) bool {
		pattern := input.Text(selector, key)
		matched, err := regexp.MatchString("^(?:"+pattern+")$", value)
		return pattern == "" || err == nil && matched
	}
	if input.Text(selector, "kind") == "" && input.Text(selector, "group") == "" {
		return
	}
	for _, moved := range j.moved {
		if matches("kind", moved.old.Kind) && matches("group", moved.old.Group) && (!matches("kind", moved.next.Kind) || !matches("group", moved.next.Group)) {
			j.manual(selector.Line, moved.old.Kind, fmt.Sprintf("this selects %s, and will match nothing once the objects are %s", moved.old, moved.next))
		}
	}
	for _, kind := range j.Migrations.Kinds() {
		gk := kind.GroupKind
		if !matches("kind", gk.Kind) || !matches("group", gk.Group) {
			continue
		}
		_, isDone := j.rewritten[input.Lookup(selector, "version")]
		if to := j.target(gk.WithVersion(kind.Latest())); !isDone && !matches("version", to) && slices.ContainsFunc(kind.Versions(), func(v string) bool { return matches("version", v) }) {
			j.manual(selector.Line, gk.Kind, fmt.Sprintf("this selects version %s, and will match nothing once the objects are %s", input.Text(selector, "version"), to))
		}
		for _, path := range j.fieldsOf(entry) {
			if step := j.stepThatChanges(kind, path, func(version string) bool { return matches("version", version) }); step != nil {
				j.manual(entry.Line, gk.Kind, fmt.Sprintf("this names %s, which the %s at %s changes", path, step.Action, step.Position))
			}
		}
	}
}

func (j *job) stepThatChanges(kind *engine.Kind, path objpath.Path, selected func(string) bool) *engine.Effect {
	changes := func(e engine.Effect, at objpath.Path) bool {
		return len(e.Writes()) > 0 && e.Output != engine.Filler && at.Overlaps(e.Path)
	}
	for _, version := range kind.Versions() {
		gvk := kind.GroupKind.WithVersion(version)
		if step := j.findStep(gvk, path, changes); step != nil && selected(version) {
			return step
		}
	}
	return nil
}

// fieldsOf returns the fields that a replacement or a JSON patch names.
func (j *job) fieldsOf(entry *yaml.Node) []objpath.Path {
	var paths []objpath.Path
	if field := input.Text(entry, "fieldPath"); field != "" {
		paths = append(paths, pointerPath(field, "."))
	}
	if fields := input.Lookup(entry, "fieldPaths"); fields != nil {
		for _, field := range fields.Content {
			paths = append(paths, pointerPath(input.Text(field), "."))
		}
	}
	for _, operation := range j.operations(entry) {
		for _, key := range []string{"path", "from"} {
			if pointer := input.Text(operation, key); pointer != "" {
				paths = append(paths, pointerPath(pointer, "/"))
			}
		}
	}
	return paths
}

// operations returns those of an entry's JSON patch, inline or in a file. A
// patch that cannot be read has none, and is kustomize's to report.
func (j *job) operations(entry *yaml.Node) []*yaml.Node {
	if patch := input.Lookup(entry, "patch"); patch != nil && patch.Kind == yaml.SequenceNode {
		return patch.Content
	}
	text := []byte(input.Text(entry, "patch"))
	if name := input.Text(entry, "path"); name != "" && j.role.Dir != "" {
		name = filepath.Join(j.role.Dir, name)
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			text, _, _ = input.ReadText(name)
		}
	}
	var operations []*yaml.Node
	for _, part := range input.Split(text) {
		roots, _ := input.NewParser(j.Name).Parse(part)
		for _, root := range roots {
			if root.Kind == yaml.SequenceNode {
				operations = append(operations, root.Content...)
			}
		}
	}
	return operations
}

const thenIgnore = `; a "# crdshift: ignore" line in the document says that it is done`

func (j *job) manual(line int, kind, message string) {
	j.Notes = append(j.Notes, Note{Code: Manual, Line: line, Object: kind, Message: message + thenIgnore})
}
