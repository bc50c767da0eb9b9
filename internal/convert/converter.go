// Package convert migrates the manifests in files, and leaves the rest of their text alone.
package convert

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// Options say what to convert to.
type Options struct {
	// Migrations may be nil.
	Migrations *engine.Set
	// To is a version. If empty, each kind goes to the last of its chain, or to one that its CRD serves.
	To string
	// CRDs validate the results. With OldCRDs too, changed defaults are written out.
	CRDs, OldCRDs []*apiextensionsv1.CustomResourceDefinition
	// WriteDefaults writes out the new defaults that would show as drift.
	WriteDefaults bool
	// Separately is for results that are printed: a file is converted even if one that it belongs with is not.
	Separately bool
}

// Converter converts text. It is safe for concurrent use.
type Converter struct {
	Options
	schemas, oldSchemas *crd.Schemas
	// kinds holds those that have a Migration or a CRD.
	kinds []schema.GroupKind
	// histories holds each kind's Migrations as they are for the manifests.
	histories map[schema.GroupKind]*engine.Kind
	// steps holds what runs on an object of each version.
	steps map[schema.GroupVersionKind]coverage.Steps
	// moving holds the kinds that go to another, with the age that their manifests have.
	moving map[schema.GroupKind]int
	moved  []names
	// destinations holds the kinds that they go to.
	destinations []schema.GroupKind
}

// New returns a Converter.
func New(options Options) (*Converter, error) {
	c := &Converter{Options: options, histories: map[schema.GroupKind]*engine.Kind{}, steps: map[schema.GroupVersionKind]coverage.Steps{}}
	c.To = c.To[strings.LastIndex(c.To, "/")+1:] // a whole apiVersion serves too
	var versions []string
	for _, kind := range c.Migrations.Kinds() {
		c.kinds, versions = append(c.kinds, kind.GroupKind), append(versions, kind.Versions()...)
		// Manifests are of the old release if that is given, and else of the new one as far as they fit it.
		included, err := history.Of(kind, cmp.Or(crd.Find(c.OldCRDs, kind.GroupKind), crd.Find(c.CRDs, kind.GroupKind)))
		if err != nil {
			return nil, err
		}
		c.histories[kind.GroupKind] = included
		for _, from := range kind.Versions() {
			gvk := kind.GroupKind.WithVersion(from)
			if plan, err := kind.Plan(from, c.route(gvk).stepsTo); err == nil {
				c.steps[gvk] = coverage.Of(plan)
			}
		}
	}
	versions = append(versions, c.addMoves()...)
	for _, definition := range c.CRDs {
		versions = append(versions, crd.VersionNames(definition)...)
		if gk := crd.GroupKind(definition); !slices.Contains(c.kinds, gk) {
			c.kinds = append(c.kinds, gk)
		}
	}
	if c.To != "" && !slices.Contains(versions, c.To) {
		slices.Sort(versions)
		return nil, fmt.Errorf("no Migration has the version %s, and no CRD: there are only [%s]", c.To, strings.Join(slices.Compact(versions), ", "))
	}
	var err error
	if c.schemas, err = crd.NewSchemas(c.CRDs); err != nil {
		return nil, err
	}
	c.oldSchemas, err = crd.NewSchemas(c.OldCRDs)
	return c, err
}

var (
	versionName = regexp.MustCompile(`^v\d\w*$`)
	secretKind  = schema.GroupKind{Kind: "Secret"}
)

// typeOf takes an apiVersion with no slash for the core group's if it looks like a version, and else for a group.
func typeOf(apiVersion, kind string) schema.GroupVersionKind {
	if versionName.MatchString(apiVersion) {
		return schema.GroupVersionKind{Version: apiVersion, Kind: kind}
	}
	group, version, _ := strings.Cut(apiVersion, "/")
	return schema.GroupVersionKind{Group: group, Version: version, Kind: kind}
}

// knows reports whether a type has a Migration or a CRD. A kind with no apiVersion is not of the core group.
func (c *Converter) knows(gvk schema.GroupVersionKind) bool {
	return !gvk.GroupVersion().Empty() && slices.Contains(c.kinds, gvk.GroupKind())
}

// mayConcern is a quick test that is false for most text: it names no known kind and no known group.
func (c *Converter) mayConcern(text []byte) bool {
	return slices.ContainsFunc(c.kinds, func(gk schema.GroupKind) bool {
		return bytes.Contains(text, []byte(gk.Kind)) || gk.Group != "" && bytes.Contains(text, []byte(gk.Group))
	})
}
