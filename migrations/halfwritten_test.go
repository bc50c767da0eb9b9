package migrations_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/migrations"
)

// Between the two writes of a change, a value that goes between the spec and the status is in
// both, or only in the backup. These tests leave objects there, and let others write them.

// crossing is the steps of one Migration or more that move such a value, and an object before and after.
type crossing struct {
	steps     []string
	old, next crossingShape
}

// crossingShape is the fields of a spec and a status.
type crossingShape struct {
	spec, status string
	// patch, if set, writes a part of the value, which turns "a: p" into "a: r".
	patch string
}

const (
	hintToStatus    = "- move: {from: spec.hint, to: status.hint}\n"
	setHintInStatus = "- {set: {status.hint: self.spec.hint, spec.hint: optional.none()}, when: has(self.spec.hint)}\n"
	nestedHint      = "hint: {a: p, b: {c: q}}"

	patchHintInSpec, patchHintInStatus = "spec: {hint: {a: r}}", "status: {hint: {a: r}}"
)

var (
	hintInSpec   = crossingShape{spec: "size: 3, " + nestedHint, status: "phase: Up"}
	hintInStatus = crossingShape{spec: "replicas: 3", status: "phase: Up, " + nestedHint}
)

var crossings = map[string]crossing{
	"an object to the status": {
		[]string{hintToStatus},
		crossingShape{hintInSpec.spec, hintInSpec.status, patchHintInSpec},
		crossingShape{hintInStatus.spec, hintInStatus.status, patchHintInStatus},
	},
	"an object to the spec": {
		[]string{"- move: {from: status.hint, to: spec.hint}"},
		crossingShape{"size: 3", "phase: Up, " + nestedHint, patchHintInStatus},
		crossingShape{"replicas: 3, " + nestedHint, "phase: Up", patchHintInSpec},
	},
	"a list, with no status yet": {
		[]string{hintToStatus}, crossingShape{spec: "size: 3, hint: [p, q]"}, crossingShape{spec: "replicas: 3", status: "hint: [p, q]"},
	},
	"several at once": {
		[]string{hintToStatus + `- mapToList: {path: status.hint, key: name, value: value}
- move: {from: status.tip, to: spec.tip}
- cast: {path: spec.tip, from: string, to: integer}
- move: {from: status.ready, to: status.available}`},
		crossingShape{spec: "size: 3, hint: {a: p, b: q}", status: "tip: '7', ready: {d: e}"},
		crossingShape{spec: "replicas: 3, tip: 7", status: "hint: [{name: a, value: p}, {name: b, value: q}], available: {d: e}"},
	},
	"a copy": {[]string{"- copy: {from: spec.hint, to: status.hint}\n- remove: spec.hint"}, hintInSpec, hintInStatus},
	"by CEL": {[]string{setHintInStatus}, hintInSpec, hintInStatus},
	"under a name that is used again": {
		[]string{hintToStatus, "- move: {from: spec.note, to: spec.hint}"},
		crossingShape{spec: hintInSpec.spec + ", note: {d: e}", status: hintInSpec.status},
		crossingShape{spec: hintInStatus.spec + ", hint: {d: e}", status: hintInStatus.status},
	},
}

// crossingWorld has an object for each thing that others may do to one that is half written.
type crossingWorld struct {
	*world
	crossing
	names []string
}

func newCrossingWorld(t *testing.T, c crossing) *crossingWorld {
	w := &crossingWorld{newWorld(t), c, []string{"untouched", "edited"}}
	w.install(w.crdFor(c.old))
	w.to(w.crdFor(c.next))
	w.namedMigration("size", "v1", "v1", renameSize)
	for i, steps := range c.steps {
		w.namedMigration(fmt.Sprint("m", i), "v1", "v1", steps)
	}
	if c.old.patch != "" {
		w.names = append(w.names, "patched", "edited-patched")
	}
	for _, name := range w.names {
		w.must(w.apply("v1", name, "{"+c.old.spec+"}"))
		if c.old.status != "" {
			w.must(w.patch("operator", "v1", name, "status: {"+c.old.status+"}"))
		}
	}
	return w
}

func (s crossingShape) content() string {
	return fmt.Sprintf("{spec: {%s}, status: {%s}}", s.spec, s.status)
}

// crdFor returns the CRD that has just the fields of a shape.
func (w *crossingWorld) crdFor(s crossingShape) *definition {
	var content any
	w.parse(s.content(), &content)
	c := w.crd("v1", "{}")
	c.Spec.Versions[0].Schema.OpenAPIV3Schema = new(schemaFor(content))
	return c
}

