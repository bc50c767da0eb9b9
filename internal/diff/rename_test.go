package diff

import (
	"fmt"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

func TestTheIndexLeavesOutNoPlausibleMatch(t *testing.T) {
	text := props{Type: "string"}
	nodes := []*props{
		&text, {Type: "string", Description: "The signing request in bytes"}, {Type: "string", Enum: []apiextensionsv1.JSON{{Raw: []byte(`"a"`)}}},
		{Type: "object", Properties: map[string]props{"x": text, "y": text, "z": text}},
	}
	var all []*candidate
	for _, path := range []string{"spec.keySize", "spec.keysize", "spec.key.size", "spec.size.key", "spec.other", "spec.l[*].size", "status.size"} {
		for _, node := range nodes {
			all = append(all, newCandidate(objpath.MustParse(path), node, false))
		}
	}
	index := newCandidateIndex(all)
	for _, from := range all {
		for _, to := range all {
			if score(from, to) >= plausible && !slices.Contains(index.akinTo(from), to) {
				t.Errorf("%s %+v is not scored against %s %+v", from.path, from.node, to.path, to.node)
			}
		}
	}
}

func TestAFieldOfAWideObjectIsScoredOnlyAgainstItsLike(t *testing.T) {
	field := func(format string, i int) *candidate {
		return newCandidate(objpath.Of("spec", fmt.Sprintf(format, i)), &props{Type: "string", Description: "Some common words"}, false)
	}
	var added []*candidate
	for i := range 1000 {
		added = append(added, field("newFieldNo%d", i))
	}
	if akin := newCandidateIndex(added).akinTo(field("oldFieldNo%d", 7)); !slices.Equal(akin, added[7:8]) {
		t.Errorf("it is scored against %d fields", len(akin))
	}
}
