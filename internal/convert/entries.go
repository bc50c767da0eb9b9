package convert

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/convert/yamledit"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// rewriteEntries converts the inline patches of a kustomization, and the versions in its selectors. It touches only
// the entries that select local objects, since those are converted with it. It returns nil if nothing changes.
func (j *job) rewriteEntries(root *yaml.Node) *yamledit.Change {
	if len(j.role.Entries) == 0 || j.masked != nil || j.seal != "" {
		return nil
	}
	value, err := yamledit.Value(root)
	if err != nil {
		return nil
	}
	j.rewritten = map[*yaml.Node]string{}
	var visit func(n *yaml.Node, path objpath.Path, entry int)
	visit = func(n *yaml.Node, path objpath.Path, entry int) {
		if entry == 0 && j.role.Entries[n.Line] && isEntryPath(path, root) {
			entry = n.Line
		}
		if n = input.Resolve(n); entry > 0 && j.rewrite(n, path, value) {
			j.editedEntries = append(j.editedEntries, entry)
		}
		switch n.Kind {
		case yaml.SequenceNode:
			for i, element := range n.Content {
				visit(element, path.Join(objpath.At(i)), entry)
			}
		case yaml.MappingNode:
			fields, _ := input.Entries(n) // Value has read them
			for _, field := range fields {
				visit(field.Value, path.Join(objpath.Key(field.Name)), entry)
			}
		}
	}
	if visit(root, nil, 0); len(j.rewritten) == 0 {
		return nil
	}
	return &yamledit.Change{Value: value}
}

// isEntryPath is true for an element of a list, and for a transformer's whole configuration.
func isEntryPath(path objpath.Path, root *yaml.Node) bool {
	if len(path) == 0 {
		return input.Text(root, "apiVersion") == "builtin"
	}
	return path[len(path)-1].Kind == objpath.Index
}

// rewrite changes the node at a path of document if it is a patch or a selector, and reports whether it did.
func (j *job) rewrite(n *yaml.Node, path objpath.Path, document *jsontree.Node) bool {
	if len(path) == 0 {
		return false
	}
	key, text := path[len(path)-1].Name, ""
	switch {
	case n.Kind == yaml.ScalarNode && (key == "patch" || len(path) == 2 && path[0].Name == "patchesStrategicMerge"):
		text = j.inlinePatch(n)
	case n.Kind == yaml.MappingNode && (key == "target" || key == "select" || key == "source"):
		text = j.selectedVersion(n)
		n, path = input.Lookup(n, "version"), path.Join(objpath.Key("version"))
	}
	if text == "" {
		return false
	}
	j.rewritten[n] = text
	parent, last := document.Find(path[:len(path)-1]), path[len(path)-1]
	if last.Kind == objpath.Index {
		members := slices.Clone(parent.Members())
		members[last.Index].Value = jsontree.NewString(text)
		parent.SetMembers(members)
	} else {
		parent.Set(last.Name, jsontree.NewString(text))
	}
	return true
}

// inlinePatch returns the converted text of a strategic merge patch, or "" if it stays.
func (j *job) inlinePatch(n *yaml.Node) string {
	if !j.namesKind(n.Value) {
		return ""
	}
	patch := j.Text(j.Name, []byte(n.Value), Role{Patch: true})
	if !patch.Changed || patch.Has(Manual) {
		return ""
	}
	j.changesSecret = j.changesSecret || patch.changesSecret
	for _, note := range patch.Notes {
		note.Line = n.Line
		j.Notes = append(j.Notes, note)
	}
	return string(patch.After)
}

// selectedVersion returns the version that a selector has to name, or "" if it stays.
// One that selects by a pattern, or may select a kind that is not converted, stays.
func (j *job) selectedVersion(selector *yaml.Node) (to string) {
	version := input.Text(selector, "version")
	if !versionName.MatchString(version) {
		return ""
	}
	for _, gk := range j.kinds {
		group, gvk := input.Text(selector, "group"), gk.WithVersion(version)
		if input.Text(selector, "kind") == gk.Kind && (group == gk.Group || group == "") && j.journey(gvk) == nil && j.target(gvk) != version {
			to = j.target(gvk)
		}
	}
	return to
}
