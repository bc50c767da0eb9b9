package history

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
)

// Shipped returns a copy of a CRD without what a cluster has added to it, and with the name of its last Migration. kind may be nil.
func Shipped(given *apiextensionsv1.CustomResourceDefinition, kind *engine.Kind) *apiextensionsv1.CustomResourceDefinition {
	c := &apiextensionsv1.CustomResourceDefinition{Spec: *given.Spec.DeepCopy()}
	c.APIVersion, c.Kind = apiextensionsv1.SchemeGroupVersion.String(), "CustomResourceDefinition"
	c.Name, c.Labels, c.Annotations = given.Name, given.Labels, map[string]string{}
	for key, value := range given.Annotations {
		if key != marks.RunAnnotation && key != marks.LockAnnotation && key != lastapplied.Key {
			c.Annotations[key] = value
		}
	}
	if includes := c.Annotations[marks.IncludesAnnotation]; kind.LastName() != "" && (includes == "" || kind.Named(includes) != nil) {
		c.Annotations[marks.IncludesAnnotation] = kind.LastName()
	}
	return c
}
