package conversion

import (
	"errors"
	"fmt"
	"io/fs"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Converter is a set of checked and compiled Migrations. It is safe for concurrent use.
type Converter engine.Set

// Func is the Go behind a call step. It changes self, the match of the step's at
// or else the whole object, in place. Whole numbers are int64 and others float64.
// It has to give the same result for the same input, and bear with absent fields:
// the API server sends a webhook partial objects.
type Func func(self map[string]any) error

// Option adjusts Load.
type Option func(*options)

type options struct {
	funcs  map[string]engine.Call
	params map[string]string
	crds   []*apiextensionsv1.CustomResourceDefinition
}

// WithFunc registers the function that `call: name` runs, and its inverse, which may be nil.
func WithFunc(name string, forward, backward Func) Option {
	return func(o *options) { o.funcs[name] = engine.Call{Forward: forward, Backward: backward} }
}

// WithCRDs gives the Converter the schemas of the converted kinds. With them the stash
// matches list elements by their list-map keys, and restores only valid values.
func WithCRDs(crds ...*apiextensionsv1.CustomResourceDefinition) Option {
	return func(o *options) { o.crds = append(o.crds, crds...) }
}

// WithParam sets one of spec.params, as --param does: value is text if the default is, and else JSON.
func WithParam(name, value string) Option {
	return func(o *options) { o.params[name] = value }
}

// Load reads the Migrations in the YAML and JSON files of fsys, in natural order,
// and skips other documents. An error names the file and the line.
func Load(fsys fs.FS, opts ...Option) (*Converter, error) {
	o := options{funcs: map[string]engine.Call{}, params: map[string]string{}}
	for _, opt := range opts {
		opt(&o)
	}
	docs, err := input.ReadFS(fsys)
	if err != nil {
		return nil, err
	}
	if docs, err = engine.WithParams(docs, o.params); err != nil {
		return nil, err
	}
	load := engine.LoadOptions{Funcs: o.funcs}
	if len(o.crds) > 0 {
		if load.Schemas, err = crd.NewSchemas(o.crds); err != nil {
			return nil, err
		}
	}
	set, err := engine.Load(docs, load)
	return (*Converter)(set), err
}

// LoadCRDs reads the CustomResourceDefinitions in the YAML and JSON files of fsys,
// and skips other documents. Like kubectl apply, it refuses an unknown field.
func LoadCRDs(fsys fs.FS) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	docs, err := input.ReadFS(fsys)
	if err != nil {
		return nil, err
	}
	crds, err := crd.FromDocumentsStrict(docs)
	if err == nil && len(crds) == 0 {
		err = errors.New("no CustomResourceDefinition found")
	}
	return crds, err
}

// Convert returns the JSON of an object at another apiVersion, such as
// "example.com/v2", exactly as the webhook would: what that version cannot hold is
// kept in an annotation. The object is taken to be in its version's latest shape.
func (c *Converter) Convert(object []byte, apiVersion string) ([]byte, error) {
	tree, err := jsontree.Parse(object)
	if err != nil {
		return nil, err
	}
	set := (*engine.Set)(c)
	if _, err := set.Serve(tree, apiVersion, set.Schemas()); err != nil {
		return nil, err
	}
	return tree.Bytes(), nil
}

// Migrate runs the Migrations within an object's own version on its JSON, as the
// migrator would, and also returns the objects that emit steps make of it. An object
// that is in the new shape already comes back with the same content.
func (c *Converter) Migrate(object []byte) (migrated []byte, emitted [][]byte, err error) {
	tree, err := jsontree.Parse(object)
	if err != nil {
		return nil, nil, err
	}
	set, gvk := (*engine.Set)(c), schema.FromAPIVersionAndKind(tree.Get("apiVersion").Text(), tree.Get("kind").Text())
	kind := set.Kind(gvk.GroupKind())
	if kind == nil {
		return nil, nil, fmt.Errorf("%s: no Migration is loaded for this kind in group %q", engine.Describe(tree), gvk.Group)
	}
	options := engine.Options{Schemas: set.Schemas()}
	kind, _ = kind.OrSettled(object, gvk.Version, options)
	result, err := kind.Migrate(object, gvk.Version, options)
	if err != nil {
		return nil, nil, err
	}
	return result.Object, result.Emitted, nil
}
