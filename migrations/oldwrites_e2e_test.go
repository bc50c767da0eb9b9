//go:build e2e

package migrations_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

func specOf(properties string) string {
	return "spec: {type: object, properties: {" + properties + "}}"
}

// Each step in an old manifest, created, applied and patched.
func TestEveryStepTakesItsOldShape(t *testing.T) {
	const text, number = "{type: string}", "{type: integer}"
	cases := map[string]struct{ old, next, step, first, second string }{
		"cast":        {"a: " + text, "a: " + number, "cast: {path: spec.a, from: string, to: integer}", `{a: "1"}`, `{a: "2"}`},
		"castBoolean": {"a: " + text, "a: {type: boolean}", "cast: {path: spec.a, from: string, to: boolean}", `{a: "true"}`, `{a: "false"}`},
		"map":         {"a: " + text, "a: {type: string, enum: [Up, Down]}", "map: {path: spec.a, values: {up: Up, down: Down}}", "{a: up}", "{a: down}"},
		"wrap":        {"a: " + text, "a: {type: array, items: " + text + "}", "wrap: spec.a", "{a: p}", "{a: q}"},
		"nest":        {"a: " + text, "a: {type: object, properties: {name: " + text + "}}", "{when: 'has(object.spec.a) && type(object.spec.a) == string', move: {from: spec.a, to: spec.a.name}}", "{a: p}", "{a: q}"},
		"deeper":      {"a: " + text, "b: {type: object, default: {}, properties: {c: " + text + ", d: {type: integer, default: 1}}}", "move: {from: spec.a, to: spec.b.c}", "{a: p}", "{a: q}"},
		"whole": {
			"a: {type: object, properties: {p: " + text + ", q: " + text + "}}", "b: {type: object, properties: {p: " + text + ", q: " + text + "}}",
			"move: {from: spec.a, to: spec.b}", "{a: {p: p, q: q}}", "{a: {p: r, q: q}}",
		},
		"guarded": {
			"a: {type: object, properties: {p: " + text + ", q: " + text + "}}",
			"done: " + text + ", a: {type: object, properties: {meta: " + text + ", in: {type: object, properties: {p: " + text + ", q: " + text + "}}}}",
			`{when: '!has(object.spec.done)', steps: [move: {from: spec.a, to: spec.a.in}, set: {spec.done: "'yes'"}]}`, "{a: {p: p, q: q}}", "{a: {p: r, q: q}}",
		},
		"nameStays": {
			"a: " + text + ", c: " + text, "a: {type: object, properties: {p: " + text + "}}, b: " + text + ", d: " + text,
			"{when: 'has(object.spec.a) && type(object.spec.a) == string', move: {from: spec.a, to: spec.b}}\n- move: {from: spec.c, to: spec.d}", "{c: p}", "{c: q, a: {p: p}}",
		},
		"mapToList": {
			"a: {type: object, additionalProperties: " + text + "}", "a: {type: array, items: {type: object, properties: {name: " + text + ", value: " + text + "}}}",
			"mapToList: {path: spec.a, key: name, value: value}", "{a: {p: q}}", "{a: {p: r, s: t}}",
		},
		"computed": {
			"host: " + text + ", port: " + number, "address: " + text,
			`{when: has(object.spec.host), set: {spec.address: 'object.spec.host + ":" + string(object.spec.port)'}}` + "\n- remove: spec.host\n- remove: spec.port",
			"{host: h, port: 1}", "{host: i, port: 2}",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.expanded(specOf(c.old), specOf(c.next), "- "+c.step, c.first)
			for _, spec := range []string{c.first, c.second, c.second, c.first} {
				for _, how := range []string{"apply", "patch"} {
					w.wantSameAsConverted(how, write{how: how, manager: "owner", object: w.object("v1", how, "spec: "+spec).Object})
				}
			}
		})
	}
}

// write is one request for an object.
type write struct {
	how, manager string
	object       map[string]any
}

func (w *world) send(name string, r write) error {
	object := (&unstructured.Unstructured{Object: r.object}).DeepCopy()
	object.SetName(name)
	var status []string
	if object.Object["status"] != nil {
		status = []string{"status"}
	}
	live, err := w.widgets("v1").Get(w.Context(), name, metav1.GetOptions{})
	switch {
	case r.how == "apply":
		_, err = w.widgets("v1").Apply(w.Context(), name, object, metav1.ApplyOptions{FieldManager: r.manager, Force: r.manager == "argocd-controller"}, status...)
	case apierrors.IsNotFound(err):
		_, err = w.widgets("v1").Create(w.Context(), object, metav1.CreateOptions{FieldManager: r.manager})
	case r.how == "replace":
		object.SetResourceVersion(live.GetResourceVersion())
		_, err = w.widgets("v1").Update(w.Context(), object, metav1.UpdateOptions{FieldManager: r.manager}, status...)
	default:
		data, _ := json.Marshal(object.Object)
		_, err = w.widgets("v1").Patch(w.Context(), name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: r.manager}, status...)
	}
	return err
}

// wantSameAsConverted sends a write to one object, and what convert makes of it to its twin.
func (w *world) wantSameAsConverted(name string, r write) {
	w.Helper()
	before := w.twin(name + "-old")
	oldErr := w.send(name+"-old", r)
	// Before it calls any webhook, the API server takes a list that is owned as a whole, and has an old field, for another one.
	if apierrors.IsConflict(oldErr) && strings.Contains(oldErr.Error(), ".spec.allow") && strings.Contains(fmt.Sprint(r.object), "ip:") {
		return
	}
	newErr := w.send(name+"-new", write{r.how, r.manager, w.converted(r.object)})
	what := fmt.Sprintf("after the %s by %s of %v %v to\n%v\n", r.how, r.manager, r.object["spec"], r.object["status"], before)
	if apierrors.ReasonForError(oldErr) != apierrors.ReasonForError(newErr) || (oldErr == nil) != (newErr == nil) {
		w.Errorf("%s: the old shape got %v, and the new one %v", what, oldErr, newErr)
		return
	}
	equal(w, what, w.twin(name+"-new"), w.twin(name+"-old"))
}

