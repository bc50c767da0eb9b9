package crd

import (
	"cmp"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// Limits returns a node's constraints, with those under allOf folded in.
func Limits(s *structuralschema.Structural) structuralschema.ValueValidation {
	if s == nil || s.ValueValidation == nil {
		return structuralschema.ValueValidation{}
	}
	limits := *s.ValueValidation
	for _, nested := range limits.AllOf {
		AdoptLimits(&limits, nested.ValueValidation)
	}
	return limits
}

// AdoptLimits fills the constraints that limits lacks from more. Where both have one, validation decides.
func AdoptLimits(limits *structuralschema.ValueValidation, more structuralschema.ValueValidation) {
	if len(limits.Enum) == 0 {
		limits.Enum = more.Enum
	}
	limits.Required = slices.Concat(limits.Required, more.Required)
	limits.Pattern = cmp.Or(limits.Pattern, more.Pattern)
	limits.Format = cmp.Or(limits.Format, more.Format)
	limits.Minimum, limits.Maximum = cmp.Or(limits.Minimum, more.Minimum), cmp.Or(limits.Maximum, more.Maximum)
	limits.MinLength, limits.MaxLength = cmp.Or(limits.MinLength, more.MinLength), cmp.Or(limits.MaxLength, more.MaxLength)
	limits.MinItems, limits.MaxItems = cmp.Or(limits.MinItems, more.MinItems), cmp.Or(limits.MaxItems, more.MaxItems)
}
