package guard

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/policy"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// requireFields refuses a CRD with no place for a field that a run has written.
func (t Terms) requireFields(rules *policy.Rules, c *definition) {
	for _, fields := range inGroups(t.Fields) {
		var tests []string
		for _, field := range fields {
			path, _ := objpath.Parse(field) // After has parsed it
			// A run that could not renew the guard may have taken the field away.
			tests = append(tests, fmt.Sprintf("(%s || !%s)", t.hasPlace("object", path), t.hasPlace("oldObject", path)))
		}
		subject := fields[0]
		if len(fields) > 1 {
			subject = "one of " + problem.SomeOf(fields)
		}
		rules.Require(fmt.Sprintf("!(%s) || %s", policy.IsCRD, strings.Join(tests, " && ")),
			fmt.Sprintf("this CRD has no place for %s of %s, so every write would prune those values. %s", subject, t.Version, wayOut(c)))
	}
}

// hasPlace returns the CEL that tells whether a CRD keeps a path. With no webhook, a write is pruned by the storage version too.
func (t Terms) hasPlace(object string, path objpath.Path) string {
	prunes := fmt.Sprintf(`v.name == %q || v.storage && %s.spec.conversion.strategy == "None"`, t.Version, object)
	return fmt.Sprintf("%s.spec.versions.all(v, !(%s) || %s)", object, prunes, keeps("v.schema.openAPIV3Schema", path))
}

// keeps returns the CEL that tells whether the schema at an expression has a place for a path.
func keeps(schema string, path objpath.Path) string {
	if len(path) == 0 {
		return "true"
	}
	child := func(key string) (has, value string) {
		return fmt.Sprintf("%q in %s", key, schema), fmt.Sprintf("%s[%q]", schema, key)
	}
	hasUnknown, unknown := child("x-kubernetes-preserve-unknown-fields")
	hasMap, _ := child("additionalProperties")
	otherwise := fmt.Sprintf("%s || %s && %s == true", hasMap, hasUnknown, unknown)
	has, next := child("items")
	if path[0].Kind == objpath.Field {
		has, next = child("properties")
		key := strconv.Quote(path[0].Name)
		has, next = fmt.Sprintf("%s && %s in %s", has, key, next), next+"["+key+"]"
	}
	return fmt.Sprintf("(%s ? %s : %s)", has, keeps(next, path[1:]), otherwise)
}

// requireIncludes refuses the CRD of a release with another last Migration. One that names none is judged by its fields
// alone. A person who sets the annotation by itself means to correct it.
func (t Terms) requireIncludes(rules *policy.Rules, c *definition) {
	includes := func(object string) string {
		return fmt.Sprintf(`%s.metadata.?annotations[?%q].orValue("")`, object, marks.IncludesAnnotation)
	}
	rules.Require(
		fmt.Sprintf(`!(%s) || %s in ["", %q, %s] || %s == "kubectl-annotate"`, policy.IsCRD, includes("object"), t.Includes, includes("oldObject"), policy.Manager),
		fmt.Sprintf("the stored objects have been through %s, and this CRD's %s names another, so their values would be pruned or misread. %s",
			t.describeIncludes(), marks.IncludesAnnotation, wayOut(c)))
}

func (t Terms) describeIncludes() string {
	if t.Includes == "" {
		return "no Migration"
	}
	return "the Migration " + t.Includes
}
