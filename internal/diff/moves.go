package diff

import (
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// successorOf returns the new CRD that seems to take the place of one that goes, or nil. One
// that was there before can follow only a CRD of its own kind.
func successorOf(gone *definition, old, next []*definition) *definition {
	return crd.Successor(gone, slices.DeleteFunc(slices.Clone(next), func(c *definition) bool {
		return find(old, c.Name) != nil && c.Spec.Names.Kind != gone.Spec.Names.Kind
	}))
}

// movePair returns the two versions between which objects travel from one CRD to another.
func movePair(from *definition, fromVersion string, to *definition, toVersion string) (pair, error) {
	before, err := sidesOf(from)
	if err != nil {
		return pair{}, err
	}
	after, err := sidesOf(to)
	return pair{from: before[fromVersion], to: after[toVersion]}, err
}

// moveOf returns the way of an old CRD's objects to another CRD, and the journey if a move is given for them.
// Else, where guesses is true, it is to the CRD that looks like it. It is nil if there is neither.
func moveOf(source *definition, old, next []*definition, set *engine.Set, guesses bool) (*pair, *engine.Journey, error) {
	kind, err := history.Of(set.Kind(crd.GroupKind(source)), source)
	if err != nil {
		return nil, nil, err
	}
	from := crd.StorageVersion(source)
	if journey := history.Journey(set, crd.GroupKind(source).WithVersion(from), kind.Included(), next); journey != nil {
		p, err := movePair(source, from, crd.Find(next, journey.To.GroupKind()), journey.To.Version)
		return &p, journey, err
	}
	if !guesses {
		return nil, nil, nil
	}
	destination := successorOf(source, old, next)
	if destination == nil {
		return nil, nil, nil
	}
	p, err := movePair(source, from, destination, crd.StorageVersion(destination))
	return &p, nil, err
}

// compareMove returns the changes for the objects of an old CRD that go to another, or should.
func compareMove(source *definition, old, next []*definition, set *engine.Set, guesses bool, a *acceptor) (_ []Change, conversions []conversion, _ error) {
	p, journey, err := moveOf(source, old, next, set, guesses)
	if p == nil || err != nil {
		return nil, nil, err
	}
	changes, destination := p.compare(nil), p.to.owner
	status, message := Breaking, "%s seems to take its place, and its objects stay behind unless a Migration with toGroup or toKind moves them"
	if journey != nil {
		status, message = Handled, "its objects move to %s"
		conversions = []conversion{{source.Name, p.from.name, p.to.name, coverage.Of(journey.Hops), true}}
		changes = p.settled(changes, conversions[0].steps)
		a.accept(acceptance.MigrationsOf(journey.Hops), changes)
	}
	moved := []Change{{Code: CRDMoved, Status: status, Message: fmt.Sprintf(message, destination.Name)}}
	if source.Spec.Scope != destination.Spec.Scope {
		moved = append(moved, Change{Code: ScopeChanged, Status: status, Message: fmt.Sprintf("%s to %s, with the move", source.Spec.Scope, destination.Spec.Scope)})
	}
	changes = append(moved, changes...)
	for i := range changes {
		changes[i].CRD = source.Name
	}
	return changes, conversions, nil
}
