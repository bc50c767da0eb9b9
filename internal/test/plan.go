package test

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// A stage is one conversion to test, from one schema to another.
type stage struct {
	set *engine.Set
	// kind is nil for a move, and journey for all else.
	kind           *engine.Kind
	journey        *engine.Journey
	source, target *crd.Schema
	hops           []engine.Hop
	steps          coverage.Steps
	// schemas are the new release's.
	schemas *crd.Schemas
	// served is true if a webhook would run the conversion.
	served bool
	// newShape is true where objects of the new schema go through the Migrations
	// within their version. old is then the previous schema, if it was given.
	newShape bool
	old      *crd.Schema
}

func (s *stage) from() string { return s.source.GroupVersionKind().Version }
func (s *stage) to() string   { return s.target.GroupVersionKind().Version }

func (s *stage) migrate(object []byte, activity engine.Activity) (*engine.Result, error) {
	options := engine.Options{Schemas: s.schemas, Activity: activity}
	if s.journey != nil {
		return s.journey.Run(object, options)
	}
	return s.kind.Migrate(object, s.to(), options)
}

// A plan holds the stages that the given CRDs allow, and findings for those they do not.
type plan struct {
	set         *engine.Set
	old, latest *crd.Schemas
	stages      []*stage
	findings    []Finding
	// released holds the Migrations that the previous release has shipped. They are about its schemas, or earlier ones.
	released map[*engine.Migration]bool
	// lastRelease is Options.Released.
	lastRelease *engine.Set
}

func newPlan(set *engine.Set, opts Options) (*plan, error) {
	p := &plan{set: set, released: map[*engine.Migration]bool{}, lastRelease: opts.Released}
	if len(opts.CRDs) == 0 {
		return p, nil
	}
	var err error
	if p.latest, err = crd.NewSchemas(opts.CRDs); err != nil {
		return nil, err
	}
	if p.old, err = crd.NewSchemas(opts.OldCRDs); err != nil {
		return nil, err
	}
	var missing []string
	for _, kind := range set.Kinds() {
		if c := crd.Find(opts.CRDs, kind.GroupKind); c != nil {
			if err := p.addKind(kind, crd.Find(opts.OldCRDs, kind.GroupKind), c); err != nil {
				return nil, err
			}
		} else if len(set.MovesFrom(kind.GroupKind)) == 0 {
			missing = append(missing, kind.GroupKind.String())
			p.note(Warning, "NoCRD", kind.GroupKind.Kind, fmt.Sprintf("no CRD was given for %s, so only golden files test its Migrations", kind.GroupKind), "")
		}
	}
	for _, m := range set.Moves() {
		isTested, err := p.addMove(m, opts)
		if err != nil {
			return nil, err
		}
		if !isTested {
			missing = append(missing, m.Destination.String())
		}
	}
	if len(p.stages) == 0 && len(missing) > 0 && !slices.ContainsFunc(set.Kinds(), func(k *engine.Kind) bool { return crd.Find(opts.CRDs, k.GroupKind) != nil }) {
		return nil, fmt.Errorf("none of the CRDs is for a kind that the Migrations name (%s): check spec.group and spec.kind", strings.Join(missing, ", "))
	}
	for _, c := range opts.CRDs {
		if set.Kind(crd.GroupKind(c)) == nil {
			p.checkWithoutMigration(c)
		}
	}
	return p, nil
}

func (p *plan) note(severity Severity, code, subject, cause, cure string) {
	p.findings = append(p.findings, Finding{Severity: severity, Code: code, Subject: subject, Cause: cause, Cure: cure})
}

func (p *plan) add(kind *engine.Kind, s stage) {
	s.set, s.kind, s.schemas = p.set, kind, p.latest
	s.hops, _ = kind.Plan(s.from(), s.to()) // the callers have found a route
	s.steps = coverage.Of(s.hops)
	p.stages = append(p.stages, &s)
}

// schema returns the new release's schema of a version, or else the old one's.
func (p *plan) schema(kind *engine.Kind, version string) *crd.Schema {
	gvk := kind.GroupKind.WithVersion(version)
	return cmp.Or(p.latest.Get(gvk), p.old.Get(gvk))
}

