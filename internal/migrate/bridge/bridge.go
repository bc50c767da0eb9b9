// Package bridge makes the CRDs that stand while objects are rewritten, and compares CRDs.
package bridge

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/internal/objpath"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	crdSpec    = apiextensionsv1.CustomResourceDefinitionSpec
	version    = apiextensionsv1.CustomResourceDefinitionVersion
)

// Bridge leads from one CRD to another.
type Bridge struct {
	From, To *definition
	// Versions are those that objects may be stored in or managed at. From's come anyway.
	Versions []string
	// Written are the paths that steps within To's storage version change.
	Written []objpath.Path
	// NoDefaults leaves every default out, so that objects read just as they are stored.
	NoDefaults bool
}

// Served returns a spec that serves what From does, and has To's storage version too.
// If permissive, every shape is valid under it; else it has To's schemas where it can.
func (b Bridge) Served(storage string, conversion *apiextensionsv1.CustomResourceConversion, permissive bool) apiextensionsv1.CustomResourceDefinitionSpec {
	spec := b.spec(storage, conversion)
	for i := range spec.Versions {
		v := &spec.Versions[i]
		live, next := crd.Version(b.From, v.Name), crd.Version(b.To, v.Name)
		// Without the webhook that To has for it, a version would show another's shape.
		if HasWebhook(b.To.Spec) && !HasWebhook(spec) && !Serves(b.From, v.Name) {
			v.Served = false
		}
		// The migrator reads and writes at the two storage versions.
		v.Served = v.Served || v.Name == crd.StorageVersion(b.To) || v.Name == crd.StorageVersion(b.From)
		switch {
		case !permissive && next != nil:
			v.Schema = next.Schema
		case !permissive && live != nil:
			v.Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: withoutProse(schemaOf(live))}
		default:
			b.suspend(v)
			o := outline{keepDefault: b.staying(v.Name), ownership: true, written: b.Written, typed: selectable(v)}
			v.Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: o.root(schemaOf(v), schemaOf(next))}
		}
	}
	return spec
}

func (b Bridge) spec(storage string, conversion *apiextensionsv1.CustomResourceConversion) apiextensionsv1.CustomResourceDefinitionSpec {
	spec := b.From.Spec
	spec.Conversion, spec.Versions, spec.PreserveUnknownFields = conversion.DeepCopy(), nil, false
	for _, name := range slices.Concat(crd.VersionNames(b.From), b.Versions, []string{crd.StorageVersion(b.To), storage}) {
		if name == marks.PrivateVersion || slices.ContainsFunc(spec.Versions, func(v version) bool { return v.Name == name }) {
			continue
		}
		v := version{Name: name}
		if known := crd.Version(b.From, name); known != nil {
			v = *known
		} else if known := crd.Version(b.To, name); known != nil {
			v = *known
		}
		v.Storage = name == storage
		spec.Versions = append(spec.Versions, v)
	}
	// In To's order, a bridge may be To itself, which saves a change and the wait after it.
	order := crd.VersionNames(b.To)
	slices.SortStableFunc(spec.Versions, func(a, b version) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
	return spec
}

// staying keeps the defaults of the fields that stay as they are. Any other would come
// back after its field is removed, or look to a step like a user's own value.
func (b Bridge) staying(version string) func(objpath.Path, *props, *props) bool {
	return func(path objpath.Path, _, next *props) bool {
		switch {
		case b.NoDefaults:
			return false
		case version != crd.StorageVersion(b.To):
			return true
		}
		return next != nil && !slices.ContainsFunc(b.Written, path.Overlaps)
	}
}

// OldDefaults returns a schema with just the defaults that the bridge sheds and
// that To does not repeat, or nil if there are none. An object that never stored
// them has shown them all the same, so the steps have to see them.
func (b Bridge) OldDefaults() (*crd.Schema, error) {
	name := crd.StorageVersion(b.To)
	stays := b.staying(name)
	root := b.defaults(name, func(path objpath.Path, live, next *props) bool {
		return !stays(path, live, next) && !sameDefault(live, next)
	})
	if len(root.Properties) == 0 {
		return nil, nil
	}
	holder := *b.From
	holder.Spec.Versions = []version{{Name: name, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root}}}
	return crd.NewSchema(&holder, name)
}

// DefaultChanges reports whether a field that stays gets another default, or loses its own.
func (b Bridge) DefaultChanges() bool {
	return len(b.defaults(crd.StorageVersion(b.To), func(_ objpath.Path, live, next *props) bool {
		return next != nil && !sameDefault(live, next)
	}).Properties) > 0
}

func (b Bridge) defaults(name string, keep func(objpath.Path, *props, *props) bool) *props {
	return outline{keepDefault: keep}.root(schemaOf(crd.Version(b.From, name)), schemaOf(crd.Version(b.To, name)))
}

func schemaOf(v *version) *props {
	if v == nil || v.Schema == nil {
		return nil
	}
	return v.Schema.OpenAPIV3Schema
}

func selectable(v *version) []objpath.Path {
	var paths []objpath.Path
	for _, field := range v.SelectableFields {
		paths = append(paths, parseJSONPath(field.JSONPath))
	}
	return paths
}
