// These need no server, so the other tiers would only repeat them.
//go:build !e2e

package project

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/files/release"
)

const port = ", port: {type: integer}"

// renamed returns a folder of CRDs with one release, and a rename that is ready for the second.
func renamed(t *testing.T) *repository {
	t.Parallel()
	r := newRepository(t, map[string]string{"deploy/crds/w.yaml": widgets(hostName), "testdata/other.yaml": widgets("")})
	r.run("crdshift init --image i", 0, "found CRDs: deploy/crds")
	r.release("v0.9.0")
	r.edit("deploy/crds/w.yaml", hostName, hostname)
	r.run("crdshift generate", 1, "drafted migrations/001-widget-v1-")
	r.confirmTodos()
	return r
}

func TestCheckFindsWhatIsStale(t *testing.T) {
	r := renamed(t)
	r.run("crdshift check", 1, "error Stale: deploy/crds/w.yaml:2", "crdshift.dev/includes: widget-v1-")
	r.run("crdshift generate && git add -A && git commit -qm rename && crdshift check", 0)
	for script, want := range map[string]string{
		"rm deploy/crdshift-job.yaml":                                    "Stale: deploy/crdshift-job.yaml",
		"rm docs/upgrading/from-v0.9.0.md":                               "Stale: docs/upgrading/from-v0.9.0.md",
		"echo '# why' >> migrations/001-*":                               "Stale: deploy/crdshift-job.yaml:1",
		"sed -i.bak 's/includes: .*/includes: typo/' deploy/crds/w.yaml": "needs the annotation",
		"sed -i.bak 's/^samples.*/samples: [s.yaml]/' crdshift.yaml; echo '{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {hostName: a}}' >s.yaml": "Stale: s.yaml",
	} {
		r.run(script+"; crdshift check", 1, want)
		r.run("crdshift generate && crdshift check && git checkout -q . && git clean -qf", 0)
	}
	for _, name := range []string{"deploy/crdshift-job.yaml", "docs/upgrading/from-v0.9.0.md"} {
		r.write(name, strings.ReplaceAll(r.read(name), "\n", "\r\n"))
	}
	r.run("crdshift check", 0)

	// The author takes the rename back.
	r.edit("deploy/crds/w.yaml", hostname, hostName)
	r.run("rm migrations/*; crdshift check", 1, "needs to lose the annotation")
	r.run("crdshift generate && git diff --exit-code v0.9.0", 0, "deleted docs/upgrading/from-v0.9.0.md")
}

func TestGenerateReplacesNothingThatAPersonHasWritten(t *testing.T) {
	r := renamed(t)
	r.write("deploy/crdshift-job.yaml", r.read("deploy/crdshift-job.yaml")+"# mine\n")
	r.write("docs/upgrading/from-v0.9.0.md", "mine\n")
	const written = "cat deploy/crdshift-job.yaml docs/upgrading/* migrations/001-*"
	before := r.run(written, 0)
	r.run("crdshift generate", 1, "HandWritten: deploy/crdshift-job.yaml", "HandWritten: docs/upgrading/from-v0.9.0.md")
	r.edit("deploy/crds/w.yaml", hostname, "")
	r.run("crdshift generate", 1, "drafted migrations/002-", "spec.hostname: a step below drops")
	r.run("crdshift generate; ls migrations/003*", 1, "error Todo: migrations/002-")
	if after := r.run(written, 0); after != before {
		t.Errorf("the files were\n%s\nand are\n%s", before, after)
	}
}

func TestAReleasedMigrationStaysAsItIs(t *testing.T) {
	r := renamed(t)
	r.release("v0.10.0")
	r.edit("deploy/crds/w.yaml", hostname, "host_name: {type: string}")
	r.run("crdshift generate", 1)
	r.confirmTodos()
	r.release("v0.11.0")
	r.run("git tag v0.11.0-rc.1 HEAD~ && crdshift check", 0, "release: v0.11.0, with 2 Migrations")
	r.run("crdshift check --since v0.9.0", 0, "1 handled", "the notes are not checked")
	for script, want := range map[string]string{
		"sed -i.bak 's/spec.hostName/spec.other/' migrations/001-*": "differ from those that v0.11.0 has released",
		"rm migrations/002-*":                                               "is gone or has another name",
		"mv migrations/001-* migrations/003.yaml":                           "is read earlier than it was",
		"sed 's/name: .*/name: new/' migrations/001-* >migrations/000.yaml": "is read before a released one",
	} {
		r.run(script+"; crdshift check", 1, "error ReleasedMigration", want)
		r.run("crdshift generate", 1, want)
		r.run("git checkout -q . && git clean -qf", 0)
	}
	r.run("echo '# why' >> migrations/002-* && rm migrations/001-* && crdshift generate && crdshift check", 0)
}

