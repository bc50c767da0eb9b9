package convert

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// retyping is a change of an object's apiVersion or kind.
type retyping struct{ from, to schema.GroupVersionKind }

// schemaComment matches the address in a comment that tells an editor the document's JSON Schema.
var schemaComment = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*(?:yaml-language-server:[ \t]*)?\$schema[=:][ \t]*(\S+)`)

// followSchemaComments returns text with the new version in each schema address that has the kind and then
// the old version, as widget_v1.json does. It notes the other addresses.
func (j *job) followSchemaComments(text []byte, firstLine int) []byte {
	if len(j.retyped) != 1 || !bytes.Contains(text, []byte("$schema")) {
		return text
	}
	from, to := j.retyped[0].from, j.retyped[0].to
	oldVersion := regexp.MustCompile(`(?i)(?:^|[^a-z])` + from.Kind + `(?:[^a-z0-9][^/]*?)??[^a-z0-9](` + from.Version + `)(?:\.[a-z]+)?(?:$|[?#])`)
	for _, at := range slices.Backward(schemaComment.FindAllSubmatchIndex(text, -1)) {
		address := string(text[at[2]:at[3]])
		if version := oldVersion.FindStringSubmatchIndex(address); version != nil && from.GroupKind() == to.GroupKind() {
			text = slices.Concat(text[:at[2]+version[2]], []byte(to.Version), text[at[2]+version[3]:])
		} else if from.GroupKind() != to.GroupKind() || !strings.HasSuffix(strings.TrimSuffix(address, ".json"), to.Version) {
			j.Notes = append(j.Notes, Note{
				Code: Skipped, Line: firstLine + bytes.Count(text[:at[0]], []byte("\n")), Object: from.Kind,
				Message: fmt.Sprintf("the editor's schema comment is unchanged: see that it is for %s %s", to.GroupVersion(), to.Kind),
			})
		}
	}
	return text
}
