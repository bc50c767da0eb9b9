// Package draft holds a Migration that is being drafted, and writes it as a person would.
package draft

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Step is one step, with paths from the root. With no action it is only a Question.
type Step struct {
	// Path is its field, and To the destination of a move.
	Path, To objpath.Path
	Only     v1alpha1.Direction
	Comment  string
	// Question is what a person has to decide about it. The steps with one Question get one todo.
	Question string

	action string
	// at is where it runs. argument writes the value of the action's key, given how to write a path.
	at       objpath.Path
	argument func(path func(objpath.Path) string) *yaml.Node
}

// Ask returns a todo about a field.
func Ask(path objpath.Path, question string) Step { return Step{Path: path, Question: question} }

// Asking returns the step with a Question.
func (s Step) Asking(question string) Step {
	s.Question = question
	return s
}

// Acts is false for a step that only asks.
func (s Step) Acts() bool { return s.action != "" }

// IsLike reports whether two steps have one action and the same paths.
func (s Step) IsLike(other Step) bool {
	return s.action == other.action && slices.Equal(s.Path, other.Path) && slices.Equal(s.To, other.To)
}

// Plain returns a step that takes just a path, such as remove or unwrap.
func Plain(action string, path objpath.Path) Step {
	return Step{action: action, Path: path, argument: func(text func(objpath.Path) string) *yaml.Node { return stringNode(text(path)) }}
}

// With returns a step that takes a path and some keys, each followed by its value, such as cast.
func With(action string, path objpath.Path, keys ...string) Step {
	return Step{action: action, Path: path, argument: func(text func(objpath.Path) string) *yaml.Node {
		return fields(append([]string{"path", text(path)}, keys...)...)
	}}
}

// Cast returns a cast.
func Cast(path objpath.Path, from, to v1alpha1.Type) Step {
	return With("cast", path, "from", string(from), "to", string(to))
}

// Move returns a move within one element of the lists on the way.
func Move(from, to objpath.Path) Step {
	return Step{action: "move", at: Scope(from), Path: from, To: to, argument: func(text func(objpath.Path) string) *yaml.Node {
		return fields("from", text(from), "to", text(to))
	}}
}

// Negate returns a negate that moves the value as Move does, or with a nil to leaves it where it is.
func Negate(from, to objpath.Path) Step {
	if to == nil {
		return Step{action: "negate", Path: from, argument: func(text func(objpath.Path) string) *yaml.Node { return fields("from", text(from)) }}
	}
	step := Move(from, to)
	step.action = "negate"
	return step
}

// Map returns a map, whose table is by the old value's text.
func Map(path objpath.Path, table map[string]*jsontree.Node) Step {
	return Step{action: "map", Path: path, argument: func(text func(objpath.Path) string) *yaml.Node {
		values := fields()
		for _, from := range slices.Sorted(maps.Keys(table)) {
			with(values, from, scalarNode(table[from]))
		}
		return with(fields("path", text(path)), "values", values)
	}}
}

// Rewrite returns a set of a field to CEL, in which self is that field.
func Rewrite(path objpath.Path, cel string, only v1alpha1.Direction) Step {
	return Step{action: "set", at: path, Path: path, Only: only, argument: func(func(objpath.Path) string) *yaml.Node { return fields(".", cel) }}
}

// Default returns a default with a scalar.
func Default(path objpath.Path, value *jsontree.Node) Step {
	return Step{action: "default", Path: path, argument: func(text func(objpath.Path) string) *yaml.Node {
		return with(fields("path", text(path)), "value", scalarNode(value))
	}}
}

func todo(text string) Step {
	return Step{action: "todo", argument: func(func(objpath.Path) string) *yaml.Node { return stringNode(text) }}
}

func use(at objpath.Path, block string) Step {
	return Step{action: "use", at: at, Path: at, argument: func(func(objpath.Path) string) *yaml.Node { return stringNode(block) }}
}

// Scope returns a path up to the last list or map on the way.
func Scope(path objpath.Path) objpath.Path {
	for len(path) > 0 && path[len(path)-1].Kind == objpath.Field {
		path = path[:len(path)-1]
	}
	return path
}

// node writes the step for a block that runs at base.
func (s Step) node(base objpath.Path) *yaml.Node {
	step, self := fields(), base
	if len(s.at) > len(base) {
		step, self = fields("at", s.at[len(base):].String()), s.at
	}
	if s.Only != "" {
		with(step, "only", stringNode(string(s.Only)))
	}
	step.HeadComment = s.Comment
	return with(step, s.action, s.argument(func(path objpath.Path) string { return path[len(self):].String() }))
}
