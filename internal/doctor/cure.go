package doctor

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// command writes a line for a POSIX shell, aimed at the cluster that was examined.
func (e *exam) command(words ...string) string {
	words = slices.Concat(words, e.ClusterFlags)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// operation is one step of a JSON patch. A cure that goes by position starts
// with a test, so that it fails on an object that has changed since.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func (e *exam) patchCommand(resource, namespace, name string, patch ...operation) string {
	text, _ := json.Marshal(patch) // the values came from JSON
	words := []string{"kubectl", "patch", resource, name}
	if namespace != "" {
		words = append(words, "-n", namespace)
	}
	return e.command(append(words, "--type=json", "-p", string(text))...)
}

// migrateCommand migrates to the coming CRDs, or else to the one that is installed.
func (e *exam) migrateCommand(k *kind, flags ...string) string {
	words := []string{"crdshift", "migrate"}
	if k.coming == nil {
		return e.command("kubectl", "get", "crd", k.name, "-o", "json") + " | " + e.command(slices.Concat(words, []string{"--crd", "/dev/stdin"}, flags)...)
	}
	for _, path := range e.MigrationPaths {
		words = append(words, "-m", path)
	}
	for _, path := range e.ComingPaths {
		words = append(words, "--crd", path)
	}
	return e.command(append(words, flags...)...)
}