// addKind adds the stages of one kind. old may be nil.
func (p *plan) addKind(kind *engine.Kind, old, latest *apiextensionsv1.CustomResourceDefinition) error {
	before := len(p.stages)
	shipped, err := history.Of(kind, latest)
	if err != nil {
		return err
	}
	if kind, err = p.noteReleased(kind, old, latest); err != nil {
		return err
	}
	p.checkIncludes(kind, shipped, old, latest)
	for _, version := range crd.VersionNames(latest) {
		p.addWithin(kind, shipped, version)
	}
	var known []string
	for _, version := range kind.Versions() {
		if p.schema(kind, version) != nil {
			known = append(known, version)
			continue
		}
		isNewFor := func(m *engine.Migration) bool { return !p.released[m] && (m.From == version || m.To == version) }
		if p.lastRelease != nil && !slices.ContainsFunc(kind.Migrations, isNewFor) {
			continue
		}
		p.note(Warning, "NoSchema", kind.GroupKind.Kind, fmt.Sprintf("a Migration names version %s, which no given CRD has (the new one has %s)",
			version, strings.Join(crd.VersionNames(latest), ", ")), "correct the version, or give the release that had it with --old-crd")
	}
	for i, from := range known {
		for _, to := range known[i+1:] {
			route, err := kind.Route(from, to)
			// Neighbours, and the two ends of the chain, whose stashes have to work together.
			direct := err == nil && !slices.ContainsFunc(route[1:], func(h engine.Hop) bool { return slices.Contains(known, h.Source()) })
			if direct || err == nil && i == 0 && to == known[len(known)-1] {
				p.addAcross(kind, from, to, route)
			}
		}
	}
	p.checkReach(kind, old, latest)
	if len(p.stages) == before && slices.ContainsFunc(kind.Migrations, func(m *engine.Migration) bool { return !p.released[m] }) {
		p.note(Error, "NothingTested", kind.GroupKind.Kind, "without the schemas at both ends of a Migration, no object could be generated", "give the previous release's CRD with --old-crd")
	}
	return nil
}

// addWithin takes the kind as it is for the objects of the old CRD, and for those of the new.
func (p *plan) addWithin(kind, shipped *engine.Kind, version string) {
	gvk := kind.GroupKind.WithVersion(version)
	old, latest := p.old.Get(gvk), p.latest.Get(gvk)
	migrated := slices.ContainsFunc(kind.Migrations, func(m *engine.Migration) bool { return m.Within() && m.From == version })
	if old != nil && (len(kind.Pending(version, version)) > 0 || !reflect.DeepEqual(old.Structural(), latest.Structural())) {
		p.add(kind, stage{source: old, target: latest})
	}
	if !migrated {
		return
	}
	if len(shipped.Pending(version, version)) > 0 {
		p.add(shipped, stage{source: latest, target: latest, newShape: true, old: old})
	}
	if old == nil && p.lastRelease == nil {
		p.note(Warning, "NoSchema", kind.GroupKind.Kind, fmt.Sprintf("the old shape of %s is unknown, so no old object was generated and no path was checked", version),
			"give the previous release's CRD with --old-crd")
	}
}

func (p *plan) addAcross(kind *engine.Kind, from, to string, route []engine.Hop) {
	source, target := p.schema(kind, from), p.schema(kind, to)
	// A webhook needs both versions in one CRD, and cannot emit.
	together := p.latest.Get(source.GroupVersionKind()) != nil && p.latest.Get(target.GroupVersionKind()) != nil
	served := together && !slices.ContainsFunc(route, func(h engine.Hop) bool { return h.Emits() != nil })
	if source == p.latest.Get(source.GroupVersionKind()) {
		kind = kind.Including(len(kind.Migrations)) // its objects have today's shape
	}
	p.add(kind, stage{source: source, target: target, served: served})
	if together {
		p.add(kind, stage{source: target, target: source, served: served})
	}
}

// checkReach finds versions from which objects cannot get to the stored one.
func (p *plan) checkReach(kind *engine.Kind, old, latest *apiextensionsv1.CustomResourceDefinition) {
	var needed []string
	if old != nil {
		needed = append(needed, crd.StorageVersion(old))
	}
	if slices.ContainsFunc(kind.Migrations, func(m *engine.Migration) bool { return !m.Within() }) {
		needed = append(needed, crd.ServedVersions(latest)...)
	} else if old != nil && crd.Version(latest, needed[0]) != nil {
		return // Conversion between versions is someone else's webhook, or None.
	}
	for _, version := range needed {
		if _, err := kind.Route(version, crd.StorageVersion(latest)); err != nil {
			p.note(Error, "NoRoute", kind.GroupKind.Kind, err.Error()+", which the new CRD stores", "add a Migration between them; it needs no steps if the fields are the same")
		}
	}
}

// checkWithoutMigration warns of a kind that the Migrations pass over though it loses fields.
func (p *plan) checkWithoutMigration(c *apiextensionsv1.CustomResourceDefinition) {
	target := p.latest.Get(crd.GroupKind(c).WithVersion(crd.StorageVersion(c)))
	for _, version := range crd.VersionNames(c) {
		gvk := crd.GroupKind(c).WithVersion(version)
		for _, gap := range coverage.Steps(nil).Gaps(cmp.Or(p.old.Get(gvk), p.latest.Get(gvk)), target) {
			if gap.Kind == coverage.Pruned {
				p.note(Warning, "NoMigration", gvk.Kind, fmt.Sprintf("this kind has no Migration and was not tested, though the new schema drops fields of %s such as %s", version, gap.From),
					"run `crdshift diff` to see its changes")
				return
			}
		}
	}
}
