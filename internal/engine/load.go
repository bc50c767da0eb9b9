package engine

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// LoadOptions holds what Migration files cannot.
type LoadOptions struct {
	// Funcs are the functions that call steps name.
	Funcs map[string]Call
	// AllowTodo loads a scaffold with open decisions. Its todo steps do nothing.
	AllowTodo bool
	// Schemas, which may be nil, are kept for those who have only the Set.
	Schemas Schemas
}

// ErrNoMigration is Load's error for documents among which there is no Migration.
var ErrNoMigration = errors.New("no Migration found: a Migration has apiVersion " + v1alpha1.APIVersion + " and kind " + v1alpha1.Kind)

// Migration is one compiled document.
type Migration struct {
	Name      string
	Position  Position
	GroupKind schema.GroupKind
	From, To  string
	// Destination is the kind that a move leads to, and else empty.
	Destination schema.GroupKind
	// Digest changes when its steps do, or what they are for.
	Digest     string
	Accept     []Acceptance
	Subschemas []Subschema

	// setDigest is that of a Set which ends with it.
	setDigest string
	// paramsDigest is that of its parameters' values, or "" if it has none.
	paramsDigest string
	steps        *block
	// forgets is true if a step has stash: false.
	forgets bool
	place
}

// Within reports whether m changes one version in place.
func (m *Migration) Within() bool { return m.From == m.To && !m.IsMove() }

// IsMigration reports whether a document is meant as a Migration, rightly written or not.
func IsMigration(doc input.Document) bool {
	return strings.HasPrefix(doc.APIVersion, "crdshift.dev") ||
		doc.Kind == v1alpha1.Kind && (doc.APIVersion == "" || strings.Contains(doc.APIVersion, "crdshift"))
}

// Load checks and compiles the Migrations among docs, and skips the rest.
func Load(docs []input.Document, options LoadOptions) (*Set, error) {
	var compilers []*compiler
	shared := map[string][]*compiler{}
	digest, set := sha256.New(), &Set{schemas: options.Schemas}
	for _, doc := range docs {
		if !IsMigration(doc) {
			continue
		}
		c, err := readMigration(doc)
		if err != nil {
			return nil, err
		}
		c.options, c.shared = options, shared
		for name := range c.blocks {
			shared[name] = append(shared[name], c)
		}
		text, err := doc.JSON()
		if err != nil {
			return nil, err
		}
		tree, err := jsontree.Parse(text)
		if err != nil {
			return nil, err
		}
		document, err := stored(doc)
		if err != nil {
			return nil, err
		}
		digest.Write(text)
		set.digest, set.documents = fmt.Sprintf("%x", digest.Sum(nil)[:8]), append(set.documents, document)
		if params := tree.Get("spec", "params"); params != nil {
			c.migration.paramsDigest = digestOf(params)
		}
		c.migration.Digest, c.migration.setDigest = digestOfSteps(tree.Get("spec")), set.digest
		compilers = append(compilers, c)
	}
	if len(compilers) == 0 {
		return nil, ErrNoMigration
	}
	for _, c := range compilers {
		if err := c.compileAll(); err != nil {
			return nil, err
		}
	}
	for _, c := range compilers {
		if err := errors.Join(c.migration.check(), set.add(c.migration)); err != nil {
			return nil, err
		}
		c.migration.forgets = slices.ContainsFunc(c.migration.AllEffects(), func(e Effect) bool { return e.Forgets })
	}
	for _, kind := range set.kinds {
		kind.findRoutes()
	}
	return set, nil
}

func readMigration(doc input.Document) (*compiler, error) {
	c := &compiler{source: source{file: doc.File, steps: map[*v1alpha1.Step]*yaml.Node{}}, blocks: map[string]*block{}}
	root := input.Resolve(doc.Node)
	if doc.APIVersion != v1alpha1.APIVersion || doc.Kind != v1alpha1.Kind {
		return nil, c.at(root).errorf("this crdshift reads apiVersion %s with kind %s, not %q with %q", v1alpha1.APIVersion, v1alpha1.Kind, doc.APIVersion, doc.Kind)
	}
	ownKeysWin(root)
	if err := c.checkSyntax(root); err != nil {
		return nil, err
	}
	var file v1alpha1.Migration
	if err := c.decode(root, "a Migration", reflect.ValueOf(&file).Elem()); err != nil {
		return nil, err
	}
	c.spec = file.Spec
	destination := schema.GroupKind{Group: cmp.Or(c.spec.ToGroup, c.spec.Group), Kind: cmp.Or(c.spec.ToKind, c.spec.Kind)}
	for _, f := range []struct {
		key, example string
		problems     []string
	}{
		{"group", `example.com, or "" for the core group`, groupProblems(c.spec.Group)},
		{"kind", "Widget", validation.IsDNS1035Label(strings.ToLower(c.spec.Kind))},
		{"toGroup", "example.org", groupProblems(destination.Group)},
		{"toKind", "Gadget", validation.IsDNS1035Label(strings.ToLower(destination.Kind))},
		{"from", "v1alpha1", validation.IsDNS1035Label(c.spec.From)},
		{"to", "v1", validation.IsDNS1035Label(c.spec.To)},
	} {
		if n := child(child(root, "spec"), f.key); len(f.problems) > 0 {
			return nil, c.at(n).errorf("spec.%s is %q, and has to be a name such as %s", f.key, n.Value, f.example)
		}
	}
	c.migration = &Migration{
		Name: file.Metadata.Name, Position: c.at(root), From: c.spec.From, To: c.spec.To,
		GroupKind: schema.GroupKind{Group: c.spec.Group, Kind: c.spec.Kind}, steps: &block{},
	}
	if destination != c.migration.GroupKind {
		c.migration.Destination = destination
	} else if c.spec.ToGroup+c.spec.ToKind != "" {
		return nil, c.at(child(root, "spec")).errorf("spec.toGroup and spec.toKind name the objects' own group and kind: leave them out, or name another")
	}
	for name := range c.spec.Blocks {
		c.blocks[name] = &block{name: name}
	}
	spec := argument{c, child(root, "spec")}
	var paramsErr, acceptErr, schemasErr error
	c.params, paramsErr = spec.field("params").readParams()
	c.migration.Accept, acceptErr = spec.field("accept").acceptances()
	c.migration.Subschemas, schemasErr = spec.field("schemas").subschemas()
	return c, errors.Join(paramsErr, acceptErr, schemasErr)
}

// digestOfSteps leaves out what may change without making the Migration another.
func digestOfSteps(spec *jsontree.Node) string {
	for _, key := range []string{"accept", "schemas", "params"} {
		spec.Delete(key)
	}
	return digestOf(spec)
}

func (c *compiler) compileAll() error {
	for _, name := range slices.Sorted(maps.Keys(c.blocks)) {
		if err := c.compileInto(c.blocks[name], c.spec.Blocks[name]); err != nil {
			return err
		}
	}
	return c.compileInto(c.migration.steps, c.spec.Steps)
}

// groupProblems allows the core group, whose name is empty. A Migration for "core" would match no object.
func groupProblems(group string) []string {
	switch group {
	case "":
		return nil
	case "core":
		return []string{"no such group"}
	}
	return validation.IsDNS1123Subdomain(group)
}
