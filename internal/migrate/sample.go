package migrate

import (
	"slices"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
)

// sample is one changed object.
type sample struct{ before, after *jsontree.Node }

// sampling says how much of a sample a report shows.
type sampling int

const (
	noSample sampling = iota
	fieldsOnly
	withValues
)

// sampling shows no value where a step may handle a secret. Earlier steps can have put that at any path.
func (r Request) sampling(isRollback bool) sampling {
	switch {
	case !r.Sample:
		return noSample
	case isRollback, slices.ContainsFunc(r.Migrations.All(), handlesSecrets):
		return fieldsOnly
	}
	return withValues
}

func handlesSecrets(m *engine.Migration) bool {
	isSecret := func(kind schema.GroupVersionKind) bool { return kind.Kind == "Secret" }
	return slices.ContainsFunc(m.AllEffects(), func(e engine.Effect) bool {
		kindIsComputed := e.Output == engine.Emitted && len(e.Emitted) == 0
		return e.Forgets || kindIsComputed || slices.ContainsFunc(e.Emitted, isSecret)
	})
}

// diff returns a unified diff, or "". s may be nil.
func (s *sample) diff(how sampling) string {
	if s == nil || how == noSample {
		return ""
	}
	return udiff.Unified(cr.Name(s.before)+" before", cr.Name(s.after)+" after", sampleText(s.before, how), sampleText(s.after, how))
}

// sampleText leaves out what is long and says nothing new.
func sampleText(object *jsontree.Node, how sampling) string {
	object = object.Clone()
	object.Get("metadata").Delete("managedFields")
	object.Get("metadata", "annotations").Delete(lastapplied.Key)
	if how == fieldsOnly {
		apiVersion := object.Get("apiVersion")
		object = withoutValues(cr.Content(object))
		object.Set("apiVersion", apiVersion)
	}
	text, _ := yaml.Marshal(object.Any()) // any JSON value is YAML too
	return string(text)
}

func withoutValues(n *jsontree.Node) *jsontree.Node {
	if !n.Is(jsontree.Object) {
		return jsontree.NewString("(not shown)")
	}
	out := jsontree.NewObject()
	for _, m := range n.Members() {
		out.Set(m.Key, withoutValues(m.Value))
	}
	return out
}
