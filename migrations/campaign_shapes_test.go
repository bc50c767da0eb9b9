package migrations_test

import (
	"maps"
	"net/http"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
)

// What the campaign adds to the CRDs and the Migration of testdata/reshaping.

// addToSpec gives a CRD more fields.
func (w *world) addToSpec(c *definition, fields string) {
	var added map[string]apiextensionsv1.JSONSchemaProps
	w.parse(fields, &added)
	maps.Copy(c.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties, added)
}

// nestedReshaping is reshaping with an object that moves as a whole.
func (w *world) nestedReshaping(version string) (old, next *definition) {
	const limits = "limits: {type: object, properties: {cpu: {type: integer}, memory: {type: integer}}}"
	old, next = w.reshaping(version)
	w.addToSpec(old, limits)
	w.addToSpec(next, "resources: {type: object, properties: {"+limits+"}}")
	w.texts[0] = strings.TrimSpace(w.texts[0]) + "\n  - move: {from: spec.limits, to: spec.resources.limits}\n"
	w.loadMigrations()
	return old, next
}

// reuseName adds two Migrations: one gives up spec.note, and the next uses that name again.
func (w *world) reuseName(old, next *definition) {
	w.addToSpec(old, "{note: {type: string}, title: {type: string}}")
	w.addToSpec(next, "{comment: {type: string}, note: {type: string}}")
	w.namedMigration("n", "v1", "v1", "- move: {from: spec.note, to: spec.comment}")
	w.namedMigration("o", "v1", "v1", "- move: {from: spec.title, to: spec.note}")
}

// writeReusedName gives an object in the old shape one of those fields, or both.
func (c *clients) writeReusedName(name string) {
	for _, key := range pick(c, []string{"note"}, []string{"title"}, []string{"note", "title"}) {
		value := c.fresh(true)
		if c.send("operator", http.MethodPatch, types.MergePatchType, c.path("v1", name), map[string]any{"spec": map[string]any{key: value}}) {
			c.model[name].set(scalarNamed(key), value)
		}
	}
}
