package crd

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type props = apiextensionsv1.JSONSchemaProps

// ExpansionFormat is the format version of Expansion.
const ExpansionFormat = 1

// Deprecated starts the description of each node that an expansion has added or widened.
const Deprecated = "Deprecated, and converted by crdshift: "

// Expansion is the value of marks.ExpandedAnnotation. Package expansion makes it.
type Expansion struct {
	Format int `json:"format"`
	// First and Last are the digests of the Migrations between which old shapes are accepted.
	First string `json:"first"`
	Last  string `json:"last"`
	// Nodes holds, for each version and path, the release's own schema. That of a stub is null.
	Nodes map[string]map[string]*apiextensionsv1.JSONSchemaProps `json:"nodes"`
}

// ReadExpansion returns what a CRD's annotation says, or nil if it has none. c may be nil.
func ReadExpansion(c *apiextensionsv1.CustomResourceDefinition) (*Expansion, error) {
	if c == nil || c.Annotations[marks.ExpandedAnnotation] == "" {
		return nil, nil
	}
	var e Expansion
	if err := json.Unmarshal([]byte(c.Annotations[marks.ExpandedAnnotation]), &e); err != nil {
		return nil, fmt.Errorf("CRD %s: annotation %s is damaged: %w", c.Name, marks.ExpandedAnnotation, err)
	}
	if e.Format != ExpansionFormat {
		return nil, fmt.Errorf("CRD %s: annotation %s has format %d, and this crdshift reads format %d: use a newer crdshift", c.Name, marks.ExpandedAnnotation, e.Format, ExpansionFormat)
	}
	return &e, nil
}

// IsExpanded is true only if the schemas bear the annotation out. Whoever applies other schemas leaves that behind.
func IsExpanded(c *apiextensionsv1.CustomResourceDefinition) bool {
	e, _ := ReadExpansion(c) // one that cannot be read is for the loaders to report
	if e == nil {
		return false
	}
	for version, nodes := range e.Nodes {
		for text := range nodes {
			path, err := objpath.Parse(text)
			if err != nil || !isDeprecated(NodeAt(RootOf(c, version), path)) {
				return false
			}
		}
	}
	return true
}

func isDeprecated(node *props) bool {
	return node != nil && strings.HasPrefix(node.Description, Deprecated)
}

// Contracted returns a CRD as its release has it, without what an expansion has added. The
// result shares memory with c, and is c itself if that has no such annotation.
func Contracted(c *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinition {
	e, _ := ReadExpansion(c)
	if e == nil {
		return c
	}
	out := *c
	out.Annotations = maps.Clone(c.Annotations)
	delete(out.Annotations, marks.ExpandedAnnotation)
	out.Spec.Versions = append([]apiextensionsv1.CustomResourceDefinitionVersion{}, c.Spec.Versions...)
	for version, nodes := range e.Nodes {
		for text, own := range nodes {
			if path, err := objpath.Parse(text); err == nil && len(path) > 0 && isDeprecated(NodeAt(RootOf(&out, version), path)) {
				Version(&out, version).Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: WithNode(RootOf(&out, version), path, own)}
			}
		}
	}
	return &out
}
