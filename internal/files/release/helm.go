package release

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Helm says how the user's own helm renders a chart.
type Helm struct {
	// Flags are passed to helm template.
	Flags []string
	// ForInstalling refuses a CRD whose spec depends on a release's name or namespace, unless Flags give those.
	ForInstalling bool
}

// placeholder is the name and the namespace of the release that is rendered. Nobody knows the real ones yet.
const placeholder = "crdshift-unknown"

// render returns the CRDs of a chart, without the labels and annotations that name the release.
func (h Helm) render(t tree) ([]input.Document, error) {
	dir, err := os.MkdirTemp("", "crdshift-chart-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	// The chart may be in Git, and a flag such as --dependency-update writes to it.
	if err := t.copy(".", dir); err != nil {
		return nil, fmt.Errorf("%s: %w", t.name, err)
	}
	var stderr strings.Builder
	cmd := exec.Command("helm", append([]string{"template", dir, "--include-crds", "--name-template=" + placeholder, "--namespace=" + placeholder}, h.Flags...)...)
	cmd.Stderr = &stderr
	text, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: helm template, with helm.flags of %s: %w\n%s", t.name, v1alpha1.ProjectFile, err, strings.TrimSpace(stderr.String()))
	}
	docs, err := input.Parse(t.name+" (as rendered)", text)
	docs = slices.DeleteFunc(docs, func(doc input.Document) bool { return doc.Kind != crdKind && !crd.IsXRD(doc) })
	for _, doc := range docs {
		dropPlaceholders(input.Lookup(doc.Node, "metadata", "labels"))
		dropPlaceholders(input.Lookup(doc.Node, "metadata", "annotations"))
		if data, _ := doc.JSON(); h.ForInstalling && bytes.Contains(data, []byte(placeholder)) { // whoever decodes it reports an error
			return nil, fmt.Errorf("%s: the CRD %s depends on the release's name or namespace, so no one copy of it can be installed: give those in helm.flags of %s, as --name-template and --namespace",
				t.name, input.Text(doc.Node, "metadata", "name"), v1alpha1.ProjectFile)
		}
	}
	return docs, err
}

func dropPlaceholders(mapping *yaml.Node) {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return
	}
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		if strings.Contains(mapping.Content[i+1].Value, placeholder) {
			mapping.Content = slices.Delete(mapping.Content, i, i+2)
		}
	}
}

// maxDepth ends a circle of symbolic links.
const maxDepth = 30

// copy follows symbolic links, as Helm does.
func (t tree) copy(name, to string) error {
	info, err := fs.Stat(t.files, name)
	switch {
	case err != nil:
		return err
	case strings.Count(name, "/") > maxDepth:
		return fmt.Errorf("%s: symbolic links lead in a circle", name)
	case !info.IsDir():
		data, err := fs.ReadFile(t.files, name)
		return errors.Join(err, os.WriteFile(to, data, 0o600))
	}
	entries, err := fs.ReadDir(t.files, name)
	if err = errors.Join(err, os.MkdirAll(to, 0o700)); err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == ".git" {
			continue
		}
		if err := t.copy(path.Join(name, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}
