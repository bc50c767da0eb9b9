package history

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// maxReleases is how many of a CRD's states its mark remembers.
const maxReleases = 30

// After returns the past once a run has taken a CRD from old, which is nil for a new one, to
// target. kind, which may be nil, is as it was for the objects of old.
func After(past marks.Past, kind *engine.Kind, old, target *definition) marks.Past {
	next := marks.Past{Migrations: past.Migrations, Fields: migratedFields(past, kind, target)}
	pending := 0
	if kind != nil {
		next.Migrations = nil
		for i, m := range match(kind, past.Migrations) {
			if m == nil {
				next.Migrations = append(next.Migrations, past.Migrations[i])
			}
		}
		next.Migrations = append(next.Migrations, identify(kind.Migrations)...)
		pending = len(identify(kind.Migrations[kind.Included():]))
	}
	next.Releases = slices.Clone(past.Releases)
	if old != nil {
		before := marks.Release{Schemas: Digest(old), Includes: len(next.Migrations) - pending}
		if !slices.ContainsFunc(next.Releases, hasSchemas(before.Schemas)) {
			next.Releases = append(next.Releases, before)
		}
	}
	now := marks.Release{Schemas: Digest(target), Includes: len(next.Migrations)}
	next.Releases = append(slices.DeleteFunc(next.Releases, hasSchemas(now.Schemas)), now)
	next.Releases = next.Releases[max(0, len(next.Releases)-maxReleases):]
	return next
}

func hasSchemas(digest string) func(marks.Release) bool {
	return func(r marks.Release) bool { return r.Schemas == digest }
}

// Returned returns the earlier release whose schemas a CRD has once more, or nil.
func Returned(c *definition, past marks.Past) *marks.Release {
	if len(past.Releases) < 2 {
		return nil // with no need for the digest, which is slow for a large CRD
	}
	if i := slices.IndexFunc(past.Releases, hasSchemas(Digest(c))); i >= 0 && i < len(past.Releases)-1 {
		return &past.Releases[i]
	}
	return nil
}

// Digest changes with a CRD's versions, their schemas, and the one that is stored. An expansion does not count.
func Digest(c *definition) string {
	schemas := map[string]*apiextensionsv1.CustomResourceValidation{}
	for _, v := range crd.Contracted(c).Spec.Versions {
		schemas[v.Name] = v.Schema
	}
	// Defaults and enums are kept as text, whose layout must not count.
	var content any
	text, _ := json.Marshal(schemas)   // it came from JSON
	_ = json.Unmarshal(text, &content) // as did this
	text, _ = json.Marshal([]any{crd.StorageVersion(c), content})
	digest := sha256.Sum256(text)
	return fmt.Sprintf("%x", digest[:8])
}

// migratedFields returns the paths of the stored version that steps have filled, in this run or an earlier one.
func migratedFields(past marks.Past, kind *engine.Kind, target *definition) map[string][]string {
	version := crd.StorageVersion(target)
	has := Fields(target)[version]
	paths := map[string]bool{}
	for _, text := range past.Fields[version] {
		if path, err := objpath.Parse(text); err == nil && has(path) {
			paths[text] = true
		}
	}
	for _, path := range Filled(kind, version) {
		if path[0] != objpath.Key("metadata") && has(path) {
			paths[path.String()] = true
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return map[string][]string{version: slices.Sorted(maps.Keys(paths))}
}

// Filled returns where the values are that steps put anywhere on the way to a version.
func Filled(kind *engine.Kind, version string) (paths []objpath.Path) {
	if kind == nil {
		return nil
	}
	for _, from := range kind.Versions() {
		plan, _ := kind.Including(0).Plan(from, version) // with no way, nothing comes from there
		steps := coverage.Of(plan)
		for i, e := range steps {
			path := e.Places()
			if path == nil {
				continue
			}
			if fate := steps[i+1:].Trace(path); !fate.Removed && !e.Recursive && len(fate.Path) > 0 {
				paths = append(paths, fate.Path)
			}
		}
	}
	return paths
}

// Unplaced returns the migrated fields that a CRD has no place for, so that a write prunes them.
func Unplaced(c *definition, past marks.Past) (paths []string) {
	fields := Fields(c)
	for _, version := range slices.Sorted(maps.Keys(past.Fields)) {
		for _, text := range past.Fields[version] {
			if path, err := objpath.Parse(text); err == nil && fields[version] != nil && !fields[version](path) {
				paths = append(paths, text)
			}
		}
	}
	return paths
}
