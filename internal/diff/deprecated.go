package diff

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// deprecation matches the notice of Go's convention, and the usual sentences. A mere mention of the word may be about another field.
var deprecation = regexp.MustCompile(`(?im)(?:^\W*|[.(\[]\s*)deprecated\b|\bdeprecated:|\b(?:this(?: \w+)?|it|^\w+) (?:is|has been) (?:now )?deprecated\b`)

// newNotice returns the words by which a field's new description deprecates it, unless the old one did so too.
func newNotice(old, next *props) string {
	if old.Description == next.Description || deprecation.MatchString(old.Description) {
		return ""
	}
	at := deprecation.FindStringIndex(next.Description)
	if at == nil {
		return ""
	}
	return fmt.Sprintf("%.300s", strings.TrimLeft(strings.Join(strings.Fields(next.Description[at[0]:]), " "), ". "))
}

// Deprecation is a field that a release deprecates.
type Deprecation struct {
	Path   objpath.Path
	Notice string
	// Default is that of the old schema, or nil.
	Default *jsontree.Node
}

// NewlyDeprecated returns the fields of one version of a CRD that the next CRD deprecates: at that
// version, or if it has none, at its storage version.
func NewlyDeprecated(old, next *apiextensionsv1.CustomResourceDefinition, version string) []Deprecation {
	from, to := crd.Version(old, version), cmp.Or(crd.Version(next, version), crd.Version(next, crd.StorageVersion(next)))
	if from == nil || to == nil || from.Schema == nil || to.Schema == nil {
		return nil
	}
	return deprecatedBelow(nil, from.Schema.OpenAPIV3Schema, to.Schema.OpenAPIV3Schema)
}

func deprecatedBelow(path objpath.Path, old, next *props) (found []Deprecation) {
	if old == nil || next == nil {
		return nil
	}
	if notice := newNotice(old, next); notice != "" && len(path) > 0 {
		d := Deprecation{Path: path, Notice: notice}
		if old.Default != nil {
			d.Default, _ = jsontree.Parse(old.Default.Raw) // the API server has taken it
		}
		return []Deprecation{d}
	}
	for _, name := range slices.Sorted(maps.Keys(old.Properties)) {
		if field, stays := next.Properties[name]; stays {
			found = append(found, deprecatedBelow(path.Join(objpath.Key(name)), new(old.Properties[name]), &field)...)
		}
	}
	every := path.Join(objpath.Segment{Kind: objpath.Every})
	if old.Items != nil && next.Items != nil {
		found = append(found, deprecatedBelow(every, old.Items.Schema, next.Items.Schema)...)
	}
	if old.AdditionalProperties != nil && next.AdditionalProperties != nil {
		found = append(found, deprecatedBelow(every, old.AdditionalProperties.Schema, next.AdditionalProperties.Schema)...)
	}
	return found
}
