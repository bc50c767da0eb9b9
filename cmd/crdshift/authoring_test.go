package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/files/input"
)

// twoVersions returns a CRD whose v1 and v2 have these fields in their spec.
func twoVersions(kind, v1, v2 string) string {
	version := "{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}"
	return fmt.Sprintf("---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: %[1]ss.example.com}\n"+
		"spec: {group: example.com, scope: Namespaced, names: {kind: %[2]s, plural: %[1]ss}, versions: [%[3]s, %[4]s]}\n",
		strings.ToLower(kind), kind, fmt.Sprintf(version, "v1", false, v1), fmt.Sprintf(version, "v2", true, v2))
}

func toV2With(kind, rest string) string {
	return fmt.Sprintf("---\napiVersion: crdshift.dev/v1alpha1\nkind: Migration\nmetadata: {name: %s}\nspec:\n  group: example.com\n  kind: %[1]s\n  from: v1\n  to: v2\n  %s\n",
		kind, strings.ReplaceAll(rest, "\n", "\n  "))
}

// judged returns what diff and test say of a Migration.
func judged(t *testing.T, crds, migration string) (diff, test outcome) {
	t.Chdir(writeFiles(t, map[string]string{"crd.yaml": crds, "m.yaml": migration}))
	return crdshift(t, "", "diff", "crd.yaml", "crd.yaml", "--all-versions", "--allow", "NoWebhook", "-m", "m.yaml"), crdshift(t, "", "test", "-m", "m.yaml", "--crd", "crd.yaml", "--objects=50")
}

func TestAnAcceptHoldsForDiffAndTest(t *testing.T) {
	crds := twoVersions("Widget", "old: {type: object, properties: {a: {type: string}, b: {type: string}}}, c: {type: string}",
		"new: {type: object, properties: {a: {type: string, maxLength: 2}, b: {type: string, maxLength: 2}}}, c: {type: string}")
	const steps = "steps: [move: {from: spec.old, to: spec.new}]\n"
	for accept, status := range map[string]int{
		"code: Stricter": 0, "code: Invalid, path: spec.new": 0, "code: BoundTightened, path: spec.old": 0,
		"code: Stricter, path: spec.new.a": 1, "code: PatternChanged": 1,
	} {
		t.Run(accept, func(t *testing.T) {
			diff, test := judged(t, crds, toV2With("Widget", steps+"accept: [{"+accept+", reason: r}]"))
			wantSaid(t, diff, status)
			wantSaid(t, test, status)
		})
	}
	diff, test := judged(t, crds, toV2With("Widget", steps+"accept: [{code: BoundTightened, path: spec.c, reason: r}]"))
	wantSaid(t, diff, 1, "warning UnusedAccept: m.yaml:11")
	wantSaid(t, test, 1, "warning UnusedAccept: m.yaml:11", "and so for:\n    spec.new.", "accept the code Stricter", "2 errors")

	_, test = judged(t, twoVersions("Widget", "a: {type: string}", "a: {type: integer}"), toV2With("Widget", "accept: [{code: Stricter, reason: r}]"))
	wantSaid(t, test, 1, "must be of type integer")
}

func TestASubtreeGetsASchema(t *testing.T) {
	const free = "job: {type: object, x-kubernetes-preserve-unknown-fields: true}"
	crds := twoVersions("Job", "limits: {type: integer}", "quota: {type: integer}") + twoVersions("Run", free, free)
	job := toV2With("Job", "steps: [{at: spec, use: job}]\nblocks: {job: [move: {from: limits, to: quota}]}")
	diff, test := judged(t, crds, job+toV2With("Run", "schemas: {spec.job: Job.spec}"))
	wantSaid(t, diff, 1, "FieldRemoved  spec.job.limits")
	wantSaid(t, test, 1, "Pruned", "spec.job.limits")
	diff, test = judged(t, crds, job+toV2With("Run", "schemas: {spec.job: Job.spec}\nsteps: [{at: spec.job, use: job}]"))
	wantSaid(t, diff, 0)
	wantSaid(t, test, 0, "0 warnings")
	for schemas, want := range map[string]string{"spec.jb: Job.spec": "leaves spec.jb free-form", "spec.job: Jb.spec": "in a Jb of", "spec.job: spec": "as in spec.taskSpec: Task.spec"} {
		_, test = judged(t, crds, job+toV2With("Run", "schemas: {"+schemas+"}"))
		wantSaid(t, test, 2, "m.yaml:", want)
	}
}

