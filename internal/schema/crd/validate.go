package crd

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Validate returns what the API server would hold against creating obj, with
// its status: the schema, list types, embedded resources, labels, annotations,
// the scale subresource's fields and CEL rules. It does not ask for a name.
// The server prunes and defaults first; so should the caller.
//
// The server's own strategy type is not used because it links etcd's client.
func (s *Schema) Validate(obj map[string]any) field.ErrorList { return s.validate(obj, nil) }

// ValidateUpdate is Validate with the rules that read oldSelf. Unlike the API server
// from 1.30 on, it lets nothing invalid pass for being unchanged.
func (s *Schema) ValidateUpdate(obj, old map[string]any) field.ErrorList { return s.validate(obj, old) }

func (s *Schema) validate(obj map[string]any, old any) field.ErrorList {
	validator, err := s.validatorAt(nil)
	if err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}
	// The checks are bounded by the object's size and CEL's cost budget.
	ctx := context.Background()
	errs := slices.Concat(
		validateMetadata(obj),
		validation.ValidateCustomResource(nil, obj, validator),
		s.validateScale(obj),
		objectmeta.Validate(ctx, nil, obj, s.structural, false),
		listtype.ValidateListSetsAndMaps(nil, s.structural, obj),
	)
	if rules := s.rules(); rules != nil && !slices.ContainsFunc(errs, blocksRules) {
		broken, _ := rules.Validate(ctx, nil, s.structural, obj, old, celconfig.RuntimeCELCostBudget)
		errs = append(errs, broken...)
	}
	// The libraries walk maps, so their order changes from run to run.
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	return errs
}

// validatorAt returns the OpenAPI validator for a path at which At finds a node.
func (s *Schema) validatorAt(p objpath.Path) (validation.SchemaValidator, error) {
	node, err := s.openAPI()
	if err != nil {
		return nil, err
	}
	for _, segment := range p {
		if property, ok := node.Properties[segment.Name]; ok && segment.Kind == objpath.Field {
			node = &property
		} else if node.Items != nil {
			node = node.Items.Schema
		} else {
			node = node.AdditionalProperties.Schema
		}
	}
	return validation.NewSchemaValidatorFromOpenAPI(node), nil
}

// blocksRules reports whether the API server skips CEL rules after err, since
// they are compiled on the assumption that types and sizes hold.
func blocksRules(err *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, err.Type)
}

func validateMetadata(obj map[string]any) field.ErrorList {
	path := field.NewPath("metadata")
	meta, found, err := objectmeta.GetObjectMeta(obj, false)
	if err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	if !found {
		return nil
	}
	return append(metav1validation.ValidateLabels(meta.Labels, path.Child("labels")),
		apivalidation.ValidateAnnotations(meta.Annotations, path.Child("annotations"))...)
}

func (s *Schema) validateScale(obj map[string]any) field.ErrorList {
	if s.scale == nil {
		return nil
	}
	var errs field.ErrorList
	for _, jsonPath := range []string{s.scale.SpecReplicasPath, s.scale.StatusReplicasPath} {
		path := strings.TrimPrefix(jsonPath, ".")
		replicas, _, err := unstructured.NestedInt64(obj, strings.Split(path, ".")...)
		if err != nil {
			errs = append(errs, field.Invalid(field.NewPath(path), field.OmitValueType{}, err.Error()))
		} else if replicas < 0 || replicas > math.MaxInt32 {
			errs = append(errs, field.Invalid(field.NewPath(path), replicas, fmt.Sprintf("should be a replica count from 0 to %d", math.MaxInt32)))
		}
	}
	return errs
}
