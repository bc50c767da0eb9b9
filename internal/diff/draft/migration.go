package draft

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
)

// Migration is one document.
type Migration struct {
	Name, Comment string
	From, To      schema.GroupVersionKind
	Steps         []Step
	Accept        []v1alpha1.Acceptance
}

// YAML returns the document, with a block for each shape that repeats, and the number of its todos.
func (m *Migration) YAML() (text []byte, todos int, err error) {
	steps, todos := withTodos(m.Steps)
	main, blocks := fold(steps)
	spec := m.spec()
	if len(m.Accept) > 0 {
		accept := list()
		for _, a := range m.Accept {
			accept.Content = append(accept.Content, fields("code", a.Code, "path", a.Path, "reason", a.Reason))
		}
		with(spec, "accept", accept)
	}
	with(spec, "steps", main.node())
	if len(blocks) > 0 {
		named := fields()
		for _, b := range blocks {
			with(named, b.name, b.node())
		}
		with(spec, "blocks", named)
	}
	text, err = encode(m.document(spec))
	return text, todos, err
}

func (m *Migration) spec() *yaml.Node {
	to := m.To
	if to.Group == m.From.Group {
		to.Group = ""
	}
	if to.Kind == m.From.Kind {
		to.Kind = ""
	}
	return fields("group", m.From.Group, "kind", m.From.Kind, "toGroup", to.Group, "toKind", to.Kind, "from", m.From.Version, "to", to.Version)
}

func (m *Migration) document(spec *yaml.Node) *yaml.Node {
	doc := fields("apiVersion", v1alpha1.APIVersion, "kind", v1alpha1.Kind)
	doc.HeadComment = m.Comment
	return with(with(doc, "metadata", fields("name", m.Name)), "spec", spec)
}

// Compile returns the steps as the engine runs them. The line of each one's Position is its index in Steps.
func (m *Migration) Compile() (*engine.Migration, error) {
	steps := list()
	for i, s := range m.Steps {
		if s.Acts() {
			node := s.node(nil)
			node.Line, steps.Content = i, append(steps.Content, node)
		}
	}
	set, err := engine.Load(input.Documents("the draft", m.document(with(m.spec(), "steps", steps))), engine.LoadOptions{})
	if err != nil {
		return nil, err
	}
	return set.All()[0], nil
}

// Dropping begins the Questions whose todo names every field. Others name a few.
const Dropping = "a step below drops "

// withTodos puts a todo before the first step with each Question.
func withTodos(steps []Step) (all []Step, todos int) {
	type asked struct{ question, path string }
	paths, seen := map[string][]string{}, map[asked]bool{}
	for _, s := range steps {
		if path := s.Path.String(); s.Question != "" && !seen[asked{s.Question, path}] {
			seen[asked{s.Question, path}] = true
			paths[s.Question] = append(paths[s.Question], path)
		}
	}
	for _, s := range steps {
		if named := paths[s.Question]; named != nil {
			const shown = 3
			if len(named) > shown+1 && !strings.HasPrefix(s.Question, Dropping) {
				named = append(named[:shown], fmt.Sprintf("and %d more", len(named)-shown))
			}
			all, todos = append(all, todo(strings.Join(named, ", ")+": "+s.Question)), todos+1
			delete(paths, s.Question)
		}
		if s.Acts() {
			all = append(all, s)
		}
	}
	return all, todos
}
