package expansion

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	props      = apiextensionsv1.JSONSchemaProps
)

// Expansion is a CRD that takes old shapes, and what its webhook has to be sent.
type Expansion struct {
	// CRD is the target itself if no write can be told to be in an old shape.
	CRD *apiextensionsv1.CustomResourceDefinition
	// Notes say which old manifests it does not help.
	Notes []string

	versions []*version
}

// IsEmpty reports whether there is no write to send to a webhook. e may be nil.
func (e *Expansion) IsEmpty() bool { return e == nil || len(e.versions) == 0 }

// Expand returns the expansion of target. kind is as it is for the objects of old, and either may be nil.
//
// It accepts the shapes from before the Migrations that old does not include, and those that old
// accepts itself. If there are none of either, it accepts those of the whole history.
func Expand(kind *engine.Kind, old, target *apiextensionsv1.CustomResourceDefinition) (*Expansion, error) {
	target = crd.Contracted(target)
	e := &Expansion{CRD: target}
	span, ok := e.chooseSpan(kind, old)
	if !ok {
		return e, nil
	}
	expanded := target.DeepCopy()
	record := crd.Expansion{Format: crd.ExpansionFormat, First: span.First.Digest, Last: span.Last.Digest, Nodes: map[string]map[string]*props{}}
	for i, own := range expanded.Spec.Versions {
		shapes := span.Shapes(own.Name)
		if !own.Served || len(shapes.Hops) == 0 || own.Schema == nil {
			continue
		}
		v, err := newVersion(span, shapes, crd.RootOf(old, own.Name), target, own.Name)
		if err != nil {
			return nil, fmt.Errorf("CRD %s cannot take the old shape of %s: %w", target.Name, own.Name, err)
		}
		e.Notes = append(e.Notes, v.notes...)
		if len(v.signs) > 0 {
			e.versions = append(e.versions, v)
			expanded.Spec.Versions[i].Schema.OpenAPIV3Schema, record.Nodes[own.Name] = v.expanded, v.replaced
		}
	}
	if e.IsEmpty() {
		return e, nil
	}
	text, err := json.Marshal(record)
	metav1.SetMetaDataAnnotation(&expanded.ObjectMeta, marks.ExpandedAnnotation, string(text))
	if err = errors.Join(err, apivalidation.ValidateAnnotationsSize(expanded.Annotations)); err != nil {
		return nil, fmt.Errorf("CRD %s: the schemas of its retyped fields have to fit an annotation: %w", target.Name, err)
	}
	e.CRD = expanded
	return e, nil
}

func (e *Expansion) chooseSpan(kind *engine.Kind, old *definition) (Span, bool) {
	if kind == nil {
		return Span{}, false
	}
	age := kind.Included()
	if standing, _ := crd.ReadExpansion(old); standing != nil { // whoever has loaded it has reported any damage
		if first := Find(kind, standing.First); first != nil {
			age = min(age, first.Age()-1)
		} else {
			age = 0
			e.Notes = append(e.Notes, "the old CRD accepts shapes from before the given Migrations, and this one does not: give the whole folder to keep them")
		}
	}
	if _, ok := SpanAfter(kind, age); !ok {
		age = 0
	}
	// A name that is in use again cannot be taken in its old sense.
	settled := kind.Including(age).Settled().Included()
	for _, reuse := range history.Reused(kind.Including(age), e.CRD) {
		settled = max(settled, reuse.Migration.Age())
	}
	if settled > age {
		e.Notes = append(e.Notes, fmt.Sprintf("manifests from before the Migration at %s are not converted, since a name that it gives up is in use", kind.Migrations[settled-1].Position))
	}
	return SpanAfter(kind, settled)
}

// version is the expansion of one version.
type version struct {
	*Shapes
	name string
	// old may be nil, or expanded itself, or as new as target.
	old, target, expanded *props
	// schema is target, compiled.
	schema    *crd.Schema
	hasStatus bool
	// replaced is for crd.Expansion.Nodes.
	replaced map[string]*props
	signs    []sign
	route    Route
	notes    []string
}

func newVersion(span Span, shapes *Shapes, old *props, target *definition, name string) (*version, error) {
	schema, err := crd.NewSchema(target, name)
	if err != nil {
		return nil, err
	}
	root, subresources := crd.RootOf(target, name), crd.Version(target, name).Subresources
	v := &version{
		Shapes: shapes, name: name, old: old, target: root, expanded: root, schema: schema, replaced: map[string]*props{},
		hasStatus: subresources != nil && subresources.Status != nil, route: NewRoute(span, shapes, schema),
	}
	if err := v.widenRetyped(); err != nil {
		return nil, err
	}
	v.addStubs()
	v.findOldValues()
	v.noteUnseen()
	slices.Sort(v.notes)
	v.notes = slices.Compact(v.notes)
	return v, nil
}
