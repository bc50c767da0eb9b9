package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Options adjust Compare.
type Options struct {
	// Migrations may be nil.
	Migrations *engine.Set
	// Released are the old release's own Migrations, or nil if those are not known.
	Released *engine.Set
	// AllVersions also reports the differences between versions that the old CRDs had already.
	AllVersions bool
	// Allow holds accepted changes, each CODE or CODE:PATH. A path covers all below it.
	Allow []string
}

// Compare returns every change from the old CRDs to the new.
func Compare(old, next []*definition, options Options) (*Report, error) {
	allowed, err := parseAllowances("--allow", options.Allow)
	if err != nil {
		return nil, err
	}
	if old, next, err = acceptance.Grafted(options.Migrations, old, next); err != nil {
		return nil, err
	}
	var changes []Change
	var conversions []conversion
	accepted := &acceptor{ledger: acceptance.Ledger{}}
	for _, before := range old {
		removal := Change{CRD: before.Name, Code: CRDRemoved, Status: Breaking, Message: "deleting a CRD deletes all its objects"}
		isGone := find(next, before.Name) == nil
		// Whoever allows its removal wants no guess at where its objects go.
		moved, steps, err := compareMove(before, old, next, options.Migrations, isGone && !slices.ContainsFunc(allowed, func(a allowance) bool { return a.covers(removal) }), accepted)
		if err != nil {
			return nil, err
		}
		if len(moved) > 0 && moved[0].Status == Handled {
			removal.Status = Handled
		}
		if isGone {
			changes = append(changes, removal)
		}
		changes, conversions = append(changes, moved...), append(conversions, steps...)
	}
	for _, after := range next {
		c := &comparison{Options: options, acceptor: accepted, old: find(old, after.Name), next: after}
		if c.kind, _, err = acceptance.ForOldCRD(options.Migrations.Kind(crd.GroupKind(after)), c.old, after, options.Released); err != nil {
			return nil, err
		}
		if err := c.run(); err != nil {
			return nil, err
		}
		changes, conversions = append(changes, c.changes...), append(conversions, c.conversions...)
	}
	for i, change := range changes {
		if change.Status == Breaking && slices.ContainsFunc(allowed, func(a allowance) bool { return a.covers(change) }) {
			changes[i].Status = Allowed
		}
	}
	report := newReport(changes)
	report.Warnings, report.conversions, report.Accepted = accepted.warnings(), conversions, accepted.ledger
	return report, nil
}

func find(crds []*definition, name string) *definition {
	if i := slices.IndexFunc(crds, func(c *definition) bool { return c.Name == name }); i >= 0 {
		return crds[i]
	}
	return nil
}

// comparison is that of one CRD. old is nil if it is new, and kind if it has no Migration.
type comparison struct {
	Options
	*acceptor
	old, next   *definition
	kind        *engine.Kind
	changes     []Change
	conversions []conversion
}

func (c *comparison) add(from, to string, code Code, status Status, format string, args ...any) {
	c.changes = append(c.changes, Change{CRD: c.next.Name, From: from, To: to, Code: code, Status: status, Message: fmt.Sprintf(format, args...)})
}

func (c *comparison) run() error {
	if c.old == nil {
		c.add("", "", CRDAdded, Safe, "new, for the kind %s", c.next.Spec.Names.Kind)
	} else {
		c.definitions()
	}
	before, after, err := bothSides(c.old, c.next)
	if err != nil {
		return err
	}
	var migrations []*engine.Migration
	for _, p := range pairsAmong(before, after) {
		hops := c.hops(p)
		changes := c.along(p, hops)
		if !c.AllVersions && !c.isTravelled(p) {
			markUntravelled(changes)
		}
		if hops != nil && c.old != nil && p.former == nil && c.isTravelled(p) {
			c.conversions = append(c.conversions, conversion{c.next.Name, p.from.name, p.to.name, coverage.Of(hops), false})
		}
		c.changes, migrations = append(c.changes, changes...), append(migrations, acceptance.MigrationsOf(hops)...)
	}
	c.danglingPaths(before, after)
	if fault := acceptance.WebhookPathFault(c.kind, c.next); fault != "" {
		c.add("", "", WebhookPath, Breaking, "%s", fault)
	}
	err = c.webhook()
	for i, change := range c.changes {
		if change.at == nil && change.old == nil { // it is about the CRD or a whole version
			c.accept(migrations, c.changes[i:i+1])
		}
	}
	return err
}

