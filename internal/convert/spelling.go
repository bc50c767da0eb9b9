package convert

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// checkSpelling lists an unknown type that is nearly a known one. A group may have kinds
// that no Migration or CRD names, so a type that is less alike passes.
func (j *job) checkSpelling(gvk schema.GroupVersionKind, line int) {
	if gvk.Version == "" || gvk.Kind == "" || crd.Find(j.OldCRDs, gvk.GroupKind()) != nil || slices.Contains(j.destinations, gvk.GroupKind()) {
		return
	}
	group, kind := strings.TrimSpace(norm.NFKC.String(gvk.Group)), strings.TrimSpace(norm.NFKC.String(gvk.Kind))
	for _, known := range j.kinds {
		isKindTypo := known.Group == group && isTypoOf(kind, known.Kind)
		isGroupTypo := known.Kind == kind && strings.Contains(known.Group, ".") && editDistance(strings.ToLower(group), known.Group) <= 1
		if isKindTypo || isGroupTypo {
			j.manual(line, known.Kind, fmt.Sprintf("the API server knows no kind %q in the group %q: correct the spelling", gvk.Kind, gvk.Group))
			return
		}
	}
	inGroup := slices.DeleteFunc(slices.Clone(j.CRDs), func(c *apiextensionsv1.CustomResourceDefinition) bool { return c.Spec.Group != gvk.Group })
	isServed := slices.ContainsFunc(inGroup, func(c *apiextensionsv1.CustomResourceDefinition) bool { return serves(c, gvk.Version) })
	if len(inGroup) > 0 && !isServed {
		message := fmt.Sprintf("--crd has no such kind, and none that serves %s: correct the kind, or add its CRD", gvk.GroupVersion())
		j.Notes = append(j.Notes, Note{Code: Skipped, Line: line, Object: gvk.Kind, Message: message})
	}
}

// isTypoOf allows another case, and one edit. In a long name it allows two, except in its capitals: TLSRoute is not
// a typo of TCPRoute. Nor is KafkaMirrorMaker2 one of KafkaMirrorMaker.
func isTypoOf(word, kind string) bool {
	const digits, longName = "0123456789", 6
	if word != kind && strings.TrimRight(word, digits) == strings.TrimRight(kind, digits) {
		return false
	}
	capitals := func(s string) string {
		return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsUpper(r) }), "")
	}
	distance := editDistance(strings.ToLower(word), strings.ToLower(kind))
	return distance <= 1 || distance == 2 && len(kind) >= longName && capitals(word) == capitals(kind)
}

// editDistance counts the letters to add, remove, replace or swap. It counts no further than 3.
func editDistance(a, b string) int { return editsUpTo(a, b, 3) }

func editsUpTo(a, b string, limit int) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || limit == 0 {
		return min(len(a)+len(b), limit)
	}
	rest := min(editsUpTo(a[1:], b, limit-1), editsUpTo(a, b[1:], limit-1), editsUpTo(a[1:], b[1:], limit-1))
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		rest = min(rest, editsUpTo(a[2:], b[2:], limit-1))
	}
	return 1 + rest
}
