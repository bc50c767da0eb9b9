package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// addMoves takes in the kinds that move, and returns the versions that they arrive at.
func (c *Converter) addMoves() (versions []string) {
	c.moving = map[schema.GroupKind]int{}
	for _, m := range c.Migrations.Moves() {
		if !slices.Contains(c.kinds, m.GroupKind) {
			c.kinds = append(c.kinds, m.GroupKind)
		}
		c.moving[m.GroupKind], versions = c.histories[m.GroupKind].Included(), append(versions, m.To)
		c.destinations = append(c.destinations, m.Destination)
		from := []string{m.From}
		if kind := c.Migrations.Kind(m.GroupKind); kind != nil {
			from = append(from, kind.Versions()...)
		}
		for _, version := range from {
			gvk := m.GroupKind.WithVersion(version)
			c.steps[gvk] = coverage.Of(c.journey(gvk).Hops)
		}
	}
	c.moved = c.movedNames()
	return versions
}

// journey returns nil for a type that does not move.
func (c *Converter) journey(gvk schema.GroupVersionKind) *engine.Journey {
	age, moves := c.moving[gvk.GroupKind()]
	if !moves {
		return nil
	}
	if c.To != "" {
		return c.Migrations.Journey(gvk, age, func(schema.GroupKind) string { return c.To })
	}
	return cmp.Or(history.Journey(c.Migrations, gvk, age, c.CRDs), c.Migrations.Journey(gvk, age, nil))
}

// move is migrate for an object that goes to another kind.
func (o *object) move(journey *engine.Journey, value *jsontree.Node, partial bool) (migrated, error) {
	result, err := journey.Run(value.Bytes(), engine.Options{Partial: partial, Schemas: o.schemas})
	if err != nil {
		return migrated{}, err
	}
	if value, err = jsontree.Parse(result.Object); err != nil {
		return migrated{}, err
	}
	if target := o.schemas.Get(journey.To); target != nil && !target.Namespaced() {
		value.Get("metadata").Delete("namespace")
	}
	return migrated{value: value, result: result}, nil
}

// names holds what a kind that moves has been called, and what it is called now.
type names struct {
	old, next             schema.GroupKind
	oldPlural, nextPlural string
}

func (c *Converter) movedNames() (all []names) {
	plural := func(gk schema.GroupKind, fallback string) string {
		if definition := cmp.Or(crd.Find(c.OldCRDs, gk), crd.Find(c.CRDs, gk)); definition != nil {
			return definition.Spec.Names.Plural
		}
		guess, _ := meta.UnsafeGuessKindToResource(gk.WithVersion(""))
		return cmp.Or(fallback, guess.Resource)
	}
	for _, m := range c.Migrations.Moves() {
		n := names{old: m.GroupKind, next: c.journey(m.GroupKind.WithVersion(m.From)).To.GroupKind()}
		if n.nextPlural = plural(n.next, ""); n.old.Kind == n.next.Kind {
			n.oldPlural = plural(n.old, n.nextPlural)
		} else {
			n.oldPlural = plural(n.old, "")
		}
		all = append(all, n)
	}
	return all
}

// oldNames lists what a mapping says of a kind that has moved, by its old name.
func (j *job) oldNames(n *yaml.Node) {
	for _, moved := range j.moved {
		j.oldRule(n, moved)
		group := cmp.Or(typeOf(input.Text(n, "apiVersion"), "").Group, input.Text(n, "apiGroup"), input.Text(n, "group"))
		isReference := input.Lookup(n, "spec") == nil && input.Lookup(n, "metadata") == nil && input.Lookup(n, "plural") == nil
		if isReference && group == moved.old.Group && input.Text(n, "kind") == moved.old.Kind {
			j.manualOnce(n.Line, moved.old.Kind, fmt.Sprintf("this refers to a %s, which is now a %s", moved.old, moved.next))
		}
	}
}

// oldRule is for one of RBAC, of a webhook or of an admission policy.
func (j *job) oldRule(n *yaml.Node, moved names) {
	covers := func(gk schema.GroupKind, plural string) bool {
		isResource := func(resource string) bool {
			return resource == "*" || strings.HasPrefix(resource+"/", plural+"/") || strings.HasPrefix(resource, "*/")
		}
		return slices.Contains(textsOf(n, "apiGroups"), gk.Group) && slices.ContainsFunc(textsOf(n, "resources"), isResource)
	}
	if covers(moved.old, moved.oldPlural) && !covers(moved.next, moved.nextPlural) {
		message := fmt.Sprintf("this rule is for %s, which is now %s", moved.old.Group, moved.next.Group)
		if moved.oldPlural != moved.nextPlural {
			message = fmt.Sprintf("this rule is for %s.%s, which are now %s.%s", moved.oldPlural, moved.old.Group, moved.nextPlural, moved.next.Group)
		}
		j.manualOnce(n.Line, "", message)
	}
}

func textsOf(n *yaml.Node, key string) (texts []string) {
	if list := input.Lookup(n, key); list != nil {
		for _, element := range list.Content {
			texts = append(texts, input.Text(element))
		}
	}
	return texts
}

// oldKey lists a label, an annotation or a selector's key under the prefix of a group that has been left.
func (j *job) oldKey(key string, line int) {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	for _, moved := range j.moved {
		isOld := prefix == moved.old.Group || strings.HasSuffix(prefix, "."+moved.old.Group)
		isNew := prefix == moved.next.Group || strings.HasSuffix(prefix, "."+moved.next.Group) && len(moved.next.Group) > len(moved.old.Group)
		if hasPrefix && isOld && !isNew {
			j.manualOnce(line, "", fmt.Sprintf("the key %s is under %s, whose kinds have moved to %s: see whether the new operator still reads it", key, moved.old.Group, moved.next.Group))
		}
	}
}

// keptKeys does that for the keys of a converted object that no step has changed.
func (o *object) keptKeys(after *jsontree.Node) {
	if len(o.moved) == 0 {
		return
	}
	after.Walk(func(path objpath.Path, _ *jsontree.Node) bool {
		if len(path) > 0 {
			o.oldKey(path[len(path)-1].Name, o.lines.Of(path))
		}
		return true
	})
}

func (j *job) manualOnce(line int, kind, message string) {
	if !slices.Contains(j.Notes, Note{Code: Manual, Line: line, Object: kind, Message: message + thenIgnore}) {
		j.manual(line, kind, message)
	}
}
