package diff

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// Scaffold is a first draft of the Migrations between two sets of CRDs.
type Scaffold struct {
	Text              []byte
	Migrations, Todos int
	// FirstName is that of its first Migration.
	FirstName string
	// Includes holds, by CRD, the name of its last Migration within a version.
	Includes map[string]string
	// Additions, of NextRelease, holds the steps that belong in a Migration across versions which exists already.
	Additions []byte
}

// ScaffoldOptions adjust NewScaffold. Each may be left out.
type ScaffoldOptions struct {
	AllVersions bool
	// Given are Migrations that exist. The draft has only what they leave unhandled.
	Given *engine.Set
	// Released are the old release's own Migrations, or nil if those are not known.
	Released *engine.Set
	// Examples returns those of a conversion, to learn the steps from.
	Examples func(source, target *crd.Schema) ([]ownwebhook.Example, error)
	// Objects are those that a cluster stores, by type. The draft has only the steps that they need.
	Objects map[schema.GroupVersionKind][]*jsontree.Node
}

// NewScaffold drafts a Migration for each version that needs steps, and one from each version to the next.
func NewScaffold(old, next []*definition, options ScaffoldOptions) (*Scaffold, error) {
	old, next, err := acceptance.Grafted(options.Given, old, next)
	if err != nil {
		return nil, err
	}
	s, r := &Scaffold{Includes: map[string]string{}}, releases{old, next, options}
	if options.Examples != nil || options.Objects != nil {
		return s, s.writeFromEvidence(r)
	}
	if err := r.eachDraft(s.writeFromSchemas); err != nil || s.Migrations > 0 {
		return s, err
	}
	// With nothing new to migrate, what is asked for is the way between the versions that there are.
	return s, r.eachSettled(s.writeFromSchemas)
}

// NextRelease drafts what has changed since the old release, and is not handled yet. Its Text can be saved as a further file.
func NextRelease(old, next []*definition, options Options) (*Scaffold, error) {
	allowed, err := parseAllowances("--allow", options.Allow)
	if err != nil {
		return nil, err
	}
	old, next, err = acceptance.Grafted(options.Migrations, old, next)
	if err != nil {
		return nil, err
	}
	s, additions := &Scaffold{Includes: map[string]string{}}, &Scaffold{}
	err = releases{old, next, ScaffoldOptions{Given: options.Migrations, Released: options.Released}}.eachDraft(func(d *drafter) error {
		d.asksAboutStricter, d.allowed = true, allowed
		switch removal := (Change{Code: CRDRemoved}); {
		case d.moves() && d.given == nil && d.isAllowed(removal):
			return nil
		case d.within() || d.given == nil:
			return s.writeFromSchemas(d)
		case d.former != nil:
			return nil // a released Migration stays as it is, and those within its versions make up for it
		}
		return additions.writeFromSchemas(d)
	})
	s.Additions = additions.Text
	return s, err
}

// releases makes the empty drafts between two sets of CRDs. It compiles the schemas of one CRD at
// a time, since they take more memory than the CRDs themselves.
type releases struct {
	old, next []*definition
	ScaffoldOptions
}

func (r releases) eachDraft(visit func(*drafter) error) error {
	if err := r.eachOfVersions(false, visit); err != nil {
		return err
	}
	// A move comes after its destination's own Migrations, since it leads to today's shape.
	for _, gone := range r.old {
		p, journey, err := moveOf(gone, r.old, r.next, r.Given, find(r.next, gone.Name) == nil)
		switch {
		case err != nil:
		case journey != nil:
			err = visit(newDrafter(*p, journey.Hops))
		case p != nil:
			err = visit(newDrafter(*p, nil))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachSettled visits those between versions that the old release had too.
func (r releases) eachSettled(visit func(*drafter) error) error { return r.eachOfVersions(true, visit) }

func (r releases) eachOfVersions(wantsSettled bool, visit func(*drafter) error) error {
	for _, after := range r.next {
		before := find(r.old, after.Name)
		oldSides, sides, err := bothSides(before, after)
		if err != nil {
			return err
		}
		kind, _, err := acceptance.ForOldCRD(r.Given.Kind(crd.GroupKind(after)), before, after, r.Released)
		if err != nil {
			return err
		}
		for _, p := range pairsAmong(oldSides, sides) {
			if isSettled := p.former != nil && !r.AllVersions && sameVersions(before, after); isSettled != wantsSettled {
				continue
			}
			d := newDrafter(p, (&comparison{next: after, kind: kind}).hops(p))
			if d.within() {
				d.linked = linksOf(kind, p.to, oldSides, sides)
			}
			if isPast := r.Given != nil && d.crossesVersions() && d.given == nil && !p.isServed() && !hasObjects(before, p.from.name); isPast {
				continue
			}
			if err := visit(d); err != nil {
				return err
			}
		}
	}
	return nil
}

// linksOf returns the ways from a version to the others that both releases have. kind may be nil.
func linksOf(kind *engine.Kind, from side, before, after map[string]side) (links []link) {
	for name, to := range after {
		if _, isOld := before[name]; kind == nil || !isOld || name == from.name {
			continue
		}
		if hops, err := kind.Conversion(from.name, name); err == nil {
			links = append(links, link{coverage.Of(hops), to})
		}
	}
	return links
}

func sameVersions(a, b *definition) bool {
	return slices.EqualFunc(a.Spec.Versions, b.Spec.Versions, func(x, y version) bool {
		return x.Name == y.Name && x.Served == y.Served && x.Storage == y.Storage
	})
}

func (s *Scaffold) writeFromSchemas(d *drafter) error {
	d.fill()
	d.leave()
	return errors.Join(d.err, s.write(d))
}

// writeFromEvidence leaves out the drafts between versions that no example and no object is about.
func (s *Scaffold) writeFromEvidence(r releases) error {
	objects, isLearnt := stock(maps.Clone(r.Objects)), false
	write := func(d *drafter) error {
		switch {
		case r.Objects != nil:
			if !objects.need(d) {
				return nil
			}
		case d.within():
			return s.writeFromSchemas(d)
		case d.learn(r.Examples):
			isLearnt = true
		case d.err == nil:
			return nil
		}
		return errors.Join(d.err, s.write(d))
	}
	if err := r.eachDraft(write); err != nil {
		return err
	}
	if err := r.eachSettled(write); err != nil {
		return err
	}
	if r.Examples != nil && !isLearnt {
		return errors.New("no example goes from a served version of the CRDs to the next, or back")
	}
	return nil
}

func (s *Scaffold) write(d *drafter) error {
	if isEmpty := len(d.Steps)+len(d.Accept) == 0; isEmpty && (d.within() || d.given != nil) {
		return nil
	}
	text, todos, err := d.YAML()
	if err != nil {
		return err
	}
	if s.Migrations++; s.Migrations > 1 {
		s.Text = append(s.Text, "---\n"...)
	}
	s.FirstName = cmp.Or(s.FirstName, d.Name)
	s.Text, s.Todos = append(s.Text, text...), s.Todos+todos
	if d.within() {
		s.Includes[d.to.owner.Name] = d.Name
	}
	return nil
}
