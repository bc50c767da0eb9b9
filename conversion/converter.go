package conversion

import (
	"errors"
	"io/fs"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/input"
	"github.com/crdshift/crdshift/internal/jsontree"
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

type options struct{ funcs map[string]engine.Call }

// WithFunc registers the function that `call: name` runs, and its inverse, which may be nil.
func WithFunc(name string, forward, backward Func) Option {
	return func(o *options) { o.funcs[name] = engine.Call{Forward: forward, Backward: backward} }
}

// Load reads the Migrations in the YAML and JSON files of fsys, in natural order,
// and skips other documents. An error names the file and the line.
func Load(fsys fs.FS, opts ...Option) (*Converter, error) {
	o := options{funcs: map[string]engine.Call{}}
	for _, opt := range opts {
		opt(&o)
	}
	docs, err := input.ReadFS(fsys)
	if err != nil {
		return nil, err
	}
	set, err := engine.Load(docs, engine.LoadOptions{Funcs: o.funcs})
	return (*Converter)(set), err
}

// LoadCRDs reads the CustomResourceDefinitions in the YAML and JSON files of fsys,
// and skips other documents.
func LoadCRDs(fsys fs.FS) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	docs, err := input.ReadFS(fsys)
	if err != nil {
		return nil, err
	}
	crds, err := crd.FromDocuments(docs)
	if err == nil && len(crds) == 0 {
		err = errors.New("no CustomResourceDefinition found")
	}
	return crds, err
}

// Convert returns the JSON of an object at another apiVersion, such as
// "example.com/v2", exactly as the webhook would: what that version cannot hold is
// kept in an annotation, and Migrations within one version do not run.
func (c *Converter) Convert(object []byte, apiVersion string) ([]byte, error) {
	tree, err := jsontree.Parse(object)
	if err != nil {
		return nil, err
	}
	if _, err := (*engine.Set)(c).Serve(tree, apiVersion, nil); err != nil {
		return nil, err
	}
	return tree.Bytes(), nil
}