// along returns the changes between the sides of a pair. Where Migrations link two versions of the new
// CRD, objects also go back, so it adds what breaks on that way, as test does.
func (c *comparison) along(p pair, hops []engine.Hop) []Change {
	changes := p.compare(nil)
	if c.Migrations != nil {
		changes = p.settled(changes, coverage.Of(hops))
	}
	c.accept(acceptance.MigrationsOf(hops), changes)
	changes = c.newOnes(p, hops, changes)
	if p.from.owner != p.to.owner || hops == nil {
		return changes
	}
	back := p.reversed().compare(coverage.Of(reversed(hops)))
	c.accept(acceptance.MigrationsOf(hops), back)
	back = slices.DeleteFunc(back, func(change Change) bool { return change.Status != Breaking || change.stepless })
	if !p.isServed() {
		return changes
	}
	for i := range back {
		back[i].isGoingBack = true
	}
	return append(changes, c.newOnes(p.reversed(), reversed(hops), back)...)
}

// hops returns those that take an object from one side of a pair to the other.
func (c *comparison) hops(p pair) []engine.Hop {
	if c.kind == nil {
		return nil
	}
	kind := c.kind
	if p.from.owner == c.next {
		kind = kind.Including(len(kind.Migrations)) // its objects have today's shape
	}
	hops, err := kind.Plan(p.from.name, p.to.name)
	if err != nil || len(hops) == 0 {
		return nil
	}
	return hops
}

// settled marks the changes that are not among those left after the steps, and
// adds the ones that the steps bring to light, such as a moved field's new type.
func (p pair) settled(changes []Change, steps coverage.Steps) []Change {
	left := p.compare(steps)
	key := func(c Change) string { return string(c.Code) + " " + c.Path + " " + c.Message }
	open := map[string]bool{}
	for _, change := range left {
		open[key(change)] = change.Status == Breaking && !change.stepless
	}
	for i, change := range changes {
		if change.Status == Breaking && !open[key(change)] {
			changes[i].Status = Handled
		}
		changes[i].isFilled = change.Code == FieldAdded && steps.Fills(change.at)
		delete(open, key(change))
	}
	for _, change := range left {
		if open[key(change)] {
			// A narrower enum that a map has only partly settled replaces the change as it was first found.
			changes = append(slices.DeleteFunc(changes, func(c Change) bool {
				return c.Status == Handled && c.Code == change.Code && c.Path == change.Path
			}), change)
		}
	}
	return changes
}

// newOnes leaves out the differences between two versions that the old CRD had too.
func (c *comparison) newOnes(p pair, hops []engine.Hop, changes []Change) []Change {
	if c.AllVersions || p.former == nil {
		return changes
	}
	known := map[string]bool{}
	for _, change := range slices.Concat(p.former.compare(nil), p.former.compare(coverage.Of(hops))) {
		known[string(change.Code)+change.Path+change.Message] = true
	}
	return slices.DeleteFunc(changes, func(change Change) bool { return known[string(change.Code)+change.Path+change.Message] })
}

type allowance struct {
	code Code
	path objpath.Path
}

// CheckAllowances returns an error for an entry of a project's key allow that Options.Allow would not take.
func CheckAllowances(texts []string) error {
	_, err := parseAllowances("allow", texts)
	return err
}

// parseAllowances names source, the flag or the key that has the texts, in its errors.
func parseAllowances(source string, texts []string) ([]allowance, error) {
	var all []allowance
	for _, text := range texts {
		code, path, hasPath := strings.Cut(text, ":")
		a := allowance{code: Code(code)}
		if !slices.Contains(Codes, a.code) {
			return nil, fmt.Errorf("%s %s: there is no code %s", source, text, code)
		}
		if hasPath {
			var err error
			if a.path, err = objpath.Parse(path); err != nil {
				return nil, fmt.Errorf("%s %s: %w", source, text, err)
			}
		}
		all = append(all, a)
	}
	return all, nil
}

func (a allowance) covers(change Change) bool {
	path, _ := objpath.Parse(change.Path) // a change to a whole CRD has none
	return a.code == change.Code && path.Under(a.path)
}
