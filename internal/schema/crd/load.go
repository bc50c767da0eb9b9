package crd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/json"

	"github.com/crdshift/crdshift/internal/files/input"
)

// Load reads the CRDs in files and directories, in the order given. A path
// that holds no CRD is an error.
func Load(paths ...string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	docs, err := Documents(paths, input.Read)
	if err != nil {
		return nil, err
	}
	return FromDocuments(docs)
}

// FromDocumentsStrict is FromDocuments for CRDs that are to be installed. Like kubectl apply, it refuses
// an unknown field: a misspelt one would take a subresource or a rule off the cluster.
func FromDocumentsStrict(docs []input.Document) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	return decodeAll(docs, refuseUnknown)
}

// Documents returns the CRDs among what read finds at each path. A path that holds none is an error.
func Documents(paths []string, read func(path string) ([]input.Document, error)) ([]input.Document, error) {
	return documents(paths, read, isCRD)
}

// Definitions is Documents for CRDs and XRDs.
func Definitions(paths []string, read func(path string) ([]input.Document, error)) ([]input.Document, error) {
	return documents(paths, read, func(doc input.Document) bool { return isCRD(doc) || IsXRD(doc) })
}

func documents(paths []string, read func(path string) ([]input.Document, error), isWanted func(input.Document) bool) ([]input.Document, error) {
	var all []input.Document
	for _, path := range paths {
		docs, err := read(path)
		if err != nil {
			return nil, err
		}
		if docs = slices.DeleteFunc(docs, func(doc input.Document) bool { return !isWanted(doc) }); len(docs) == 0 {
			return nil, fmt.Errorf("%s: holds no CustomResourceDefinition", path)
		}
		all = append(all, docs...)
	}
	return all, nil
}

// FromDocuments decodes the CRDs among docs, with the API server's defaults
// applied, and skips every other document. A CRD may repeat only with the
// same spec.
func FromDocuments(docs []input.Document) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	return decodeAll(docs, func(input.Document, []error) error { return nil })
}

func decodeAll(docs []input.Document, onUnknown func(input.Document, []error) error) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	type sighting struct {
		file string
		line int
		crd  *apiextensionsv1.CustomResourceDefinition
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	seen := map[string]sighting{}
	// A document takes as much memory as its CRD. Unless the caller keeps it, it can go once it is decoded.
	pending := slices.Clone(docs)
	for i, doc := range pending {
		pending[i] = input.Document{}
		if !isCRD(doc) {
			continue
		}
		c, err := decode(doc, onUnknown)
		if err != nil {
			return nil, err
		}
		first, repeated := seen[c.Name]
		if !repeated {
			seen[c.Name] = sighting{doc.File, doc.Line, c}
			crds = append(crds, c)
		} else if !equality.Semantic.DeepEqual(first.crd.Spec, c.Spec) {
			return nil, fmt.Errorf("%s:%d: CRD %s differs from the one at %s:%d; give only one of them",
				doc.File, doc.Line, c.Name, first.file, first.line)
		}
	}
	return crds, nil
}

func isCRD(doc input.Document) bool {
	return doc.Kind == "CustomResourceDefinition" && strings.HasPrefix(doc.APIVersion, apiextensionsv1.GroupName+"/")
}

func decode(doc input.Document, onUnknown func(input.Document, []error) error) (*apiextensionsv1.CustomResourceDefinition, error) {
	if want := apiextensionsv1.SchemeGroupVersion.String(); doc.APIVersion != want {
		return nil, fmt.Errorf("%s:%d: this CRD is %s, which Kubernetes no longer serves; convert it to %s",
			doc.File, doc.Line, doc.APIVersion, want)
	}
	data, err := doc.JSON()
	if err != nil {
		return nil, err
	}
	c := &apiextensionsv1.CustomResourceDefinition{}
	unknown, err := json.UnmarshalStrict(data, c, json.DisallowUnknownFields)
	if err != nil {
		return nil, fmt.Errorf("%s:%d: not a valid CRD: %w", doc.File, doc.Line, err)
	}
	if err := onUnknown(doc, unknown); err != nil {
		return nil, err
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(c)
	if err := checkComplete(c); err != nil {
		return nil, fmt.Errorf("%s:%d: CRD %q is incomplete: %w", doc.File, doc.Line, c.Name, err)
	}
	if _, err := ReadExpansion(c); err != nil {
		return nil, fmt.Errorf("%s:%d: %w", doc.File, doc.Line, err)
	}
	return c, nil
}

// checkComplete refuses what the rest of crdshift cannot work with, such as a
// kustomize patch that lies beside the CRD it applies to.
func checkComplete(c *apiextensionsv1.CustomResourceDefinition) error {
	switch {
	case c.Name == "":
		return errors.New("it has no metadata.name")
	case c.Spec.Group == "" || c.Spec.Names.Kind == "" || c.Spec.Names.Plural == "":
		return errors.New("it needs spec.group, spec.names.kind and spec.names.plural (if it is a kustomize patch, give the built CRD)")
	}
	stored := 0
	for i := range c.Spec.Versions {
		v := &c.Spec.Versions[i]
		if v.Storage {
			stored++
		}
		if Version(c, v.Name) != v {
			return fmt.Errorf("it lists version %q twice", v.Name)
		}
		if !c.Spec.PreserveUnknownFields && (v.Schema == nil || v.Schema.OpenAPIV3Schema == nil) {
			return fmt.Errorf("version %q has no schema.openAPIV3Schema", v.Name)
		}
	}
	if stored != 1 {
		return fmt.Errorf("exactly one of spec.versions needs storage: true, and %d have it", stored)
	}
	return nil
}
