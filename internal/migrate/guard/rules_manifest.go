package guard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/migrate/policy"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// The API server prunes a manifest's unknown fields before any policy sees them. They still show in the
// annotation of kubectl apply, and only that kind of apply deletes the fields that a manifest lacks without validating it.

func (t Terms) requireConvertedManifests(rules *policy.Rules, c *definition) {
	isNoApply := fmt.Sprintf("request.resource.resource != %q || %s == %s", c.Spec.Names.Plural, applied("object"), applied("oldObject"))
	for _, moves := range inGroups(t.Moves) {
		var tests []string
		for _, m := range moves {
			tests = append(tests, "!("+m.erases()+")")
		}
		field := moves[0].From + ", which this CRD has at " + moves[0].To
		if len(moves) > 1 {
			field = "a field such as " + field
		}
		rules.Require(isNoApply+" || "+strings.Join(tests, " && "), fmt.Sprintf(
			"this manifest is for another release: it sets %s, so applying it would erase the stored value. "+
				"Rewrite it with `crdshift convert`, or after a rollback apply the earlier manifest. %s", field, wayOut(c)))
	}
}

func applied(object string) string {
	return fmt.Sprintf(`%s.metadata.?annotations[?%q].orValue("")`, object, lastapplied.Key)
}

// count returns the CEL for how often a key is in an object's applied manifest.
func count(object, key string) string {
	return fmt.Sprintf("(%s.split(%q).size() - 1)", applied(object), fmt.Sprintf("%q:", key))
}

// erases returns the CEL that tells such a manifest from a wanted removal: the value changes while the other
// release's key comes into the manifest, and this release's key leaves it.
func (m Move) erases() string {
	from, _ := objpath.Parse(m.From) // After has parsed both
	to, _ := objpath.Parse(m.To)
	held := to.OutsideLists()
	tests := []string{policy.Select("oldObject", held) + ".hasValue()", "!(" + policy.Stays(held) + ")"}
	if key := firstKeyNotIn(from, to); key != "" {
		tests = append(tests, count("object", key)+" > "+count("oldObject", key))
	} else { // the value keeps its name, and goes deeper
		key = lastKey(from)
		tests = append(tests, count("object", key)+" > 0", count("object", key)+" >= "+count("oldObject", key))
	}
	if key := firstKeyNotIn(to, from); key != "" {
		tests = append(tests, fmt.Sprintf("(%s == 0 || %[1]s < %s)", count("object", key), count("oldObject", key)))
	}
	return strings.Join(tests, " && ")
}

func firstKeyNotIn(path, other objpath.Path) string {
	for _, segment := range path {
		if segment.Kind == objpath.Field && !slices.Contains(other, segment) {
			return segment.Name
		}
	}
	return ""
}

func lastKey(path objpath.Path) string {
	for _, segment := range slices.Backward(path) {
		if segment.Kind == objpath.Field {
			return segment.Name
		}
	}
	return ""
}
