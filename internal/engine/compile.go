package engine

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// compiler turns one document's steps into actions.
type compiler struct {
	source
	options   LoadOptions
	spec      v1alpha1.MigrationSpec
	migration *Migration
	params    *jsontree.Node
	blocks    map[string]*block
	shared    map[string][]*compiler // who defines each block name
}

// argument is the value under an action's key, as written.
type argument struct {
	*compiler
	node *yaml.Node
}

// compileAction returns an action and its inverse, either of which may be nil.
func (a argument) compileAction(name string, s *v1alpha1.Step) (forward, inverse action, err error) {
	switch name {
	case "remove":
		return compileRemove(a)
	case "add":
		inverse, forward, err = compileRemove(a)
	case "move":
		return compileMove(a, s.Move)
	case "copy":
		return compileCopy(a, s.Copy)
	case "default":
		return compileDefault(a)
	case "map":
		return compileMap(a)
	case "negate":
		return compileNegate(a, s.Negate)
	case "finalizer":
		return compileFinalizer(a, s.Finalizer)
	case "cast":
		return compileCast(a, s.Cast)
	case "wrap":
		return compileWrap(a)
	case "unwrap":
		inverse, forward, err = compileWrap(a)
	case "mapToList":
		return compileMapToList(a, s.MapToList)
	case "listToMap":
		inverse, forward, err = compileMapToList(a, s.ListToMap)
	case "filter":
		return compileFilter(a)
	case "dropZero":
		return compileDropZero(a)
	case "set":
		return compileSet(a)
	case "require":
		return compileRequire(a, s.Require)
	case "emit":
		return compileEmit(a)
	case "call":
		return compileCall(a, s.Call)
	case "steps":
		return compileSteps(a, s.Steps)
	case "use":
		return compileUse(a, s.Use)
	case "todo":
		return compileTodo(a, s.Todo)
	}
	return forward, inverse, err
}

func (c *compiler) compileInto(b *block, steps []v1alpha1.Step) error {
	for i := range steps {
		s, err := c.compileStep(&steps[i])
		if err != nil {
			return err
		}
		b.steps = append(b.steps, s)
	}
	return nil
}

func (c *compiler) compileStep(written *v1alpha1.Step) (*step, error) {
	node := c.steps[written]
	s := &step{position: c.at(node), only: written.Only}
	for _, p := range pairs(node) {
		var err error
		switch a := (argument{c, p.value}); p.key.Value {
		case "at":
			s.at, err = a.path()
		case "when":
			s.when, err = a.condition()
		case "stash":
			s.forgets = !*written.Stash
		case "only":
			if s.only != v1alpha1.Forward && s.only != v1alpha1.Backward {
				err = a.errorf("only is %q, and has to be forward or backward", s.only)
			}
		default:
			if s.name != "" {
				return nil, c.at(p.key).errorf("one step has both %s and %s: start each with its own dash", s.name, p.key.Value)
			}
			s.name = p.key.Value
			s.forward, s.inverse, err = a.compileAction(s.name, written)
		}
		if err != nil {
			return nil, err
		}
	}
	if s.name == "" {
		return nil, s.position.errorf("the step has no action, such as remove or move")
	}
	return s, nil
}

// field returns the argument under a key. Its node is nil if there is none.
func (a argument) field(key string) argument { return argument{a.compiler, child(a.node, key)} }

func (a argument) errorf(format string, args ...any) error {
	return a.at(a.node).errorf(format, args...)
}

func (a argument) path() (objpath.Path, error) {
	path, err := objpath.Parse(a.node.Value)
	if err != nil {
		return nil, a.errorf("%w", err)
	}
	return path, nil
}

// Unquoted, these are booleans to kubectl and text to most editors.
var ambiguousWord = regexp.MustCompile(`^(y|Y|yes|Yes|YES|n|N|no|No|NO|on|On|ON|off|Off|OFF)$`)

// literal reads a JSON value.
func (a argument) literal() (*jsontree.Node, error) {
	if n := findAmbiguousWord(a.node); n != nil {
		return nil, a.at(n).errorf("%s could be text or a boolean: write %q, or else true or false", n.Value, n.Value)
	}
	text, err := input.NodeJSON(a.node)
	if err != nil {
		return nil, a.errorf("%s", strings.TrimSpace(err.Error()))
	}
	value, err := jsontree.Parse(text)
	if err != nil {
		return nil, a.errorf("%w", err)
	}
	return value, nil
}

func findAmbiguousWord(n *yaml.Node) *yaml.Node {
	if n = input.Resolve(n); n.Kind == yaml.ScalarNode && n.Style == 0 && ambiguousWord.MatchString(n.Value) {
		return n
	}
	for _, c := range n.Content {
		if found := findAmbiguousWord(c); found != nil {
			return found
		}
	}
	return nil
}