// Several managers write at random, in either shape.
func TestOldWritesAreLikeConvertedOnes(t *testing.T) {
	w := newWorld(t)
	old, next := w.reshaping("v1")
	w.install(old)
	w.to(next).acceptOldWrites()
	w.migrate(migrations.Migrated)
	for _, seed := range seeds(t, 12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, random := *w, rand.New(rand.NewPCG(uint64(seed), 14))
			w.TB = t
			for i := 0; i < 12 && !t.Failed(); i++ {
				w.wantSameAsConverted(fmt.Sprint("s", seed), randomWrite(&w, random, i > 0))
			}
		})
	}
}

func randomWrite(w *world, random *rand.Rand, exists bool) write {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	r := write{how: pick("apply", "apply", "apply", "patch", "replace"), manager: pick("a", "b", "argocd-controller")}
	content := fmt.Sprintf("spec: {%s%s%s%s%s}",
		pick("", "image: a,", "image: b,"), pick("", "size: 1,", "size: 2,", "replicas: 1,", "replicas: 2,"), pick("", "", "tier: gold,", "tier: iron,", "class: gold,"),
		pick("", "", "allow: [{ip: a}],", "allow: [{ip: b}, {ip: a}],", "allow: [{cidr: a}],"),
		pick("", "ports: [{name: a, port: 1}]", "ports: [{name: a, port: 2}, {name: b, port: 1}]", "ports: [{name: b, number: 2}]"))
	if exists && random.IntN(5) == 0 {
		content = fmt.Sprintf("status: {%s %s}", pick("beat: 1,", "beat: 2,"), pick("ready: 1", "ready: 2, connectors: 1", "available: 1"))
	}
	r.object = w.object("v1", "x", content).Object
	return r
}

func TestOldWritesThatAreDenied(t *testing.T) {
	w := newWorld(t)
	w.expanded(specOf("size: {type: string}, banned: {type: boolean}, extra: {type: string}"), specOf("replicas: {type: integer, maximum: 10}"), `
- require: {rule: '!has(object.spec.banned)', message: take banned out}
- remove: spec.banned
- when: has(object.spec.extra)
  emit: '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "extra"}}'
- remove: spec.extra
- move: {from: spec.size, to: spec.replicas}
- cast: {path: spec.replicas, from: string, to: integer}`, `{size: "1"}`)
	unchanged := w.raw()
	for spec, text := range map[string]string{
		"{size: many}":             "spec.replicas",
		`{size: "11"}`:             "less than or equal to 10",
		"{banned: true}":           "take banned out",
		"{extra: e}":               "run `crdshift convert`",
		`{size: "2", replicas: 3}`: "both its old and its new shape",
	} {
		w.wantRefusal(w.apply("v1", "first", spec), text)
	}
	object := w.object("v1", "first", `spec: {size: "5"}`)
	_, err := w.widgets("v1").Apply(t.Context(), "first", object, metav1.ApplyOptions{FieldManager: "other"})
	w.wantRefusal(err, `conflict with "owner": .spec.replicas`)
	reply, err := w.widgets("v1").Apply(t.Context(), "first", object, metav1.ApplyOptions{FieldManager: "owner", DryRun: []string{metav1.DryRunAll}})
	w.must(err)
	equal[any](t, "the dry run's spec", map[string]any{"replicas": int64(5)}, reply.Object["spec"])
	equal(t, "etcd", unchanged, w.raw())

	// Of both shapes, the one that the write has changed wins.
	w.must(w.patch("other", "v1", "first", `spec: {size: "1", replicas: 4}`))
	w.wantStored("first", "v1", "spec: {replicas: 4}")
	w.must(w.patch("other", "v1", "first", `spec: {size: "6", replicas: 4}`))
	w.wantStored("first", "v1", "spec: {replicas: 6}")
}

func TestOnlyOldWritesNeedTheWebhook(t *testing.T) {
	w := newWorld(t)
	webhook := w.expanded(oldSchema, newSchema, steps, "{size: 1}")
	calls := webhook.calls.Load()
	newWrites := func() {
		w.must(w.apply("v1", "first", newSpec))
		w.must(w.patch("operator", "v1", "first", "status: {available: 1}"))
		w.must(w.patch("other", "v1", "first", "metadata: {labels: {a: b}}"))
	}
	newWrites()
	equal(t, "the calls", calls, webhook.calls.Load())
	webhook.Close()
	newWrites()
	w.wantRefusal(w.apply("v1", "first", oldSpec), "failed calling webhook")
	w.wantRefusal(w.patch("operator", "v1", "first", "status: {ready: 1}"), "failed calling webhook")

	// Without the configuration too, no old field is stored or dropped in silence.
	w.must(w.kube().AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(t.Context(), w.configuration().Name, metav1.DeleteOptions{}))
	testcluster.Eventually(t, func() error {
		if err := w.patch("other", "v1", "first", "spec: {size: 9}"); !apierrors.IsInvalid(err) {
			return fmt.Errorf("want it invalid, got %w", err)
		}
		return nil
	})
	w.wantProblem(w.status().Problems, migrations.CodeAdmissionFailing, "there is no MutatingWebhookConfiguration")
	w.wantProblem(w.migrate(migrations.Migrated).Warnings, migrations.CodeAdmissionFailing, "until the webhook answers")
}
