package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type outcome struct {
	stdout, stderr string
	status         int
}

// crdshift runs the program in this process.
func crdshift(t testing.TB, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	status := run(t.Context(), append([]string{"crdshift"}, args...), strings.NewReader(stdin), &stdout, &stderr)
	return outcome{stdout: stdout.String(), stderr: stderr.String(), status: status}
}

// writeFiles returns a new directory that holds the files.
func writeFiles(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestUsageErrorsExitWithTwo(t *testing.T) {
	for _, args := range [][]string{{"nonsense"}, {"--nonsense"}} {
		if got := crdshift(t, "", args...); got.status != 2 || got.stdout != "" || !strings.Contains(got.stderr, "nonsense") {
			t.Errorf("%q: got %+v", args, got)
		}
	}
}

func TestEveryCommandShowsAnExample(t *testing.T) {
	for _, cmd := range newRootCommand("crdshift").Commands() {
		if cmd.Runnable() && !strings.Contains(cmd.Example, "crdshift "+cmd.Name()) {
			t.Errorf("%s has no example", cmd.Name())
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	version = "v1.2.3"
	t.Cleanup(func() { version = "" })
	for want, args := range map[string][]string{
		"crdshift v1.2.3 go":      {"version"},
		`"version": "v1.2.3"`:     {"version", "-o", "json"},
		"crdshift version v1.2.3": {"--version"},
		"-F __start_crdshift":     {"completion", "bash"},
		"#compdef crdshift":       {"completion", "zsh"},
		"text\njson\nyaml\n":      {"__complete", "version", "-o", ""},
	} {
		if got := crdshift(t, "", args...); got.status != 0 || !strings.Contains(got.stdout, want) {
			t.Errorf("%q: got %+v, want %q", args, got, want)
		}
	}
}
