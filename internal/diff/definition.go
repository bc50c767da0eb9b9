package diff

import (
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// definitions compares all of two CRDs but their schemas.
func (c *comparison) definitions() {
	old, next := c.old.Spec, c.next.Spec
	if old.Scope != next.Scope {
		c.add("", "", ScopeChanged, Breaking, "%s to %s, which the API server refuses for an installed CRD", old.Scope, next.Scope)
	}
	c.names("group", []string{old.Group}, []string{next.Group})
	c.names("kind", []string{old.Names.Kind}, []string{next.Names.Kind})
	c.names("listKind", []string{old.Names.ListKind}, []string{next.Names.ListKind})
	c.names("plural", []string{old.Names.Plural}, []string{next.Names.Plural})
	c.names("singular", []string{old.Names.Singular}, []string{next.Names.Singular})
	c.names("shortNames", old.Names.ShortNames, next.Names.ShortNames)
	c.names("categories", old.Names.Categories, next.Names.Categories)
	if old.PreserveUnknownFields && !next.PreserveUnknownFields {
		c.add("", "", UnknownFieldsPruned, Breaking, "spec.preserveUnknownFields is no longer set")
	} else if next.PreserveUnknownFields && !old.PreserveUnknownFields {
		c.add("", "", UnknownFieldsKept, Safe, "spec.preserveUnknownFields is now set")
	}
	if strategy(c.old) != strategy(c.next) {
		c.add("", "", ConversionChanged, Safe, "strategy %s to %s", strategy(c.old), strategy(c.next))
	}
	for _, name := range slices.Concat(
		otherDifferences(old, next, "group", "names", "scope", "versions", "conversion", "preserveUnknownFields"),
		otherDifferences(old.Names, next.Names, "kind", "listKind", "plural", "singular", "shortNames", "categories"),
	) {
		c.add("", "", Unknown, Breaking, "%s differs", name)
	}
	c.versions()
}

func (c *comparison) names(field string, old, next []string) {
	if gone := without(old, next); len(gone) > 0 || len(without(next, old)) > 0 {
		c.add("", "", NamesChanged, breakingIf(len(gone) > 0), "%s: %s to %s", field, list(old), list(next))
	}
}

func strategy(c *definition) apiextensionsv1.ConversionStrategyType {
	if c.Spec.Conversion == nil {
		return apiextensionsv1.NoneConverter
	}
	return c.Spec.Conversion.Strategy
}

func (c *comparison) versions() {
	oldStorage, storage := crd.StorageVersion(c.old), crd.StorageVersion(c.next)
	for _, old := range c.old.Spec.Versions {
		next := crd.Version(c.next, old.Name)
		stored := old.Storage || slices.Contains(c.old.Status.StoredVersions, old.Name)
		switch {
		case next == nil && stored:
			c.add(old.Name, old.Name, VersionRemoved, c.unlessRouted(old.Name), "objects are stored in it, and have to be migrated to %s first", storage)
		case next == nil && old.Served:
			c.add(old.Name, old.Name, VersionRemoved, c.unlessRouted(old.Name), "its clients and manifests have to move to %s", storage)
		case next == nil:
			c.add(old.Name, old.Name, VersionRemoved, Safe, "it was neither served nor stored")
		default:
			c.version(&old, next)
		}
	}
	for _, next := range c.next.Spec.Versions {
		if crd.Version(c.old, next.Name) == nil {
			c.add(next.Name, next.Name, VersionAdded, Safe, "new")
		}
	}
	if oldStorage != storage {
		c.add(oldStorage, storage, StorageChanged, c.unlessRouted(oldStorage), "stored objects stay in %s until they are rewritten", oldStorage)
		if crd.Version(c.old, storage) == nil {
			c.subresources(crd.Version(c.old, oldStorage), crd.Version(c.next, storage))
		}
	}
}

// unlessRouted is Handled if Migrations lead from a version to one that takes its place.
func (c *comparison) unlessRouted(from string) Status {
	if c.kind == nil {
		return Breaking
	}
	for _, v := range c.next.Spec.Versions {
		replaces := v.Storage || v.Served && from == crd.StorageVersion(c.next)
		if _, err := c.kind.Route(from, v.Name); err == nil && replaces && v.Name != from {
			return Handled
		}
	}
	return Breaking
}

func (c *comparison) version(old, next *version) {
	name := old.Name
	if old.Served && !next.Served {
		c.add(name, name, VersionUnserved, c.unlessRouted(name), "its clients and manifests have to move to another version")
	} else if next.Served && !old.Served {
		c.add(name, name, VersionAdded, Safe, "now served")
	}
	if old.Deprecated != next.Deprecated || !equality.Semantic.DeepEqual(old.DeprecationWarning, next.DeprecationWarning) {
		c.add(name, name, VersionDeprecated, Safe, "deprecated: %t to %t, with the warning %s", old.Deprecated, next.Deprecated, text(next.DeprecationWarning))
	}
	c.subresources(old, next)
	if gone := without(old.SelectableFields, next.SelectableFields); len(gone) > 0 {
		c.add(name, name, SelectableChanged, Breaking, "no longer selectable: %s", text(gone))
	} else if added := without(next.SelectableFields, old.SelectableFields); len(added) > 0 {
		c.add(name, name, SelectableChanged, Safe, "now selectable: %s", text(added))
	}
	if !slices.Equal(old.AdditionalPrinterColumns, next.AdditionalPrinterColumns) {
		c.add(name, name, ColumnsChanged, Safe, "kubectl get prints other columns")
	}
	for _, field := range otherDifferences(*old, *next, "name", "served", "storage", "deprecated", "deprecationWarning",
		"schema", "subresources", "selectableFields", "additionalPrinterColumns") {
		c.add(name, name, Unknown, Breaking, "%s differs", field)
	}
}

func (c *comparison) subresources(oldVersion, nextVersion *version) {
	var old, next apiextensionsv1.CustomResourceSubresources
	if oldVersion.Subresources != nil {
		old = *oldVersion.Subresources
	}
	if nextVersion.Subresources != nil {
		next = *nextVersion.Subresources
	}
	from, to := oldVersion.Name, nextVersion.Name
	if old.Status == nil && next.Status != nil {
		c.add(from, to, SubresourceChanged, breakingIf(from == to), "status is added: writes to the object no longer change its status")
	} else if old.Status != nil && next.Status == nil {
		c.add(from, to, SubresourceChanged, Breaking, "status is removed: writes to /status fail")
	}
	if !equality.Semantic.DeepEqual(old.Scale, next.Scale) {
		status := breakingIf(old.Scale != nil && (from == to || next.Scale == nil))
		if from == to && c.scaleFollowsSteps(from, old.Scale, next.Scale) {
			status = Handled
		}
		c.add(from, to, SubresourceChanged, status, "scale: %s to %s", text(old.Scale), text(next.Scale))
	}
	for _, field := range otherDifferences(old, next, "status", "scale") {
		c.add(from, to, Unknown, Breaking, "the subresource %s differs", field)
	}
}

// otherDifferences returns the JSON names of the fields in which two structs
// differ, other than the known ones. So a field that Kubernetes adds is reported.
func otherDifferences[T comparableStruct](old, next T, known ...string) []string {
	var names []string
	a, b := reflect.ValueOf(old), reflect.ValueOf(next)
	for i := range a.NumField() {
		if a.Field(i).IsZero() && b.Field(i).IsZero() {
			continue
		}
		name, _, _ := strings.Cut(a.Type().Field(i).Tag.Get("json"), ",")
		if !slices.Contains(known, name) && !equality.Semantic.DeepEqual(a.Field(i).Interface(), b.Field(i).Interface()) {
			names = append(names, name)
		}
	}
	return names
}

type comparableStruct interface {
	props | version | apiextensionsv1.CustomResourceDefinitionSpec | apiextensionsv1.CustomResourceDefinitionNames | apiextensionsv1.CustomResourceSubresources
}

func without[T comparable](all, some []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(value T) bool { return slices.Contains(some, value) })
}

func list(values []string) string {
	if len(values) == 0 {
		return "none"
	}
	return strings.Join(values, ", ")
}

// text returns a JSON value for a message, with its keys in order.
func text(value any) string {
	n, err := jsontree.FromAny(value)
	if err != nil || n.Is(jsontree.Null) {
		return "none"
	}
	return string(n.AppendCanonical(nil))
}
