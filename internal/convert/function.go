package convert

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/convert/yamledit"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// ResourceList returns the root of data if that is the input of a KRM function, and else nil.
func ResourceList(data []byte) *yaml.Node {
	if !bytes.Contains(data, []byte("ResourceList")) {
		return nil
	}
	_, root := resourceList(data)
	return root
}

func resourceList(text []byte) (input.Part, *yaml.Node) {
	parts := input.Split(text)
	if len(parts) != 1 {
		return input.Part{}, nil
	}
	roots, err := input.NewParser(StdinName).Parse(parts[0])
	if err != nil || len(roots) != 1 || input.Text(roots[0], "kind") != "ResourceList" ||
		!strings.HasPrefix(input.Text(roots[0], "apiVersion"), "config.kubernetes.io/") {
		return input.Part{}, nil
	}
	return parts[0], roots[0]
}

// FunctionConfig returns the documents in the functionConfig of a ResourceList.
func FunctionConfig(list *yaml.Node) []input.Document {
	if config := input.Lookup(list, "functionConfig"); config != nil {
		return input.Documents(StdinName, config)
	}
	return nil
}

// Reply returns the ResourceList that answers the one that f was read from: its
// notes as results, and the items as they came if any of them failed.
func Reply(f File) ([]byte, error) {
	text := f.After
	if text == nil {
		text = f.Before
	}
	part, root := resourceList(text)
	if len(f.Notes) == 0 || root == nil {
		return text, nil
	}
	list, err := yamledit.Value(root)
	if err != nil {
		return nil, err
	}
	var results []*jsontree.Node
	for _, earlier := range list.Get("results").Members() {
		results = append(results, earlier.Value)
	}
	for _, note := range f.Notes {
		severity := "info"
		if slices.Contains([]Code{Manual, Failed, Unreadable}, note.Code) {
			severity = "error"
		} else if note.Code == Dropped || note.Code == Placeholder {
			severity = "warning"
		}
		results = append(results, jsontree.NewObject(
			jsontree.Member{Key: "message", Value: jsontree.NewString(note.String())},
			jsontree.Member{Key: "severity", Value: jsontree.NewString(severity)},
		))
	}
	list.Set("results", jsontree.NewArray(results...))
	return yamledit.Edit(part, []*yaml.Node{root}, []yamledit.Change{{Value: list}})
}
