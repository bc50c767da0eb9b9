// Package bridge makes the CRDs that stand while objects are rewritten, and compares CRDs.
package bridge

import (
	"cmp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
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
	// Written are the paths that the run itself changes.
	Written []objpath.Path
	// Reveals gives the objects StoredAsField.
	Reveals bool
	// NoDefaults leaves out the defaults that the two CRDs do not share, so that objects read as they are stored.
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
			v.Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: b.relaxed(v, HasWebhook(spec))}
			if b.Reveals {
				reveal(v)
			}
		}
	}
	return spec
}

// relaxed returns a version's schema under which both shapes are valid.
func (b Bridge) relaxed(v *version, converts bool) *props {
	own, next := schemaOf(crd.Version(b.From, v.Name)), schemaOf(crd.Version(b.To, v.Name))
	o := outline{ownership: true, typed: selectable(v)}
	if !converts || v.Name == crd.StorageVersion(b.To) {
		o.written = b.Written
	}
	o.keepDefault = b.staying(o.written)
	if converts {
		return o.union(cmp.Or(own, next), cmp.Or(next, own))
	}
	// With no webhook, every version shows every shape.
	var others []*props
	for _, name := range slices.Concat(crd.VersionNames(b.From), b.Versions) {
		if name != marks.PrivateVersion {
			others = append(others, schemaOf(cmp.Or(crd.Version(b.From, name), crd.Version(b.To, name))))
		}
	}
	own = cmp.Or(own, schemaOf(crd.Version(b.From, crd.StorageVersion(b.From))))
	return o.union(own, schemaOf(crd.Version(b.To, crd.StorageVersion(b.To))), others...)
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
func (b Bridge) staying(written []objpath.Path) func(objpath.Path, *props, *props) bool {
	return func(path objpath.Path, live, next *props) bool {
		if b.NoDefaults && !sameDefault(live, next) {
			return false
		}
		return next != nil && !slices.ContainsFunc(written, path.Overlaps)
	}
}

// OldDefaults returns a schema with just the defaults of a version that the bridge sheds and
// that To does not repeat, or nil if there are none. An object that never stored
// them has shown them all the same, so the steps have to see them.
func (b Bridge) OldDefaults(name string) (*crd.Schema, error) {
	stays, isSameVersion := b.staying(b.Written), name == crd.StorageVersion(b.To)
	root := b.defaults(name, func(path objpath.Path, live, next *props) bool {
		isRepeated := isSameVersion && sameDefault(live, next)
		return !stays(path, live, next) && !isRepeated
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
	return outline{keepDefault: keep}.root(schemaOf(crd.Version(b.From, name)), schemaOf(crd.Version(b.To, crd.StorageVersion(b.To))))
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