func TestReleasesWithAWebhook(t *testing.T) {
	t.Parallel()
	const patch = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.example.com}\nspec:\n" + webhook
	r := newRepository(t, map[string]string{
		"op/config/crd/w.yaml": widgets(hostName), "op/config/crd/kustomization.yaml": "resources: [w.yaml]\n", "op/config/default/kustomization.yaml": "resources: [../crd]\nnamePrefix: op-\n",
	})
	r.dir += "/op"
	r.run("crdshift init", 0, "found a kubebuilder project: config/default")
	r.release("v1.0.0")

	r.write("config/crd/w.yaml", widgets(hostName, hostname))
	r.write("config/crd/patch.yaml", patch)
	r.write("config/crd/kustomization.yaml", "resources: [w.yaml]\npatches: [path: patch.yaml]\n")
	r.run("crdshift check -o github", 1, "::error file=op/config/crd/w.yaml,line=18,title=FieldRemoved")
	r.run("crdshift generate", 1, "drafted migrations/001-widget-v1-to-v2.yaml")
	r.confirmTodos()
	r.run("crdshift generate", 1, "WhoseWebhook")
	r.run("cp crdshift.yaml before && echo 'conversion: own' >> crdshift.yaml && crdshift generate && mv before crdshift.yaml && grep 'path: /convert$' config/crd/patch.yaml", 0)
	r.write("crdshift.yaml", r.read("crdshift.yaml")+"webhook: {file: webhook.yaml, image: i}\n")
	r.write("config/crd/w.yaml", widgets(hostName, hostname+port))
	r.run("crdshift generate", 1, "error Unhandled", "- add: spec.port")
	r.write("config/crd/w.yaml", widgets(hostName, hostname))
	r.release("v2.0.0")
	if got, want := r.read("config/crd/patch.yaml"), strings.Replace(patch, "/convert", "/convert/includes/widget-v1-to-v2", 1); got != want {
		t.Errorf("the patch is\n%s", got)
	}

	// The released Migration cannot declare a field that only v2 gains, nor one that both lose.
	r.write("config/crd/w.yaml", widgets(hostName, hostname+port))
	r.run("crdshift generate && cat migrations/002-* config/crd/patch.yaml", 0, "- add: spec.port", "/convert/includes/widget-v2-")
	r.release("v2.1.0")
	r.write("config/crd/w.yaml", widgets("", port[1:]))
	r.run("crdshift generate", 1, "drafted migrations/003-")
	r.confirmTodos()
	r.release("v2.2.0")
	r.write("config/crd/w.yaml", regexp.MustCompile(`(?s)  - name: v1.*(  - name: v2)`).ReplaceAllString(widgets("", port[1:]), "$1"))
	r.release("v3.0.0")
}

