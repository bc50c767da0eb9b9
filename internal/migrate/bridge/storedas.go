package bridge

import (
	"maps"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// StoredAsField tells which version's shape an object has, under a bridge that has several versions and no
// webhook. No API says in which version etcd holds an object. But defaults are those of the stored version, so
// each version but the storage version has its own name as this field's default. A write by anyone else stores
// that default, and the write that converts the object removes it.
const StoredAsField = "crdshiftStoredAs"

func reveal(v *version) {
	root := v.Schema.OpenAPIV3Schema
	root.Properties = maps.Clone(root.Properties)
	if root.Properties == nil {
		root.Properties = map[string]props{}
	}
	field := props{Type: "string"}
	if !v.Storage {
		field.Default = &apiextensionsv1.JSON{Raw: []byte(strconv.Quote(v.Name))}
	}
	root.Properties[StoredAsField] = field
}

// Reveals reports whether a CRD's objects have StoredAsField, unless their shape is that of the storage version.
func Reveals(c *definition) bool {
	return crd.ChildNode(schemaOf(crd.Version(c, crd.StorageVersion(c))), objpath.Key(StoredAsField)) != nil
}

// IsPrivate reports whether a CRD is the bridge of an earlier release that serves a version of its own.
func IsPrivate(c *definition) bool { return crd.Version(c, marks.PrivateVersion) != nil }
