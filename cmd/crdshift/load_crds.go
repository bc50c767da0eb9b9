package main

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/files/release"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

type crdList = []*apiextensionsv1.CustomResourceDefinition

// crdReader reads the paths that one command is given for CRDs. It is safe for concurrent use.
type crdReader struct {
	cmd           *cobra.Command
	only, exclude []string

	mu           sync.Mutex
	hasReadStdin bool
	// matched holds the patterns that have met a CRD.
	matched map[string]bool
	// templates names the CRDs that have come from a chart's templates/.
	templates []string
}

// bind adds --only and --exclude.
func (r *crdReader) bind(cmd *cobra.Command) {
	r.cmd = cmd
	cmd.Flags().StringSliceVar(&r.only, "only", nil, "take only the CRDs whose name, group, plural or kind matches `PATTERN`, such as '*.example.com'; repeatable")
	cmd.Flags().StringSliceVar(&r.exclude, "exclude", nil, "leave out the CRDs that match `PATTERN`; repeatable")
}

func (r *crdReader) words() []string {
	return append(repeated("--only", r.only), repeated("--exclude", r.exclude)...)
}

// read returns the documents at a path, which may be - for standard input.
func (r *crdReader) read(path string, other func(string) ([]input.Document, error)) ([]input.Document, error) {
	if path != "-" {
		return other(path)
	}
	return r.readStdin(input.ParsePacked)
}

func (r *crdReader) readStdin(parse func(name string, data []byte) ([]input.Document, error)) ([]input.Document, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasReadStdin {
		return nil, errors.New("only one path can be -, for standard input")
	}
	r.hasReadStdin = true
	data, err := input.ReadAll("standard input", r.cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	return parse("standard input", data)
}

// documents returns those of the chosen CRDs.
func (r *crdReader) documents(paths []string) ([]input.Document, error) {
	releases := release.Reader{Note: r.note, Helm: projectOf(r.cmd).Chart()}
	if releases.Helm != nil {
		releases.Helm.ForInstalling = slices.Contains(installsCRDs, r.cmd.Name())
	}
	docs, err := crd.Definitions(paths, func(path string) ([]input.Document, error) { return r.read(path, releases.Read) })
	r.noteTemplates(docs)
	return slices.DeleteFunc(docs, func(doc input.Document) bool {
		return !r.chooses(input.Text(doc.Node, "metadata", "name"), input.Text(doc.Node, "spec", "names", "kind"))
	}), err
}

func (r *crdReader) noteTemplates(docs []input.Document) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, doc := range docs {
		if strings.Contains("/"+filepath.ToSlash(doc.File), "/templates/") {
			r.templates = append(r.templates, input.Text(doc.Node, "metadata", "name"))
		}
	}
}

func (r *crdReader) note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintln(r.cmd.ErrOrStderr(), "note:", text)
}

func (r *crdReader) chooses(name, kind string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	plural, group, _ := strings.Cut(name, ".")
	matches := func(patterns []string) (found bool) {
		for _, pattern := range patterns {
			for _, text := range []string{name, group, plural, kind} {
				if ok, _ := path.Match(pattern, text); ok { // one that is malformed matches nothing, which is refused
					r.matched[pattern], found = true, true
				}
			}
		}
		return found
	}
	if r.matched == nil {
		r.matched = map[string]bool{}
	}
	isIncluded, isExcluded := len(r.only) == 0 || matches(r.only), matches(r.exclude)
	return isIncluded && !isExcluded
}

// checkChoice refuses a pattern that has matched nothing so far: a misspelt --exclude would let a CRD through.
func (r *crdReader) checkChoice(chosen crdList) error {
	for _, pattern := range slices.Concat(r.only, r.exclude) {
		if !r.matched[pattern] {
			return fmt.Errorf("--only or --exclude %q matches no name, group, plural or kind of a given CRD", pattern)
		}
	}
	if len(chosen) == 0 && len(r.matched) > 0 {
		return errors.New("--only and --exclude leave no CRD")
	}
	return nil
}

type crdDecoder func([]input.Document) (crdList, error)

// contracted decodes CRDs as their release has them, and XRDs as the CRDs that they stand for.
func contracted(docs []input.Document) (crdList, error) {
	crds, err := crd.FromDefinitions(docs)
	for i, c := range crds {
		crds[i] = crd.Contracted(c)
	}
	return crds, err
}

// withoutXRDs is contracted for CRDs that are compared with installed ones, to which Crossplane has added fields.
func withoutXRDs(docs []input.Document) (crdList, error) {
	return contracted(slices.DeleteFunc(docs, crd.IsXRD))
}

// loadOld returns the chosen CRDs of an earlier release, which need not have them all. It comes before load. With no paths both return nil.
func (r *crdReader) loadOld(paths []string, decode crdDecoder) (crdList, error) {
	docs, err := r.documents(paths)
	if err != nil {
		return nil, err
	}
	var xrds []string
	for _, doc := range docs {
		if crd.IsXRD(doc) {
			xrds = append(xrds, input.Text(doc.Node, "metadata", "name"))
		}
	}
	crds, err := decode(docs)
	skipped := slices.DeleteFunc(xrds, func(name string) bool {
		return slices.ContainsFunc(crds, func(c *apiextensionsv1.CustomResourceDefinition) bool { return c.Name == name })
	})
	if err != nil || len(skipped) == 0 {
		return crds, err
	}
	why := fmt.Sprintf("%s takes no XRD, since Crossplane installs their CRDs: %s", r.cmd.Name(), strings.Join(skipped, ", "))
	if len(crds) == 0 {
		return nil, errors.New(why)
	}
	r.note(why)
	return crds, nil
}

func (r *crdReader) load(paths []string, decode crdDecoder) (crdList, error) {
	crds, err := r.loadOld(paths, decode)
	if err != nil {
		return nil, err
	}
	return crds, r.checkChoice(crds)
}
