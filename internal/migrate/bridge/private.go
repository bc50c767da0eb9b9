package bridge

import (
	"slices"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/marks"
)

// StoredAsField tells, under a private bridge, in which version etcd holds an object.
// No API says that. But defaults are those of the stored version, so each version
// has its own name as this field's default.
const StoredAsField = "crdshiftStoredAs"

// Private returns a spec that serves only a version that no client knows, with no
// conversion and no status subresource, and that reveals StoredAsField.
func (b Bridge) Private(storage string) apiextensionsv1.CustomResourceDefinitionSpec {
	spec := b.spec(storage, &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter})
	for i, v := range spec.Versions {
		root := outline{keepDefault: b.staying(v.Name)}.root(schemaOf(crd.Version(b.From, v.Name)), schemaOf(crd.Version(b.To, v.Name)))
		if root.Properties == nil {
			root.Properties = map[string]props{}
		}
		root.Properties[StoredAsField] = props{Type: "string", Default: &apiextensionsv1.JSON{Raw: []byte(strconv.Quote(v.Name))}}
		spec.Versions[i] = version{Name: v.Name, Storage: v.Storage, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root}}
	}
	spec.Versions = append(spec.Versions, version{
		Name: marks.PrivateVersion, Served: true,
		Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: outline{}.root(nil, nil)},
	})
	return spec
}

// ReadOnly returns the private bridge, with From's served versions and the one that To is read
// at served as well, and closed to writes. The garbage collector then finds every owner. Unless
// webhook, which may be nil, converts them, objects show there in whichever shape etcd holds.
func (b Bridge) ReadOnly(storage string, webhook *apiextensionsv1.CustomResourceConversion) crdSpec {
	spec := b.Private(storage)
	if webhook != nil {
		spec.Conversion = webhook.DeepCopy()
	}
	for i := range spec.Versions {
		v := &spec.Versions[i]
		if v.Name == marks.PrivateVersion || !Serves(b.From, v.Name) && v.Name != crd.ServedVersion(b.To) {
			continue
		}
		v.Served = true
		// Without this, a write of the status would get a 404.
		v.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
		v.Schema.OpenAPIV3Schema.XValidations = apiextensionsv1.ValidationRules{{Rule: "false", Message: "read-only while crdshift migrates this kind: try again shortly"}}
	}
	return spec
}

// IsPrivate reports whether a CRD is a private bridge.
func IsPrivate(c *definition) bool { return crd.Version(c, marks.PrivateVersion) != nil }

// IsReadOnly reports whether it is one that serves other versions too.
func IsReadOnly(c *definition) bool {
	return IsPrivate(c) && slices.ContainsFunc(c.Spec.Versions, func(v version) bool { return v.Served && v.Name != marks.PrivateVersion })
}
