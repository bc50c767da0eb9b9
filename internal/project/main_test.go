package project

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// repository is a Git repository in which a test runs commands as its author would.
type repository struct {
	*testing.T
	dir string
	env []string
}

func newRepository(t *testing.T, files map[string]string) *repository {
	t.Helper()
	r := &repository{T: t, dir: t.TempDir(), env: []string{
		"PATH=" + strings.Join([]string{filepath.Dir(testcluster.Binary(t)), os.Getenv("KUBEBUILDER_ASSETS"), os.Getenv("PATH")}, string(os.PathListSeparator)),
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
		"MAKEFLAGS=", "MAKELEVEL=",
	}}
	for name, text := range files {
		r.write(name, text)
	}
	r.run("git init -q", 0)
	return r
}

func (r *repository) write(name, text string) {
	r.Helper()
	name = filepath.Join(r.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
		r.Fatal(err)
	}
}

func (r *repository) read(name string) string {
	r.Helper()
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	if err != nil {
		r.Fatal(err)
	}
	return string(text)
}

func (r *repository) edit(name, old, next string) {
	r.Helper()
	text := r.read(name)
	if !strings.Contains(text, old) {
		r.Fatalf("%s lacks %q:\n%s", name, old, text)
	}
	r.write(name, strings.Replace(text, old, next, 1))
}

// run returns all that a script prints. It has to exit with a status, and print each of the wanted texts.
func (r *repository) run(script string, status int, wanted ...string) string {
	r.Helper()
	cmd := exec.CommandContext(r.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), r.env...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		r.Fatalf("%s: %v, want status %d\n%s", script, err, status, output)
	}
	for _, text := range wanted {
		if !strings.Contains(string(output), text) {
			r.Fatalf("%s: want %q in\n%s", script, text, output)
		}
	}
	return string(output)
}

// confirmTodos answers every todo with yes.
func (r *repository) confirmTodos() {
	r.Helper()
	r.run("sed -i.bak '/- todo:/d' migrations/*.yaml && rm migrations/*.bak", 0)
}

// release tags the work, which has to be complete. Nothing may be left to do afterwards either.
func (r *repository) release(tag string) {
	r.Helper()
	r.run("crdshift generate", 0)
	for _, script := range []string{"true", "git add -A && git commit -qm release && git tag " + tag} {
		r.run(script+" && crdshift generate && crdshift check", 0, "Nothing to do", "PASS: 0 errors, 0 warnings")
	}
}

// widgets returns a CRD with a version for each spec's fields, v1 first. The last is stored.
func widgets(specs ...string) string {
	text := "# Widgets.\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: widgets.example.com\n" +
		"spec:\n  group: example.com\n  scope: Namespaced\n  names: {kind: Widget, plural: widgets}\n  versions:\n"
	for i, fields := range specs {
		text += fmt.Sprintf("  - name: v%d\n    served: true\n    storage: %t\n    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}\n",
			i+1, i == len(specs)-1, fields)
	}
	return text
}

const (
	hostName = "hostName: {type: string}"
	hostname = "hostname: {type: string}"
	webhook  = "  conversion:\n    strategy: Webhook\n    webhook:\n      conversionReviewVersions: [v1]\n      clientConfig:\n        service:\n          name: w\n          namespace: op\n          path: /convert\n"
)
