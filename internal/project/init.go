package project

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/git"
	"github.com/crdshift/crdshift/internal/files/input"
)

// InitOptions hold what Init cannot find in a repository. Each may be left out.
type InitOptions struct {
	// CRDs replace the search for them.
	CRDs []string
	// Image is crdshift's in the project's registry. Without it, the Job is left commented out.
	Image string
}

// layout is what Init has found.
type layout struct {
	// sort is for the person, such as "a Helm chart".
	sort      string
	crds      []string
	needsHelm bool
	jobFile   string
	jobFlags  []string
}

// Init writes crdshift.yaml, and returns a line for each thing that it has found.
func Init(o InitOptions) (found []string, _ error) {
	if _, err := os.Lstat(v1alpha1.ProjectFile); err == nil {
		return nil, fmt.Errorf("%s exists already: edit it, or delete it first", v1alpha1.ProjectFile)
	}
	l, err := findLayout(o.CRDs)
	if err != nil {
		return nil, err
	}
	tags, err := tagPattern()
	if err != nil {
		return nil, err
	}
	p := v1alpha1.Project{CRDs: l.crds, Migrations: migrationsDir(), Samples: samplesDirs(), Tags: tags, Notes: "docs/upgrading"}
	text := l.text(p, o.Image)
	if _, err := parse(v1alpha1.ProjectFile, text); err != nil {
		return nil, err
	}
	found = []string{fmt.Sprintf("found %s: %s", l.sort, strings.Join(l.crds, ", ")), "wrote " + v1alpha1.ProjectFile}
	if o.Image == "" {
		found = append(found, "to have generate write the upgrade Job, give it an image there")
	}
	return found, create(v1alpha1.ProjectFile, text)
}

func (l layout) text(p v1alpha1.Project, image string) []byte {
	var b bytes.Buffer
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("version: %d", v1alpha1.ProjectVersion)
	line("# The CRDs that a release ships.\ncrds: %s", flowList(p.CRDs))
	if l.needsHelm {
		line("# They are rendered by helm template, with these flags.\nhelm: {flags: []}")
	}
	line("migrations: %s", scalar(p.Migrations))
	line("# Manifests that are kept in the latest shape.\nsamples: %s", flowList(p.Samples))
	line("# The Git tags of releases.\ntags: %s", scalar(p.Tags))
	line("# The directory for the upgrade notes.\nnotes: %s", scalar(p.Notes))
	job := []string{"job:", "  file: " + scalar(l.jobFile), "  image: " + scalar(cmp.Or(image, "REGISTRY/crdshift:VERSION")), "  flags: " + flowList(l.jobFlags)}
	line("# The Job that upgrades a cluster. Its flags are those of crdshift manifests job.")
	for _, text := range job {
		if image == "" {
			text = "# " + text
		}
		line("%s", text)
	}
	return b.Bytes()
}

var plainText = regexp.MustCompile(`^(--)?[A-Za-z][\w./=*-]*$`)

func scalar(text string) string {
	if plainText.MatchString(text) && input.Plain(text) == text {
		return text
	}
	return strconv.Quote(text)
}

func flowList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = scalar(filepath.ToSlash(text))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

var versionInTag = regexp.MustCompile(`^(.*?)\d+\.\d+`)

// tagPattern returns the form of the tags that have a version. With several forms, it is v* if that is among them.
func tagPattern() (string, error) {
	tags, err := git.Tags("*")
	if err != nil {
		return "", fmt.Errorf("releases are read from Git: %w", err)
	}
	var patterns []string
	for _, tag := range tags {
		if parts := versionInTag.FindStringSubmatch(tag); parts != nil && !slices.Contains(patterns, parts[1]+"[0-9]*") {
			patterns = append(patterns, parts[1]+"[0-9]*")
		}
	}
	if len(patterns) == 0 || slices.Contains(patterns, "v[0-9]*") {
		return "v[0-9]*", nil
	}
	return patterns[0], nil
}

// migrationsDir avoids a directory that is taken, such as by a database's migrations.
func migrationsDir() string {
	entries, _ := os.ReadDir("migrations") // one that is missing is free
	docs, _ := input.Read("migrations")
	if len(entries) > 0 && !slices.ContainsFunc(docs, engine.IsMigration) {
		return "crd-migrations"
	}
	return "migrations"
}

func samplesDirs() []string {
	return slices.DeleteFunc([]string{"config/samples", "samples", "examples"}, func(dir string) bool { return !isDir(dir) })
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}
