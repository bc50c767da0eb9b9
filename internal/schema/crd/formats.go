package crd

import (
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// numericFormatsSince is the first Kubernetes to enforce int32, int64, float and double.
var numericFormatsSince = version.MajorMinor(1, 36)

// ValidateAs makes the schema enforce only the formats that a release of Kubernetes does. With nil, that
// is the release of the libraries. Call it before any validation.
func (s *Schema) ValidateAs(release *version.Version) { s.release = release }

// ValidateAs is that of each Schema.
func (all *Schemas) ValidateAs(release *version.Version) {
	for _, s := range all.byType {
		s.ValidateAs(release)
	}
}

func openAPIOf(props *apiextensions.JSONSchemaProps, release *version.Version) (*spec.Schema, error) {
	if release == nil {
		_, openAPI, err := validation.NewSchemaValidator(props)
		return openAPI, err
	}
	openAPI, stripUnsupported := &spec.Schema{}, validation.StripUnsupportedFormatsPostProcessorForVersion(release)
	return openAPI, validation.ConvertJSONSchemaPropsWithPostProcess(props, openAPI, func(s *spec.Schema) error {
		isNumeric := s.Type.Contains("integer") || s.Type.Contains("number")
		if isNumeric && release.LessThan(numericFormatsSince) {
			s.Format = ""
		}
		return stripUnsupported(s)
	})
}
