package main

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// oneVersion returns a CRD whose v1 has these fields in its spec.
func oneVersion(fields string) string {
	return "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\n" +
		"spec:\n  group: example.com\n  scope: Namespaced\n  names: {kind: Widget, plural: widgets}\n  versions:\n" +
		"  - name: v1\n    served: true\n    storage: true\n    schema:\n      openAPIV3Schema:\n        type: object\n        properties:\n" +
		"          spec:\n            type: object\n            properties:\n              " + strings.ReplaceAll(fields, "\n", "\n              ") + "\n"
}

func withinV1(steps string) string {
	return strings.Replace(toV2With("Widget", "steps:\n"+steps), "to: v2", "to: v1", 1)
}

// inRelease changes to a directory with two releases, and returns how to run diff and test on them.
func inRelease(t *testing.T, old, next, migration string) (diff, test func(flags ...string) outcome) {
	t.Chdir(writeFiles(t, map[string]string{"old.yaml": old, "new.yaml": next, "m.yaml": migration}))
	command := func(args ...string) func(...string) outcome {
		return func(flags ...string) outcome { return crdshift(t, "", append(slices.Clone(args), flags...)...) }
	}
	return command("diff", "old.yaml", "new.yaml", "-m", "m.yaml"), command("test", "-m", "m.yaml", "--old-crd", "old.yaml", "--crd", "new.yaml", "--objects=30")
}

func TestDiffAndTestGiveOneVerdict(t *testing.T) {
	// No generated object is long enough to break this.
	const list = "\nl: {type: array, items: {type: string}"
	diff, test := inRelease(t, oneVersion("a: {type: string}"+list+"}"), oneVersion("b: {type: string}"+list+", maxItems: 500}"), withinV1("- move: {from: spec.a, to: spec.b}"))
	wantSaid(t, diff(), 1, "BoundTightened")
	wantSaid(t, test(), 1, "error BoundTightened", "spec.l")
	wantSaid(t, diff("--allow=BoundTightened"), 0)
	wantSaid(t, test("--allow=BoundTightened"), 0)

	// An accept that only diff needs is not unused.
	diff, test = inRelease(t, oneVersion("a: {type: string}\no: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {p: {type: string}}}"),
		oneVersion("o: {type: object, properties: {p: {type: string}}}"), withinV1("- remove: spec.a\naccept: [{code: UnknownFieldsPruned, reason: r}]"))
	wantSaid(t, diff(), 0, "1 allowed")
	wantSaid(t, test(), 0, "0 errors, 0 warnings")

	// The way back has no place for the new field.
	diff, test = inRelease(t, twoVersions("Widget", "", ""), twoVersions("Widget", "", "b: {type: string}"), toV2With("Widget", "steps: []"))
	wantSaid(t, diff("--allow=NoWebhook"), 1, "v2 to v1", "FieldRemoved  spec.b")
	wantSaid(t, test(), 1, "Pruned", "1 error,")
}

func TestAReleasedMigrationDoesNotFailLaterChanges(t *testing.T) {
	annotated := func(text string) string {
		return strings.Replace(text, "{name: widgets.example.com}", "{name: widgets.example.com, annotations: {crdshift.dev/includes: Widget}}", 1)
	}
	const released = "b: {type: array, items: {type: string}}"
	for _, step := range []string{"move: {from: spec.a, to: spec.b}", "remove: spec.a", "wrap: spec.b"} {
		diff, test := inRelease(t, oneVersion(released), annotated(oneVersion(released+"\nc: {type: string}")), withinV1("- "+step))
		wantSaid(t, diff(), 0)
		wantSaid(t, test(), 0, "warning AssumedReleased")
	}
	// A misspelt step is not taken for a released one.
	for _, step := range []string{"move: {from: spec.x, to: spec.b}", "remove: spec.x"} {
		_, test := inRelease(t, oneVersion("a: {type: string}"), annotated(oneVersion("b: {type: string}")), withinV1("- "+step))
		wantSaid(t, test(), 1, "Pruned")
	}
	onlyV2 := strings.Replace(oneVersion(released), "name: v1", "name: v2", 1)
	_, test := inRelease(t, onlyV2, onlyV2, toV2With("Widget", "steps: [move: {from: spec.a, to: spec.b}]"))
	wantSaid(t, test(), 0)
}

