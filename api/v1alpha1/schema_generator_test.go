package v1alpha1

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// schema is the part of JSON Schema, draft 7, that the types need.
type schema struct {
	Schema               string             `json:"$schema,omitempty"`
	Title                string             `json:"title,omitempty"`
	Description          string             `json:"description,omitempty"`
	Ref                  string             `json:"$ref,omitempty"`
	AllOf                []*schema          `json:"allOf,omitempty"`
	Type                 []string           `json:"type,omitempty"`
	Enum                 []string           `json:"enum,omitempty"`
	Items                *schema            `json:"items,omitempty"`
	Required             []string           `json:"required,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	AdditionalProperties any                `json:"additionalProperties,omitempty"` // a schema, or false
	OneOf                []*schema          `json:"oneOf,omitempty"`
	Definitions          map[string]*schema `json:"definitions,omitempty"`
}

// What the Go types cannot say, by TYPE.FIELD or TYPE.
var (
	// YAML reads CEL such as true or 3 as other than a string.
	celFields = []string{"Step.When", "Step.Set", "Default.CEL", "Filter.Keep", "Require.Rule"}
	constants = map[string]string{"Migration.APIVersion": APIVersion, "Migration.Kind": Kind}
	// Exactly one of a type's keys, but for these, has to be there.
	notAlternatives = map[string][]string{"Step": {"at", "when", "only", "stash"}, "Default": {"path"}}
)

type generator struct {
	comments    map[string]string   // by TYPE.FIELD
	enums       map[string][]string // by TYPE
	definitions map[string]*schema
}

func generateSchema(t *testing.T, of reflect.Type) *schema {
	g := generator{comments: map[string]string{}, enums: map[string][]string{}, definitions: map[string]*schema{}}
	sources, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range sources {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		ast.Inspect(file, g.read)
	}
	root := g.object(of)
	root.Schema, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "crdshift "+of.Name(), g.definitions
	return root
}

// read collects the comments of fields, and the constants of each string type.
func (g generator) read(node ast.Node) bool {
	switch spec := node.(type) {
	case *ast.TypeSpec:
		if structure, ok := spec.Type.(*ast.StructType); ok {
			for _, field := range structure.Fields.List {
				for _, name := range field.Names {
					g.comments[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
				}
			}
		}
	case *ast.ValueSpec:
		if typeName, ok := spec.Type.(*ast.Ident); ok && len(spec.Values) == 1 {
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
				value, _ := strconv.Unquote(literal.Value)
				g.enums[typeName.Name] = append(g.enums[typeName.Name], value)
			}
		}
	}
	return true
}

func (g generator) object(t reflect.Type) *schema {
	s := &schema{Type: []string{"object"}, Properties: map[string]*schema{}, AdditionalProperties: false}
	for field := range t.Fields() {
		name := t.Name() + "." + field.Name
		key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		property := g.value(field.Type, slices.Contains(celFields, name))
		if property.Ref != "" { // Draft 7 ignores whatever stands beside a reference.
			property = &schema{AllOf: []*schema{property}}
		}
		if rest, ok := strings.CutPrefix(g.comments[name], field.Name+" "); ok {
			property.Description = key + " " + rest
		}
		if value, ok := constants[name]; ok {
			property.Enum = []string{value}
		}
		if s.Properties[key] = property; options == "" {
			s.Required = append(s.Required, key)
		}
		if others, ok := notAlternatives[t.Name()]; ok && !slices.Contains(others, key) {
			s.OneOf = append(s.OneOf, &schema{Required: []string{key}})
		}
	}
	return s
}

func (g generator) value(t reflect.Type, isCEL bool) *schema {
	switch t.Kind() {
	case reflect.Pointer:
		return g.value(t.Elem(), isCEL)
	case reflect.Struct:
		if _, begun := g.definitions[t.Name()]; !begun {
			g.definitions[t.Name()] = nil
			g.definitions[t.Name()] = g.object(t)
		}
		return &schema{Ref: "#/definitions/" + t.Name()}
	case reflect.Slice:
		return &schema{Type: []string{"array", "null"}, Items: g.value(t.Elem(), isCEL)}
	case reflect.Map:
		return &schema{Type: []string{"object"}, AdditionalProperties: g.value(t.Elem(), isCEL)}
	case reflect.String:
		if isCEL {
			return &schema{Type: []string{"string", "boolean", "number", "null"}}
		}
		return &schema{Type: []string{"string"}, Enum: g.enums[t.Name()]}
	case reflect.Bool:
		return &schema{Type: []string{"boolean"}}
	case reflect.Int:
		return &schema{Type: []string{"integer"}}
	case reflect.Interface:
		return &schema{}
	default:
		panic("the schema generator has no case for " + t.String())
	}
}
