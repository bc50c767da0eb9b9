package diff

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/util/jsonpath"
	"k8s.io/utils/ptr"

	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// reference is a JSONPath with which a version names one of its own fields.
type reference struct {
	user, jsonPath string
	status         Status
}

func referencesOf(v *version) (all []reference) {
	if v.Subresources != nil && v.Subresources.Scale != nil {
		scale := v.Subresources.Scale
		all = append(all,
			reference{"the scale subresource's specReplicasPath", scale.SpecReplicasPath, Breaking},
			reference{"the scale subresource's statusReplicasPath", scale.StatusReplicasPath, Breaking},
			reference{"the scale subresource's labelSelectorPath", ptr.Deref(scale.LabelSelectorPath, ""), Breaking})
	}
	for _, field := range v.SelectableFields {
		all = append(all, reference{"a selectable field", field.JSONPath, Breaking})
	}
	for _, column := range v.AdditionalPrinterColumns {
		all = append(all, reference{"the printer column " + column.Name, column.JSONPath, Notice})
	}
	return all
}

// fieldOf returns the field that a JSONPath leads to, as far as that can be told without an object.
func fieldOf(jsonPath string) (path objpath.Path) {
	parsed, err := jsonpath.Parse("", "{"+jsonPath+"}")
	if err != nil || len(parsed.Root.Nodes) != 1 {
		return nil
	}
	steps, ok := parsed.Root.Nodes[0].(*jsonpath.ListNode)
	if !ok {
		return nil
	}
	for _, step := range steps.Nodes {
		switch node := step.(type) {
		case *jsonpath.FieldNode:
			if node.Value != "" {
				path = path.Join(objpath.Key(node.Value))
			}
		case *jsonpath.ArrayNode, *jsonpath.FilterNode:
			path = path.Join(every)
		default:
			return path
		}
	}
	return path
}

func (s side) dangling() []reference {
	return slices.DeleteFunc(referencesOf(crd.Version(s.owner, s.name)), func(r reference) bool { return s.at(fieldOf(r.jsonPath)) != nil })
}

// danglingPaths reports the references that lead nowhere, unless they did so in the old CRD too.
func (c *comparison) danglingPaths(before, after map[string]side) {
	for _, name := range crd.ServedVersions(c.next) {
		var known []reference
		if old, ok := before[name]; ok && !c.AllVersions {
			known = old.dangling()
		}
		for _, r := range without(after[name].dangling(), known) {
			c.add(name, name, DanglingPath, r.status, "%s names it, and the schema has no such field", r.user)
			c.changes[len(c.changes)-1].Path = fieldOf(r.jsonPath).String()
		}
	}
}

// scaleFollowsSteps reports whether a version's new scale paths are where its Migrations take the old ones.
func (c *comparison) scaleFollowsSteps(name string, old, next *apiextensionsv1.CustomResourceSubresourceScale) bool {
	if c.kind == nil || old == nil || next == nil {
		return false
	}
	steps := coverage.Of(c.kind.Pending(name, name))
	follows := func(from, to string) bool { return slices.Equal(steps.Trace(fieldOf(from)).Path, fieldOf(to)) }
	return follows(old.SpecReplicasPath, next.SpecReplicasPath) && follows(old.StatusReplicasPath, next.StatusReplicasPath) &&
		follows(ptr.Deref(old.LabelSelectorPath, ""), ptr.Deref(next.LabelSelectorPath, ""))
}
