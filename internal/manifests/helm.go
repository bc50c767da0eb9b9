package manifests

import (
	"fmt"
	"regexp"
	"strings"
)

// These stand in for Helm expressions until the users' own braces have been escaped.
const (
	releaseNamespace = "CRDSHIFT_RELEASE_NAMESPACE"
	createCRDsFlag   = "CRDSHIFT_CREATE_CRDS_FLAG"
	imageValue       = "CRDSHIFT_IMAGE_VALUE"
)

var valueKey = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

// template turns YAML into a Helm template. Its expressions are quoted, so
// that it is still YAML for an editor or a linter.
func (b *Bundle) template(text string) string {
	keys := `"` + strings.ReplaceAll(b.ImageValue, ".", `" "`) + `"`
	return strings.NewReplacer(
		"{{", `{{ "{{" }}`,
		releaseNamespace, `'{{ .Release.Namespace }}'`,
		createCRDsFlag, `'--create-crds={{ not (empty (.Files.Glob "crds/**")) }}'`,
		imageValue, fmt.Sprintf(`'{{ dig %s "" .Values.AsMap | default %q }}'`, keys, strings.ReplaceAll(b.Image, "'", "''")),
	).Replace(text)
}
