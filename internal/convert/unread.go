package convert

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/files/input"
)

var (
	// languageExtensions are never read as YAML, even where a file is named on the command line and would parse.
	languageExtensions = []string{
		".tf", ".tofu", ".tfvars", ".tftpl", ".hcl", ".jsonnet", ".libsonnet", ".cue", ".k", ".pkl", ".dhall", ".nix", ".star", ".bzl",
		".go", ".py", ".ts", ".js", ".rb", ".java", ".cs", ".sh", ".bash", ".ps1", ".md",
	}
	// recordExtensions are those of files that describe manifests, and from which none is applied.
	recordExtensions = []string{".md", ".mdx", ".rst", ".adoc", ".html", ".log", ".patch", ".diff", ".tfstate"}

	groupVersion = regexp.MustCompile(`([a-z0-9][a-z0-9.-]*)/(v\d\w*)(?:/([A-Z]\w*))?`)
	// typeField matches an apiVersion or a kind that is set in any language, with its value if that is a literal.
	typeField = regexp.MustCompile(`(?i:\b(api_?version|kind))\\?["']?\s*(?::+|=>?)\s*(\\?["'])?([\w./-]*)([$({\[]?)`)
)

// search lists the old objects in a file that is neither YAML nor JSON. It never changes the file.
func (c *Converter) search(name string) File {
	j := &job{Converter: c, File: File{Name: name, isSearched: true}}
	file, err := os.Open(name)
	if err == nil {
		defer file.Close()
		if input.IsArchive(name) {
			err = j.searchArchive(file)
		} else {
			err = j.searchText(file)
		}
	}
	if err != nil {
		j.fail(Skipped, 0, err)
	}
	if slices.Contains(recordExtensions, strings.ToLower(filepath.Ext(name))) {
		for i := range j.Notes {
			j.Notes[i].Code = Skipped
		}
	}
	return j.File
}

func (j *job) searchText(r io.Reader) error {
	start, err := io.ReadAll(io.LimitReader(r, 8<<10))
	isUTF16 := bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
	if err != nil || bytes.IndexByte(start, 0) >= 0 && !isUTF16 { // binary, by Git's test
		return err
	}
	data, err := input.ReadAll(j.Name, io.MultiReader(bytes.NewReader(start), r))
	if text, _, decodeErr := input.Decode(j.Name, data); decodeErr == nil { // names are ASCII in the other encodings
		data = text
	}
	if j.mayConcern(data) && !ignoreComment.Match(data) {
		j.listUnread(string(data), 1, "this file")
	}
	return err
}

// searchArchive is for a chart that was packed, as in another chart's charts directory.
func (j *job) searchArchive(r io.Reader) error {
	files, err := input.Unpack(j.Name, r, func(file string) bool { return input.HasExtension(file) || hasTemplateExtension(file) })
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if data := files[name].Data; j.mayConcern(data) && !ignoreComment.Match(data) {
			for _, found := range j.findOldTypes(string(data)) {
				message := fmt.Sprintf("%s:%d in this archive may be out of date: update the archive, or --exclude it", name, found.line)
				j.Notes = append(j.Notes, Note{Code: Manual, Object: found.kind, Message: message})
			}
		}
	}
	return err
}

// listUnread lists the old objects in text that cannot be parsed, and that starts at the given line.
func (j *job) listUnread(text string, firstLine int, what string) {
	for _, found := range j.findOldTypes(text) {
		j.manualOnce(firstLine+found.line-1, found.kind, what+" is not YAML or JSON, and seems to hold an object that is out of date")
	}
}

// typeMention is an apiVersion or a kind in text of any language. Its value is empty where it is computed.
type typeMention struct {
	value  string
	offset int
}

type oldType struct {
	kind string
	line int
}

// findOldTypes pairs each kind with the nearest apiVersion, and returns the pairs that may be out of date.
func (c *Converter) findOldTypes(text string) (found []oldType) {
	apiVersions, kinds := findTypeMentions(text)
	offsets := map[int]string{}
	for _, gk := range c.kinds {
		for _, kind := range kinds {
			if apiVersion := nearest(apiVersions, kind); kind.value == gk.Kind && c.mayBeOldAt(gk, apiVersion.value) && (gk.Group != "" || len(apiVersions) > 0) {
				offsets[apiVersion.offset] = gk.Kind
			}
		}
	}
	// A library may take the apiVersion as an argument, and the kind as a name: new Widget("example.com/v1").
	for _, at := range groupVersion.FindAllStringSubmatchIndex(text, -1) {
		mention := typeMention{offset: at[0]}
		for _, gk := range c.kinds {
			gvk := schema.GroupVersionKind{Group: text[at[2]:at[3]], Version: text[at[4]:at[5]], Kind: gk.Kind}
			if gvk.Group == gk.Group && !c.isCurrent(gvk) && nearest(kinds, mention).value == "" && hasWord(text, gk.Kind) {
				offsets[at[0]] = gk.Kind
			}
		}
	}
	line, counted := 1, 0
	for _, offset := range slices.Sorted(maps.Keys(offsets)) {
		line, counted = line+strings.Count(text[counted:offset], "\n"), offset
		found = append(found, oldType{offsets[offset], line})
	}
	return slices.Compact(found)
}

func findTypeMentions(text string) (apiVersions, kinds []typeMention) {
	for _, at := range typeField.FindAllStringSubmatchIndex(text, -1) {
		value, isQuoted, goesOn := text[at[6]:at[7]], at[4] >= 0, at[9] > at[8]
		if strings.EqualFold(text[at[2]:at[3]], "kind") {
			isVariable := !isQuoted && (value == strings.ToLower(value) || strings.Contains(value, "."))
			if goesOn || isVariable {
				value = ""
			}
			kinds = append(kinds, typeMention{value, at[0]})
			continue
		}
		if goesOn || !versionName.MatchString(typeOf(value, "").Version) {
			value = ""
		}
		apiVersions = append(apiVersions, typeMention{value, at[0]})
	}
	return apiVersions, kinds
}

// nearest returns the mention that is closest to another, or one with no value at the other's place.
func nearest(sorted []typeMention, to typeMention) typeMention {
	i, _ := slices.BinarySearchFunc(sorted, to.offset, func(m typeMention, offset int) int { return m.offset - offset })
	switch {
	case len(sorted) == 0:
		return typeMention{offset: to.offset}
	case i == len(sorted) || i > 0 && to.offset-sorted[i-1].offset <= sorted[i].offset-to.offset:
		return sorted[i-1]
	}
	return sorted[i]
}

// hasWord reports whether text has a word that is not part of a longer one.
func hasWord(text, word string) bool {
	isLetter := func(i int) bool {
		return i >= 0 && i < len(text) && ('a' <= text[i] && text[i] <= 'z' || 'A' <= text[i] && text[i] <= 'Z')
	}
	for at := 0; ; at += len(word) {
		i := strings.Index(text[at:], word)
		if i < 0 {
			return false
		}
		if at += i; !isLetter(at-1) && !isLetter(at+len(word)) {
			return true
		}
	}
}
