// Package shell writes the command lines that cures consist of.
package shell

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Flags select a cluster, as --kubeconfig and --context do. Every command ends in them.
type Flags []string

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command writes a line for a POSIX shell.
func (f Flags) Command(words ...string) string {
	words = slices.Concat(words, f)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Patch writes a kubectl patch.
func (f Flags) Patch(resource, namespace, name string, patch ...Operation) string {
	text, _ := json.Marshal(patch) // the values came from JSON
	words := []string{"kubectl", "patch", resource, name}
	if namespace != "" {
		words = append(words, "-n", namespace)
	}
	return f.Command(append(words, "--type=json", "-p", string(text))...)
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// Test starts a patch that goes by position, so that it fails on an object that has changed since.
func Test(path string, value any) Operation { return Operation{"test", path, value} }

// Set adds or replaces a field.
func Set(path string, value any) Operation { return Operation{"add", path, value} }

// Remove takes out a field or an element of a list.
func Remove(path string) Operation { return Operation{Op: "remove", Path: path} }