func TestAScaffoldHasOnlyWhatIsLeft(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{
		"crd.yaml": twoVersions("Widget", "a: {type: string}, hostName: {type: string}", "z: {type: string}, hostname: {type: string}"),
		"m.yaml":   toV2With("Widget", "steps: [move: {from: spec.a, to: spec.z}]"),
		"all.yaml": toV2With("Widget", "steps: [move: {from: spec.a, to: spec.z}, move: {from: spec.hostName, to: spec.hostname}]"),
	}))
	left := crdshift(t, "", "diff", "crd.yaml", "crd.yaml", "--scaffold", "-m", "m.yaml")
	if wantSaid(t, left, 0, "Add all this to the Migration at m.yaml:2", "from: spec.hostName"); strings.Contains(left.stdout, "spec.z") {
		t.Errorf("it has what is handled:\n%s", left.stdout)
	}
	wantOutcome(t, crdshift(t, "", "diff", "crd.yaml", "crd.yaml", "--scaffold", "-m", "all.yaml"), 0, "", "no Migration to write")
}

func TestParams(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{
		"m.yaml":    toV2With("Widget", "params: {zone: a, count: 1}\nsteps: [set: {spec.zone: params.zone, spec.count: params.count + 1}]"),
		"typo.yaml": toV2With("Widget", "params: {zone: a}\nsteps: [set: {spec.zone: params.zon}]"),
		"crd.yaml":  twoVersions("Widget", "", "zone: {type: string}, count: {type: integer}"),
	}))
	convert := func(flags ...string) outcome {
		return crdshift(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}", append([]string{"convert", "-o", "json"}, flags...)...)
	}
	wantSaid(t, convert("-m", "m.yaml"), 0, `"zone": "a"`, `"count": 2`)
	wantSaid(t, convert("-m", "m.yaml", "--param", "zone=007: [x", "--param", "count=41"), 0, `"zone": "007: [x"`, `"count": 42`)
	wantSaid(t, convert("-m", "m.yaml", "--param", "count=many"), 2, "m.yaml:10", "its default is a number")
	wantSaid(t, convert("-m", "m.yaml", "--param", "size=1"), 2, `no Migration has "size"`)
	wantSaid(t, convert("-m", "typo.yaml"), 2, "typo.yaml:11", "params.zon")
	for _, what := range []string{"job", "webhook"} {
		bundle := crdshift(t, "", "manifests", what, "-m", "m.yaml", "--crd", "crd.yaml", "--image", "i", "--param", "zone=elsewhere")
		var files []byte
		for _, encoded := range regexp.MustCompile(`H4sI\S+`).FindAllString(bundle.stdout, -1) {
			zipped, _ := base64.StdEncoding.DecodeString(encoded)
			text, _, _ := input.Decode("", zipped)
			files = append(files, text...)
		}
		if !bytes.Contains(files, []byte("elsewhere")) {
			t.Errorf("the %s has the files %s%s", what, files, bundle.stderr)
		}
	}
}

func TestFlowStyleGetsAHint(t *testing.T) {
	m := writeFiles(t, map[string]string{"m.yaml": toV2With("Widget", "steps:\n- set: {spec.a: self.spec.?b}")})
	wantSaid(t, crdshift(t, "", "convert", "-m", m), 2, "m.yaml:11", "use block style, or put the expression in single quotes")
}

func TestAnEmptyParentGetsItsStepNamed(t *testing.T) {
	crds := twoVersions("Widget", "old: {type: object, properties: {a: {type: string}}}", "new: {type: object, properties: {b: {type: string}}}")
	_, test := judged(t, crds, toV2With("Widget", "steps: [move: {from: spec.old.a, to: spec.new.b}]"))
	wantSaid(t, test, 1, "`add: spec.new` before", "`dropZero: spec.old` after")
	_, test = judged(t, crds, toV2With("Widget", "steps: [add: spec.new, move: {from: spec.old.a, to: spec.new.b}, dropZero: spec.old]"))
	wantSaid(t, test, 0, "0 warnings")
}
