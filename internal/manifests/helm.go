package manifests

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"
)

// These stand in for Helm expressions until the users' own braces have been
// escaped. They are random, so that no user's text is taken for one.
var (
	releaseNamespace = "NAMESPACE" + rand.Text()
	releaseName      = "RELEASE" + rand.Text()
	createCRDsFlag   = "CREATE" + rand.Text()
	imageValue       = "IMAGE" + rand.Text()
)

// erasedByHelm is cut out of whatever Helm renders, and has no escape.
const erasedByHelm = "<no value>"

var valueKey = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

// template turns YAML into a Helm template. An expression that is a whole value
// is quoted, so that the template is still YAML for an editor or a linter.
func (b *Bundle) template(text string) ([]byte, error) {
	if strings.Contains(text, erasedByHelm) {
		return nil, fmt.Errorf("a flag holds the text %s, which Helm erases from a template: reword it", erasedByHelm)
	}
	keys := `"` + strings.ReplaceAll(b.ImageValue, ".", `" "`) + `"`
	return []byte(strings.NewReplacer(
		"{{", `{{ "{{" }}`,
		"="+releaseNamespace, `={{ .Release.Namespace }}`, // within a flag, quotes would be text
		releaseNamespace, `'{{ .Release.Namespace }}'`,
		releaseName, `{{ .Release.Name }}`, // always within a flag
		createCRDsFlag, `'--create-crds={{ not (empty (.Files.Glob "crds/**")) }}'`,
		imageValue, fmt.Sprintf(`'{{ dig %s "" .Values.AsMap | default %q }}'`, keys, strings.ReplaceAll(b.Image, "'", "''")),
	).Replace(text)), nil
}