func TestAnEmptyFolderOfMigrations(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{"crd.yaml": oneVersion("a: {type: string}"), "m/.gitkeep": "", "other/crd.yaml": oneVersion("")}))
	for args, status := range map[string]int{
		"diff crd.yaml crd.yaml -m m": 0, "test --crd crd.yaml --old-crd crd.yaml -m m": 0, "manifests job --crd crd.yaml --image i --hook helm -m m": 0,
		"serve -m m": 2, "manifests webhook --crd crd.yaml --image i -m m": 2, "diff crd.yaml crd.yaml -m other": 2, "diff crd.yaml crd.yaml -m missing": 2,
	} {
		if got := crdshift(t, "", strings.Fields(args)...); got.status != status {
			t.Errorf("%s: got %+v, want status %d", args, got, status)
		}
	}
}

func TestTheWayBackWithinAVersion(t *testing.T) {
	const forward = "- at: spec\n  when: has(self.quiet)\n  set: {loud: '!self.quiet', quiet: optional.none()}\n"
	const back = "- at: spec\n  only: backward\n  when: has(self.loud)\n  set: {quiet: '%s', loud: optional.none()}"
	for _, tt := range []struct {
		steps, want string
		status      int
	}{
		{forward + fmt.Sprintf(back, "!self.loud"), "0 errors, 0 warnings", 0},
		{forward + fmt.Sprintf(back, "self.loud"), "error RoundTrip", 1},
		{forward, "warning NoWayBack", 0},
		{"- negate: {from: spec.quiet, to: spec.loud}\n- finalizer: {from: old, to: example.com/new}", "0 errors, 0 warnings", 0},
		{"- negate: {from: spec.quiet}\n- remove: spec.quiet", "0 errors", 0},
	} {
		_, test := inRelease(t, oneVersion("quiet: {type: boolean}"), oneVersion("loud: {type: boolean}"), withinV1(tt.steps))
		wantSaid(t, test(), tt.status, tt.want)
	}
}

func TestAWebhookPathHasToNameTheLastMigration(t *testing.T) {
	release := func(field, name string) string {
		webhook := "conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b, path: /convert/includes/" + name + "}}}}, scope:"
		return strings.Replace(twoVersions("Widget", "a: {type: string}", field+": {type: string}"), "scope:", webhook, 1)
	}
	migrations := toV2With("Widget", "steps: []") + strings.NewReplacer("name: Widget", "name: later", "from: v1", "from: v2").Replace(toV2With("Widget", "steps: [move: {from: spec.a, to: spec.b}]"))
	for name, status := range map[string]int{"later": 0, "ltaer": 1, "Widget": 1} {
		diff, test := inRelease(t, release("a", "Widget"), release("b", name), migrations)
		for _, got := range []outcome{diff(), test()} {
			if got.status != status || strings.Contains(got.stdout, "WebhookPath") != (status == 1) {
				t.Errorf("%s: got %+v", name, got)
			}
		}
	}
}

func TestTheReasonIsGivenWhenNoObjectIsValid(t *testing.T) {
	const serial = "s: {type: object, required: [serial], properties: {serial: {type: integer, minimum: 2, maximum: 1}}}"
	old := strings.Replace(oneVersion(serial), "            properties:\n              s:", "            required: [s]\n            properties:\n              s:", 1)
	_, test := inRelease(t, old, old, withinV1("- remove: spec.s.serial"))
	wantSaid(t, test(), 1, "NothingTested", "0 were valid", "spec.s.serial")
}

