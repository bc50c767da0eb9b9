package manifests

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// These stand in for Helm expressions until the users' own braces have been
// escaped. They are random, so that no user's text is taken for one.
var (
	releaseNamespace = "NAMESPACE" + rand.Text()
	releaseName      = "RELEASE" + rand.Text()
)

// erasedByHelm is cut out of whatever Helm renders, and has no escape.
const erasedByHelm = "<no value>"

var valueKey = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

// chartTemplate holds the actions of a Bundle that is a template for a chart.
type chartTemplate struct {
	// header comes before the objects, and footer after them.
	header, footer []string
	// replacements are pairs of a stand-in and its text.
	replacements []string
}

// standIn returns a plain word that the template has some text in place of.
func (t *chartTemplate) standIn(format string, args ...any) string {
	word := "ACTION" + rand.Text()
	t.replacements = append(t.replacements, word, fmt.Sprintf(format, args...))
	return word
}

// quotedJSON returns a value's JSON as a string of the template language, in which braces are text.
func quotedJSON[T any](value T) string {
	text, _ := json.Marshal(value) // it comes from a Kubernetes object
	return fmt.Sprintf("%q", text)
}

// render turns YAML into the template.
func (t *chartTemplate) render(text string) ([]byte, error) {
	all := text + strings.Join(t.replacements, "")
	if strings.Contains(all, erasedByHelm) || strings.Contains(all, strings.Trim(quotedJSON(erasedByHelm), `"\`)) {
		return nil, fmt.Errorf("a flag holds the text %s, which Helm erases from a template: reword it", erasedByHelm)
	}
	text = strings.NewReplacer(append([]string{
		"{{", `{{ "{{" }}`,
		"=" + releaseNamespace, `={{ .Release.Namespace }}`, // within a flag, quotes would be text
		releaseNamespace, `'{{ .Release.Namespace }}'`,
		releaseName, `{{ .Release.Name }}`, // always within a flag
	}, t.replacements...)...).Replace(text)
	return []byte(lines(t.header) + text + lines(t.footer)), nil
}

func lines(actions []string) (text string) {
	for _, action := range actions {
		text += "{{- " + action + " }}\n"
	}
	return text
}