func schemaFor(value any) apiextensionsv1.JSONSchemaProps {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]apiextensionsv1.JSONSchemaProps{}
		for name, field := range value {
			fields[name] = schemaFor(field)
		}
		return apiextensionsv1.JSONSchemaProps{Type: "object", Properties: fields}
	case []any:
		return apiextensionsv1.JSONSchemaProps{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(schemaFor(value[0]))}}
	case string:
		return apiextensionsv1.JSONSchemaProps{Type: "string"}
	}
	return apiextensionsv1.JSONSchemaProps{Type: "integer"}
}

// withoutStatusWrites has every object get only the first write of its change.
func (w *crossingWorld) withoutStatusWrites(run func(migrations.Outcome) *migrations.Report) {
	w.Helper()
	w.intercept(func(c call) {
		if c.writes("/status") && strings.Contains(c.URL.Path, "/widgets/") {
			c.reply(http.StatusForbidden, `{"kind":"Status","reason":"Forbidden"}`)
			return
		}
		c.forward()
	})
	run(migrations.Unfinished)
	w.direct()
}

// writeAs edits and patches the objects that are named for it.
func (w *crossingWorld) writeAs(s crossingShape) {
	w.Helper()
	size, _, _ := strings.Cut(s.spec, ":")
	for _, name := range w.names {
		if strings.Contains(name, "edited") {
			w.must(w.patch("user", "v1", name, "spec: {"+size+": 9}"))
		}
		if strings.Contains(name, "patched") {
			w.must(w.patch("user", "v1", name, s.patch))
		}
	}
}

// deleteNamed goes on without the objects that a run has to name: all whose names have a word in them.
func (w *crossingWorld) deleteNamed(report *migrations.Report, words ...string) {
	w.Helper()
	w.names = slices.DeleteFunc(w.names, func(name string) bool {
		isEdited := slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
		equal(w, "whether the run names "+name, isEdited, named(report.Problems, name))
		if isEdited {
			w.must(w.widgets("v1").Delete(w.Context(), name, metav1.DeleteOptions{}))
		}
		return isEdited
	})
}

func (w *crossingWorld) wantAllAs(s crossingShape) {
	w.Helper()
	stored := w.stored("widgets")
	for _, name := range w.names {
		want := s.content()
		if strings.Contains(name, "edited") {
			want = strings.Replace(want, ": 3", ": 9", 1)
		}
		if strings.Contains(name, "patched") {
			want = strings.Replace(want, "a: p", "a: r", 1)
		}
		if stored[name]["status"] == nil {
			want = strings.Replace(want, ", status: {}", "", 1)
		}
		w.wantStored(name, "v1", want)
		for manager := range w.owners(name) {
			if strings.HasPrefix(manager, marks.FieldManager) {
				w.Errorf("%s still has the field owner %s", name, manager)
			}
		}
	}
}

func TestAValueBetweenSpecAndStatusIsNeverLost(t *testing.T) {
	t.Parallel()
	ways := map[string]func(*crossingWorld){
		"the run is resumed": func(w *crossingWorld) {
			w.withoutStatusWrites(w.migrate)
			w.writeAs(w.next)
			w.deleteNamed(w.migrate(migrations.Unfinished), "edited", "patched")
			w.migrate(migrations.Migrated)
			w.wantAllAs(w.next)
		},
		"the run is rolled back": func(w *crossingWorld) {
			w.withoutStatusWrites(w.migrate)
			w.writeAs(w.next)
			if w.next.patch == patchHintInStatus {
				w.deleteNamed(w.rollback(migrations.Refused), "patched")
			}
			w.rollback(migrations.RolledBack)
			w.wantAllAs(w.old)
		},
		"its rollback is resumed": func(w *crossingWorld) {
			w.migrate(migrations.Migrated)
			w.withoutStatusWrites(w.rollback)
			w.writeAs(w.old)
			w.deleteNamed(w.rollback(migrations.Unfinished), "edited", "patched")
			w.rollback(migrations.RolledBack)
			w.wantAllAs(w.old)
		},
		"the rollback of edits is resumed": func(w *crossingWorld) {
			w.migrate(migrations.Migrated)
			w.writeAs(w.next)
			w.withoutStatusWrites(w.rollback)
			w.rollback(migrations.RolledBack)
			w.wantAllAs(w.old)
		},
	}
	for name, c := range crossings {
		for way, do := range ways {
			t.Run(name+", "+way, func(t *testing.T) { do(newCrossingWorld(t, c)) })
		}
	}
}

func TestAStatusWithNoWayBackDoesNotKeepItsSourceFromReturning(t *testing.T) {
	w := newCrossingWorld(t, crossings["by CEL"])
	w.migrate(migrations.Migrated)
	w.writeAs(w.next)
	w.must(w.patch("operator", "v1", "edited", patchHintInStatus))
	w.wantProblem(w.rollback(migrations.RolledBack).Warnings, migrations.CodeStatusReset, "status.hint has no way back", "edited")
	w.wantAllAs(w.old)
}
