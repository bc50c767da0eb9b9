//go:build e2e

package migrations_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/migrations"
)

// wantGuarded takes the answer to a write. `kubectl apply --force` and Flux delete an object at a 422.
func (w *world) wantGuarded(err error, loss string) {
	w.Helper()
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), loss) || !strings.Contains(err.Error(), "run `crdshift rollback "+w.name()) {
		w.Errorf("want a 403 about %s with the way out, got %v", loss, err)
	}
}

// kubectl runs a verb, with no validation, on an object.
func (w *world) kubectl(verb string, object any) (output string, _ error) {
	text, err := json.Marshal(object)
	w.must(err)
	file := filepath.Join(w.TempDir(), "object.json")
	w.must(os.WriteFile(file, text, 0o600))
	printed, err := w.cluster.Shell(w, "kubectl "+verb+" --validate=false -n "+namespace+" -f "+file).CombinedOutput()
	return string(printed), err
}

func (w *world) mustKubectl(verb string, object any) {
	w.Helper()
	if output, err := w.kubectl(verb, object); err != nil {
		w.Fatalf("kubectl %s: %s", verb, output)
	}
}

func withField(c *definition, name string) *definition {
	c = c.DeepCopy()
	c.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties[name] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	return c
}

func TestAGuardThatIsAskedForHasToBePossible(t *testing.T) {
	w := newWorldWithNoHold(t)
	withReshaping(w, "a")
	w.options.Guard = true
	unchanged := w.snapshot()
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeGuardFailed, "1.30")
	unchanged()
	w.options.Guard = false
	w.migrate(migrations.Migrated)
	equal(t, "whether it is guarded", false, w.status().Guarded)
}

func TestTheGuardRefusesTheOtherCRDInBothDirections(t *testing.T) {
	w := newWorldWithHold(t)
	old, next := withReshaping(w, "a")
	w.migrate(migrations.Migrated)
	equal(t, "whether it is guarded", true, w.status().Guarded)
	w.wantGuarded(w.applyCRD(old), "no place for spec.")
	inElement := next.DeepCopy()
	delete(inElement.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["allow"].Items.Schema.Properties, "cidr")
	w.wantGuarded(w.applyCRD(inElement), "spec.allow[*].cidr")
	w.wantGuarded(w.applyCRD(including("later", next.DeepCopy())), "the Migration m,")

	// The next run gets past it, and so does that release's own apply.
	third := including("grade", withField(next, "grade"))
	delete(third.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties, "class")
	w.to(third).namedMigration("grade", "v1", "v1", move("class", "grade"))
	w.migrate(migrations.Migrated)
	w.must(w.applyCRD(third))

	w.rollback(migrations.RolledBack)
	w.wantGuarded(w.applyCRD(third), "spec.class")
	w.options.Run = w.status().LastRun.ID
	w.rollback(migrations.RolledBack)
	w.wantGuarded(w.applyCRD(next), "no place for spec.")
	w.must(w.applyCRD(old))
	w.wantStored("a", "v1", unshaped())

	// The earlier release's Job finds nothing to do, and keeps what the rollback has left.
	w.texts, w.options.Converter, w.options.Run, w.options.GuardIfPossible = nil, nil, "", true
	w.to(old).migrate(migrations.UpToDate)
	w.wantGuarded(w.applyCRD(next), "no place for spec.")
	w.options.GuardIfPossible, w.options.NoGuard = false, true
	w.migrate(migrations.UpToDate)
	equal(t, "whether it is guarded", false, w.status().Guarded)
	w.must(w.applyCRD(next))
}

func TestANewCRDWaitsForItsJob(t *testing.T) {
	w := newWorldWithHold(t)
	old, next := withReshaping(w, "a")
	converter := w.options.Converter
	w.options.Converter = nil
	w.to(old).migrate(migrations.UpToDate)
	equal(t, "whether a run with no Migration guards", false, w.status().Guarded)
	w.options.GuardIfPossible = true
	w.migrate(migrations.UpToDate)
	w.wantGuarded(w.applyCRD(including("m", next.DeepCopy())), "no Migration")
	w.options.Converter = converter
	w.to(next).migrate(migrations.Migrated)
	w.must(w.applyCRD(including("m", next.DeepCopy())))
}

func TestTheGuardLetsEveryRightChangePass(t *testing.T) {
	w := newWorldWithHold(t)
	_, next := withReshaping(w, "a")
	w.mustKubectl("apply", w.object("v1", "applied", "spec: {size: 1, image: size}"))
	w.migrate(migrations.Migrated)

	w.must(w.applyCRD(including("m", withField(next, "added"))))
	next.TypeMeta = metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}
	w.mustKubectl("replace", next) // which takes the annotations away
	w.mustKubectl("apply", including("m", next.DeepCopy()))
	w.cluster.Run(t, "kubectl annotate crd "+w.name()+" cert-manager.io/inject-ca-from=a/b")
	w.cluster.Run(t, "kubectl annotate --overwrite crd "+w.name()+" "+includesAnnotation+"=corrected")

	w.mustKubectl("apply", w.object("v1", "applied", "spec: {image: size}"))
	equal(t, "the removed value", nil, valueAt(w.stored("widgets")["applied"], "spec.replicas"))
	w.must(w.patch("user", "v1", "a", "spec: {replicas: null}"))
	w.cluster.Run(t, "kubectl delete crd "+w.name())
}

func TestTheGuardRefusesAManifestThatWouldEraseAValue(t *testing.T) {
	t.Parallel()
	const schema = `spec: {type: object, properties: {FIELDS}}`
	for name, c := range map[string]struct{ oldFields, newFields, step, oldSpec, newSpec string }{
		"a rename":       {"size: {type: integer}", "replicas: {type: integer}", "move: {from: spec.size, to: spec.replicas}", "{size: 5}", "{replicas: 5}"},
		"with a default": {"size: {type: integer}", "replicas: {type: integer, default: 1}", "move: {from: spec.size, to: spec.replicas}", "{size: 5}", "{replicas: 5}"},
		"deeper": {
			"size: {type: integer}", "pool: {type: object, properties: {size: {type: integer}}}", "move: {from: spec.size, to: spec.pool.size}", "{size: 5}", "{pool: {size: 5}}",
		},
		"in a list": {
			"allow: {type: array, items: {type: object, properties: {ip: {type: string}}}}", "allow: {type: array, items: {type: object, properties: {cidr: {type: string}}}}",
			"{at: 'spec.allow[*]', move: {from: ip, to: cidr}}", "{allow: [{ip: A}]}", "{allow: [{cidr: A}]}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldWithHold(t)
			w.install(w.crd("v1", strings.Replace(schema, "FIELDS", c.oldFields, 1)))
			w.mustKubectl("apply", w.object("v1", "a", "spec: "+c.oldSpec))
			w.to(w.crd("v1", strings.Replace(schema, "FIELDS", c.newFields, 1))).migration("v1", "v1", "- "+c.step)
			wantRefused := func(wrong, right string) {
				if output, err := w.kubectl("apply --force", w.object("v1", "a", "spec: "+wrong)); err == nil || !strings.Contains(output, "would erase") {
					t.Errorf("applying %s: %s", wrong, output)
				}
				w.wantStored("a", "v1", "spec: "+right)
				w.mustKubectl("apply", w.object("v1", "a", "spec: "+right))
			}
			w.migrate(migrations.Migrated)
			wantRefused(c.oldSpec, c.newSpec)
			w.rollback(migrations.RolledBack)
			wantRefused(c.newSpec, c.oldSpec)
		})
	}
}
