package crd

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Schema is one version of a CRD. It is safe for concurrent use.
//
// Its methods take objects as k8s.io/apimachinery/pkg/util/json decodes them,
// with whole numbers as int64.
type Schema struct {
	gvk        schema.GroupVersionKind
	namespaced bool
	// keepsAll is the CRD's spec.preserveUnknownFields, which survives on CRDs first created as v1beta1.
	keepsAll   bool
	scale      *apiextensionsv1.CustomResourceSubresourceScale
	structural *structuralschema.Structural

	// release is the Kubernetes to validate as, or nil for that of the libraries.
	release *utilversion.Version
	// openAPI and rules are built on first use.
	openAPI func() (*spec.Schema, error)
	rules   func() *cel.Validator
}

// NewSchema returns the schema of one version of c. That of an expanded CRD has no stubs, since none is ever stored.
func NewSchema(c *apiextensionsv1.CustomResourceDefinition, version string) (*Schema, error) {
	v := Version(Contracted(c), version)
	if v == nil {
		return nil, fmt.Errorf("CRD %s has no version %s, only %s", c.Name, version, strings.Join(VersionNames(c), ", "))
	}
	props, structural, err := compile(v)
	if err != nil {
		return nil, fmt.Errorf("CRD %s, version %s: the schema is not one that the API server accepts: %w", c.Name, version, err)
	}
	s := &Schema{
		gvk:        GroupKind(c).WithVersion(version),
		namespaced: c.Spec.Scope != apiextensionsv1.ClusterScoped,
		keepsAll:   c.Spec.PreserveUnknownFields,
		structural: structural,
		rules: sync.OnceValue(func() *cel.Validator {
			return cel.NewValidator(structural, true, celconfig.PerCallLimit)
		}),
	}
	s.openAPI = sync.OnceValues(func() (*spec.Schema, error) { return openAPIOf(props, s.release) })
	if v.Subresources != nil {
		s.scale = v.Subresources.Scale.DeepCopy()
	}
	return s, nil
}

func compile(v *apiextensionsv1.CustomResourceDefinitionVersion) (*apiextensions.JSONSchemaProps, *structuralschema.Structural, error) {
	source := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
		// The conversion below shares memory with its input, which the caller may go on to edit.
		source = v.Schema.OpenAPIV3Schema.DeepCopy()
	}
	props := &apiextensions.JSONSchemaProps{}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(source, props, nil); err != nil {
		return nil, nil, err
	}
	structural, err := structuralschema.NewStructural(props)
	if err != nil {
		return nil, nil, err
	}
	return props, structural, defaulting.PruneDefaults(structural)
}

// GroupVersionKind returns the type of the objects that s describes.
func (s *Schema) GroupVersionKind() schema.GroupVersionKind { return s.gvk }

// Namespaced reports whether the objects live in namespaces.
func (s *Schema) Namespaced() bool { return s.namespaced }

// Structural returns the schema's root, which callers must not change.
func (s *Schema) Structural() *structuralschema.Structural { return s.structural }

// Prune removes from obj what the API server would: unknown fields, whose
// paths it returns sorted, and nulls that are neither nullable nor defaulted.
func (s *Schema) Prune(obj map[string]any) []string {
	var unknown []string
	if !s.keepsAll {
		unknown = pruning.PruneWithOptions(obj, s.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
		defaulting.PruneNonNullableNullsWithoutDefaults(obj, s.structural)
	}
	// Malformed metadata is left as it is, here and below, for Validate to report.
	_, embedded := objectmeta.CoerceWithOptions(nil, obj, s.structural, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	unknown = append(unknown, embedded...)

	meta, _, inMeta, err := objectmeta.GetObjectMetaWithOptions(obj, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err == nil && len(inMeta) > 0 && objectmeta.SetObjectMeta(obj, meta) == nil {
		unknown = append(unknown, inMeta...)
	}
	slices.Sort(unknown)
	return unknown
}

// Default fills in the schema's defaults.
func (s *Schema) Default(obj map[string]any) { defaulting.Default(obj, s.structural) }
