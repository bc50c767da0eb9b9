package release

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

func (t tree) isKustomization() bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		_, err := fs.Stat(t.files, name)
		return err == nil
	})
}

// kustomize builds a folder as kubectl kustomize does, but with no plugin and nothing from the network.
// name is what messages call it.
func kustomize(name string, files filesys.FileSystem, dir string) ([]input.Document, error) {
	built, err := (&localFiles{FileSystem: files}).build(dir)
	if err != nil {
		return nil, needsRendering(fmt.Sprintf("%s cannot be built here: %.300v", name, err), []string{"kubectl", "kustomize", name}, "")
	}
	var docs []input.Document
	for _, resource := range built.Resources() {
		if resource.GetKind() != crdKind && resource.GetKind() != crd.XRDKind {
			continue
		}
		text, err := resource.AsYAML()
		if err != nil {
			return nil, err
		}
		found, err := input.ParsePacked(fmt.Sprintf("%s (%s, as built)", name, resource.GetName()), text)
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	return docs, nil
}

// localFiles keeps from kustomize each file that would have it fetch something, and decodes the others.
type localFiles struct {
	filesys.FileSystem
	refusal error
	// read holds the files that the build has asked for.
	read []string
}

// building is held by a build, since kustomize keeps its OpenAPI schema in a global variable.
var building sync.Mutex

func (f *localFiles) build(dir string) (resmap.ResMap, error) {
	building.Lock()
	defer building.Unlock()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(f, dir)
	return built, cmp.Or(f.refusal, err)
}

// remote matches what kustomize takes for a URL or a repository.
var remote = regexp.MustCompile(`(?i)^(git::|[a-z+]+://|[\w.-]+@[\w.-]+[:/]|github\.com[:/])|=https?://`)

func (f *localFiles) ReadFile(name string) ([]byte, error) {
	data, err := f.FileSystem.ReadFile(name)
	if err != nil {
		return nil, err
	}
	isRoot := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(name))
	docs, err := input.Parse(name, data)
	// To kustomize a file is what the kustomization lists it as, whatever its name. So only its content can show that it configures nothing.
	isConfiguration := func(doc input.Document) bool { return doc.APIVersion == "builtin" }
	mayConfigure := slices.ContainsFunc(docs, isConfiguration) || err != nil && bytes.Contains(data, []byte("builtin")) && bytes.Contains(data, []byte("apiVersion"))
	if !isRoot && !input.HasExtension(name) && !mayConfigure {
		return data, nil
	}
	f.read = append(f.read, name)
	for _, doc := range docs {
		if !isRoot && !isConfiguration(doc) {
			continue
		}
		if _, err = doc.JSON(); err != nil { // it bounds what aliases grow to
			break
		}
		if line := remoteLine(doc.Node); line > 0 {
			err = fmt.Errorf("%s:%d names something remote", name, line)
			break
		}
	}
	if err != nil {
		f.refusal = cmp.Or(f.refusal, err)
		return nil, err
	}
	text, _, err := input.Decode(name, data)
	return text, err
}

// dataKeys are those of a kustomization below which a URL is only text.
var dataKeys = []string{"commonAnnotations", "annotations", "commonLabels", "labels", "images", "literals", "patch"}

func remoteLine(n *yaml.Node) int {
	if n = input.Resolve(n); n.Kind == yaml.ScalarNode && (remote.MatchString(n.Value) || strings.Contains(n.Value, "builtin") && strings.Contains(n.Value, "://")) {
		return n.Line
	}
	for i, inner := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 && slices.Contains(dataKeys, n.Content[i-1].Value) {
			continue
		}
		if line := remoteLine(inner); line > 0 {
			return line
		}
	}
	return 0
}