func TestAPlainChartIsStampedAsItIsSaved(t *testing.T) {
	t.Parallel()
	saved := func(text string) string {
		return "\ufeff" + strings.ReplaceAll("---\n"+text+"---\n# the end\n", "\n", "\r\n")
	}
	r := newRepository(t, map[string]string{"charts/op/Chart.yaml": "name: op", "charts/op/crds/w.yaml": saved(widgets(hostName)), "migrations/1.sql": ""})
	r.run("crdshift init --image i && cat crdshift.yaml", 0, "found a Helm chart: charts/op", "migrations: crd-migrations")
	r.release("v1.0.0")
	r.write("charts/op/crds/w.yaml", saved(widgets(hostname)))
	r.write("crd-migrations/v1.1.yaml", "{apiVersion: crdshift.dev/v1alpha1, kind: Migration, metadata: {name: 'no'}, "+
		"spec: {group: example.com, kind: Widget, from: v1, to: v1, steps: [move: {from: spec.hostName, to: spec.hostname}]}}")
	r.release("v1.1.0")
	want := saved(strings.Replace(widgets(hostname), "example.com\n", "example.com\n  annotations:\n    crdshift.dev/includes: \"no\"\n", 1))
	if got := r.read("charts/op/crds/w.yaml"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	r.run("grep -q helm.sh/hook charts/op/templates/crdshift-job.yaml", 0)
	r.edit("charts/op/crds/w.yaml", hostname, "")
	r.run("crdshift generate", 1, "drafted crd-migrations/v1.1_next1-widget")
}

func TestTheLastReleaseIsFoundOrAskedFor(t *testing.T) {
	r := renamed(t)
	r.run(`crdshift generate && git add -A && git commit -qm rename && git clone -q --depth=1 "file://$PWD" .shallow && git clone -q --no-tags . .bare`, 0)
	r.run("cd .shallow && crdshift check", 2, "git fetch --unshallow --tags")
	r.run("cd .shallow && crdshift check --since v0.9.0", 2, "git fetch --depth=1 origin tag v0.9.0")
	r.run("cd .shallow && git fetch -q --unshallow --tags && crdshift check", 0, "release: v0.9.0")
	r.run("cd .bare && crdshift check", 2, "git fetch --tags")
	r.run("cd .shallow && sed -i.bak 's/^tags.*/tags: r*/' crdshift.yaml && crdshift check", 0, "warning OtherTags", "such as v0.9.0")
	r.run("git checkout -q --orphan other && git commit -qm other && crdshift check", 2, "--since v0.9.0")
	r.run(`GIT_CEILING_DIRECTORIES=$PWD; export GIT_CEILING_DIRECTORIES; cd .bare && rm -rf .git && crdshift check`, 2, "in no Git repository")
}

func TestCommandsTakeTheProjectsPaths(t *testing.T) {
	r := renamed(t)
	// The last release's own file says where its CRDs were.
	r.run("git mv deploy/crds crds && sed -i.bak 's#deploy/crds#crds#' crdshift.yaml && crdshift generate", 0)
	r.run("crdshift diff", 0, "handled  FieldRemoved  spec.hostName")
	r.run("crdshift test --objects 10", 0, "10 used")
	r.run("echo '{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {hostName: a}}' | crdshift convert", 0, "hostname: a")
	r.run("crdshift check -o markdown", 0, "`spec.hostName` is now `spec.hostname`")
	r.run("crdshift diff v0.9.0:deploy/crds crds", 1, "breaking  FieldRemoved")
}

func TestCRDsAreReadFromGit(t *testing.T) {
	t.Parallel()
	r := newRepository(t, map[string]string{
		"a b/w.yaml": widgets(hostName), "a b/kustomization.yaml": "resources: [w.yaml]", "overlay/kustomization.yaml": "resources: ['../a b']", "chart/Chart.yaml": "name: c",
	})
	r.run("mkdir chart/crds && ln -s '../../a b/w.yaml' chart/crds/w.yaml && tar czhf chart.tgz chart && git add -A && git commit -qm a && git tag v1 && git rm -qr .", 0)
	r.write("new/w.yaml", widgets(hostname))
	for _, path := range []string{"'v1:a b'", "'v1:a b/w.yaml'", "v1:overlay", "HEAD:chart", "v1:chart.tgz", "v1:../overlay"} {
		r.run("cd new && crdshift diff "+path+" .", 1, "FieldRemoved  spec.hostName")
	}
	for path, want := range map[string]string{"v1:missing": "no such file or directory", "v2:chart": "has no revision v2", "v1:../..": "outside the Git repository"} {
		r.run("crdshift diff "+path+" new", 2, want)
	}
}

func TestMistakesInTheFileHaveTheirLines(t *testing.T) {
	const good = "version: 1\ncrds: [crds]\nmigrations: m\ntags: v*\n"
	for text, want := range map[string]string{
		good + "sample: [s]":                     `crdshift.yaml:5: unknown key "sample" in crdshift.yaml; did you mean "samples"?`,
		good + "job:\n  file: f\n  imgae: i":     `crdshift.yaml:7: unknown key "imgae"`,
		good + "conversion: mine":                "crdshift.yaml:5: conversion is",
		good + "allow: [Nonsense]":               "crdshift.yaml:5: allow Nonsense: there is no code",
		good + "samples: s":                      "crdshift.yaml:5: samples takes a list",
		"# a\nversion: 2\nnew: key":              "crdshift.yaml:2: the file has version 2",
		strings.TrimPrefix(good, "version: 1\n"): `needs the key "version"`,
		"":                                       "it has no keys",
	} {
		if _, err := parse("crdshift.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTemplatesAreStampedOnlyWhereThatIsSafe(t *testing.T) {
	const head, tail = "{{- if .Values.crds }}\nkind: CustomResourceDefinition\nmetadata:\n", "  name: widgets.example.com\nspec:\n  names: {}\n{{- end }}\n"
	const stamped = "    crdshift.dev/includes: \"m\"\n"
	const conditional = "  {{- with .Values.annotations }}\n  annotations:\n    {{- toYaml . | nindent 4 }}\n  {{- end }}\n"
	const included = "  {{- include \"meta\" . | nindent 2 }}\n"
	for old, want := range map[string]string{
		"": "  annotations:\n" + stamped,
		"  annotations:\n    {{- toYaml .Values.a | nindent 4 }}\n": "  annotations:\n" + stamped + "    {{- toYaml .Values.a | nindent 4 }}\n",
		"  annotations:\n    crdshift.dev/includes: old # why\n":    "  annotations:\n    crdshift.dev/includes: \"m\" # why\n",
		conditional: conditional,
		included:    included,
	} {
		got, err := stampTemplate(release.Source{Text: []byte(head + old + tail)}, []stamp{{crd: "widgets.example.com", includes: "m"}})
		if err != nil || string(got) != head+want+tail {
			t.Errorf("got %v and\n%s\nwant\n%s", err, got, head+want+tail)
		}
	}
}

func TestMigrationsAreTestedBeforeTheFirstRelease(t *testing.T) {
	t.Parallel()
	const migration = "---\n{apiVersion: crdshift.dev/v1alpha1, kind: Migration, metadata: {name: %s}, spec: {group: example.com, kind: Widget, from: v1, to: %[1]s, steps: [%s]}}\n"
	r := newRepository(t, map[string]string{
		"crds.yaml":         widgets(hostName, hostname),
		"migrations/1.yaml": fmt.Sprintf(migration, "v1", "remove: spec.old") + fmt.Sprintf(migration, "v2", "move: {from: spec.hostNmae, to: spec.hostname}"),
	})
	r.run("crdshift init && crdshift generate && crdshift check", 1, "none yet", "error UnknownPath")
	r.edit("migrations/1.yaml", "Nmae", "Name")
	r.run("crdshift check && crdshift test && crdshift diff", 0, "600 generated objects", "0 errors, 0 warnings")
}

func TestAKindMovesToAnotherGroup(t *testing.T) {
	t.Parallel()
	r := newRepository(t, map[string]string{"crds/w.yaml": widgets(hostName)})
	r.run("crdshift init --image i && echo 'webhook: {file: webhook.yaml, image: i}' >> crdshift.yaml", 0)
	r.release("v1.0.0")
	r.write("crds/w.yaml", strings.ReplaceAll(widgets(hostName), "example.com", "example.org"))
	r.run("crdshift generate", 1, "error Todo", "example.org")
	r.confirmTodos()
	r.release("v2.0.0")
	r.run("cat docs/upgrading/from-v1.0.0.md; test ! -e webhook.yaml", 0, "its objects move to widgets.example.org", "crdshift convert")
}

func TestGeneratedFormat1(t *testing.T) {
	name := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(name, []byte("# Code generated by crdshift generate, format 1, checksum 87428fc52280. DO NOT EDIT.\na\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if state, err := (generatedFile{name: name, text: []byte("b\n")}).state(); state != outdated || err != nil {
		t.Errorf("got %v, %v; want it known as generated", state, err)
	}
}
