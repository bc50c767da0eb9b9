package crd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	sigsjson "sigs.k8s.io/json"

	"github.com/crdshift/crdshift/internal/files/input"
)

// XRDKind is the kind of Crossplane's definitions, from which Crossplane makes CRDs.
const XRDKind = "CompositeResourceDefinition"

const xrdGroup = "apiextensions.crossplane.io"

// IsXRD reports whether a document is a CompositeResourceDefinition.
func IsXRD(doc input.Document) bool {
	return doc.Kind == XRDKind && strings.HasPrefix(doc.APIVersion, xrdGroup+"/")
}

// IsFromXRD reports whether a CRD stands for an XRD.
func IsFromXRD(c *apiextensionsv1.CustomResourceDefinition) bool {
	return slices.ContainsFunc(c.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == XRDKind })
}

// xrd holds the parts of an XRD that decide its CRDs.
type xrd struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Group      string                                         `json:"group"`
		Scope      string                                         `json:"scope"`
		Names      apiextensionsv1.CustomResourceDefinitionNames  `json:"names"`
		ClaimNames *apiextensionsv1.CustomResourceDefinitionNames `json:"claimNames"`
		Conversion *apiextensionsv1.CustomResourceConversion      `json:"conversion"`
		Versions   []struct {
			apiextensionsv1.CustomResourceDefinitionVersion
			Referenceable bool `json:"referenceable"`
		} `json:"versions"`
	} `json:"spec"`
}

// The fields that Crossplane adds to the spec of each sort of kind, with their types.
var (
	selectionFields = map[string]string{
		"compositionRef": "object", "compositionSelector": "object", "compositionRevisionRef": "object", "compositionRevisionSelector": "object",
		"compositionUpdatePolicy": "string", "writeConnectionSecretToRef": "object", "publishConnectionDetailsTo": "object",
	}
	legacyFields    = withFields(selectionFields, map[string]string{"claimRef": "object", "resourceRefs": "array", "environmentConfigRefs": "array"})
	claimFields     = withFields(selectionFields, map[string]string{"resourceRef": "object", "compositeDeletePolicy": "string"})
	compositeFields = map[string]string{"crossplane": "object"}
	statusFields    = map[string]string{"conditions": "array", "connectionDetails": "object", "claimConditionTypes": "array", "crossplane": "object"}
)

func withFields(some, more map[string]string) map[string]string {
	all := maps.Clone(some)
	maps.Copy(all, more)
	return all
}

// FromDefinitions is FromDocuments, and also returns the CRDs that the XRDs among docs stand for:
// that of the composite resource, and that of its claim. They are for reading, never for installing.
func FromDefinitions(docs []input.Document) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	xrds := slices.DeleteFunc(slices.Clone(docs), func(doc input.Document) bool { return !IsXRD(doc) })
	crds, err := FromDocuments(docs)
	if err != nil {
		return nil, err
	}
	for _, doc := range xrds {
		made, err := fromXRD(doc)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: not a valid XRD: %w", doc.File, doc.Line, err)
		}
		for _, c := range made {
			switch first := Find(crds, GroupKind(c)); {
			case first == nil:
				crds = append(crds, c)
			case IsFromXRD(first) && !reflect.DeepEqual(first.Spec, c.Spec):
				return nil, fmt.Errorf("%s:%d: another XRD defines %s differently; give only one of them", doc.File, doc.Line, c.Name)
			}
		}
	}
	return crds, nil
}

func fromXRD(doc input.Document) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	data, err := doc.JSON()
	if err != nil {
		return nil, err
	}
	var x xrd
	if err := sigsjson.UnmarshalCaseSensitivePreserveInts(data, &x); err != nil {
		return nil, err
	}
	defaultScope := "Namespaced"
	if doc.APIVersion == xrdGroup+"/v1" {
		defaultScope = "LegacyCluster"
	}
	scope, fields := apiextensionsv1.ResourceScope(cmp.Or(x.Spec.Scope, defaultScope)), compositeFields
	if scope == "LegacyCluster" {
		scope, fields = apiextensionsv1.ClusterScoped, legacyFields
	}
	crds := []*apiextensionsv1.CustomResourceDefinition{x.definition(x.Spec.Names, scope, fields)}
	if x.Spec.ClaimNames != nil {
		crds = append(crds, x.definition(*x.Spec.ClaimNames, apiextensionsv1.NamespaceScoped, claimFields))
	}
	if StorageVersion(crds[0]) == "" {
		return nil, errors.New("one of spec.versions needs referenceable: true")
	}
	return crds, checkComplete(crds[0])
}

func (x xrd) definition(names apiextensionsv1.CustomResourceDefinitionNames, scope apiextensionsv1.ResourceScope, fields map[string]string) *apiextensionsv1.CustomResourceDefinition {
	c := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{
			Name: names.Plural + "." + x.Spec.Group, Annotations: maps.Clone(x.Metadata.Annotations),
			OwnerReferences: []metav1.OwnerReference{{Kind: XRDKind, Name: x.Metadata.Name}},
		},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{Group: x.Spec.Group, Names: names, Scope: scope, Conversion: x.Spec.Conversion.DeepCopy()},
	}
	for _, written := range x.Spec.Versions {
		v := *written.DeepCopy()
		root := props{}
		if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
			root = *v.Schema.OpenAPIV3Schema
		}
		root.Type, root.Required = "object", []string{"spec"}
		root.Properties = map[string]props{"spec": withCrossplanes(root.Properties["spec"], fields), "status": withCrossplanes(root.Properties["status"], statusFields)}
		v.Storage, v.Schema = written.Referenceable, &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &root}
		v.Subresources = cmp.Or(v.Subresources, &apiextensionsv1.CustomResourceSubresources{})
		v.Subresources.Status = &apiextensionsv1.CustomResourceSubresourceStatus{}
		c.Spec.Versions = append(c.Spec.Versions, v)
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(c)
	return c
}

// withCrossplanes adds Crossplane's own fields to an object. Their insides differ between Crossplane's releases, so they may hold anything.
func withCrossplanes(object props, fields map[string]string) props {
	object.Type = "object"
	if object.Properties == nil {
		object.Properties = map[string]props{}
	}
	for name, kind := range fields {
		field := props{Type: kind}
		switch kind {
		case "object":
			field.XPreserveUnknownFields = new(true)
		case "array":
			field.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &props{XPreserveUnknownFields: new(true)}}
		}
		object.Properties[name] = field
	}
	return object
}