func TestFindingsAreAtTheirLines(t *testing.T) {
	const list = "l:\n  type: array\n  items:\n    type: object\n    properties:\n      v: {type: %s}"
	diff, test := inRelease(t, oneVersion(fmt.Sprintf(list, "string")), oneVersion(fmt.Sprintf(list, "integer")), withinV1("- todo: 100% <sure>"))
	wantSaid(t, test("-o", "github"), 1, "m.yaml,line=11,title=Todo m.yaml%3A11::a decision is still open: 100%25 <sure>%0Afix: ")
	var report struct {
		Cases []struct {
			File    string `xml:"file,attr"`
			Line    int    `xml:"line,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(test("-o", "junit").stdout), &report); err != nil || report.Cases[0].File != "m.yaml" || report.Cases[0].Line != 11 || !strings.Contains(report.Cases[0].Failure, "<sure>") {
		t.Errorf("got %+v, %v", report, err)
	}
	wantSaid(t, diff("-o", "github"), 2, "still open")
	wantSaid(t, crdshift(t, "", "diff", "old.yaml", "new.yaml", "-o", "github"), 1, "new.yaml,line=24,title=TypeChanged widgets.example.com v1::spec.l[*].v: string to integer")
	wantSaid(t, crdshift(t, "", "diff", "old.yaml", "old.yaml", "-o", "junit"), 0, `tests="1" failures="0"`)
	wantSaid(t, test("-o", "markdown"), 2, "use one of text, json, yaml, github, junit")
}

func TestUpgradeNotes(t *testing.T) {
	diff, _ := inRelease(t,
		oneVersion("size: {type: integer}\nlegacy: {type: string}\nhost: {type: string}\nmode: {type: string, default: a}\nold: {type: string}\nname: {type: string}"),
		oneVersion("replicas: {type: integer}\nhost: {type: array, items: {type: string}}\nmode: {type: string, default: b}\nport: {type: integer}\n"+
			"old: {type: string, description: 'Deprecated: use <b>port</b>.'}\nname: {type: string, maxLength: 9}"),
		withinV1("- require: {rule: '!has(self.spec.legacy)', message: 'take *legacy* out'}\n- move: {from: spec.size, to: spec.replicas}\n- remove: spec.legacy\n- wrap: spec.host"))
	wantOutcome(t, diff("-o", "markdown", "--allow", "BoundTightened"), 0, strings.ReplaceAll(`# Upgrade notes

## What you have to do

- widgets.example.com v1: Before the upgrade: take \*legacy\* out
- widgets.example.com v1: Set 'spec.mode' in new objects that rely on its old default (DefaultChanged: "a" to "b").
- widgets.example.com v1: Check your objects against the new schema (BoundTightened) at 'spec.name': maxLength: none to 9
- The upgrade converts the objects in your cluster, and not your manifests. Convert those with 'crdshift convert -m m.yaml -i YOUR-MANIFESTS'.

## widgets.example.com v1

Moved:

- 'spec.size' is now 'spec.replicas'.

Dropped:

- 'spec.legacy'.

Changed:

- 'spec.host' becomes a list.

Deprecated:

- 'spec.old': Deprecated: use \<b\>port\</b\>.

New:

- 'spec.port'
`, "'", "`"))
}

func TestAnXRDIsReadAsItsCRDs(t *testing.T) {
	xrd := func(apiVersion, more, field string) string {
		return "apiVersion: apiextensions.crossplane.io/" + apiVersion + "\nkind: CompositeResourceDefinition\nmetadata: {name: widgets.example.com}\n" +
			"spec: {group: example.com, names: {kind: Widget, plural: widgets}, " + more + "versions: [{name: v1, served: true, referenceable: true, " +
			"schema: {openAPIV3Schema: {properties: {spec: {type: object, properties: {" + field + ": {type: integer}}}}}}}]}"
	}
	const object = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {watts: 5, %s}\n"
	for _, tt := range []struct{ apiVersion, more, own, unhandled string }{
		{"v2", "", "crossplane: {compositionRef: {name: c}}", ""},
		{"v1", "claimNames: {kind: Lamp, plural: lamps}, ", "compositionRef: {name: c}", "lamps.example.com v1\n  breaking"},
	} {
		diff, test := inRelease(t, xrd(tt.apiVersion, tt.more, "watts"), xrd(tt.apiVersion, tt.more, "lumens"), withinV1("- move: {from: spec.watts, to: spec.lumens}"))
		wantSaid(t, diff(), min(len(tt.unhandled), 1), "handled  FieldRemoved  spec.watts", tt.unhandled)
		wantSaid(t, test(), 0, "30 used")
		manifest := fmt.Sprintf(object, tt.own)
		wantOutcome(t, crdshift(t, manifest, "convert", "-m", "m.yaml", "--crd", "new.yaml"), 0, strings.Replace(manifest, "watts", "lumens", 1))
		wantSaid(t, crdshift(t, "", "migrate", "-m", "m.yaml", "--crd", "new.yaml"), 2, "takes no XRD")
	}
}
