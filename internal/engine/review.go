package engine

import (
	"strings"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// A Migration's accept and schemas are for diff and test. They have no effect on an object.

// Acceptance is an entry of spec.accept.
type Acceptance struct {
	Position     Position
	Code, Reason string
	Path         objpath.Path
}

// Subschema is an entry of spec.schemas: the value at Path has the schema that Kind, of the same group, has at Source.
type Subschema struct {
	Position     Position
	Path, Source objpath.Path
	Kind         string
}

func (a argument) acceptances() (all []Acceptance, err error) {
	for i, written := range a.spec.Accept {
		entry := argument{a.compiler, input.Resolve(a.node.Content[i])}
		acceptance := Acceptance{Position: a.at(entry.node), Code: written.Code, Reason: written.Reason}
		if written.Path != "" {
			if acceptance.Path, err = entry.field("path").path(); err != nil {
				return nil, err
			}
		}
		all = append(all, acceptance)
	}
	return all, nil
}

func (a argument) subschemas() (all []Subschema, _ error) {
	if a.node == nil {
		return nil, nil
	}
	for _, p := range pairs(a.node) {
		path, err := argument{a.compiler, p.key}.path()
		if err != nil {
			return nil, err
		}
		source, err := objpath.Parse(p.value.Value)
		if err != nil || len(path) == 0 || len(source) < 2 || strings.ToLower(source[0].Name) == source[0].Name {
			return nil, a.at(p.key).errorf("schemas takes a field's path, and a kind with a path in it, as in spec.taskSpec: Task.spec")
		}
		all = append(all, Subschema{Position: a.at(p.key), Path: path, Kind: source[0].Name, Source: source[1:]})
	}
	return all, nil
}
