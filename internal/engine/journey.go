package engine

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// IsMove reports whether m takes objects to another group or kind. A move belongs to no Kind.
func (m *Migration) IsMove() bool { return !m.Destination.Empty() }

// IsName reports whether a path is that of an object's name or namespace, which only a move writes.
func IsName(path objpath.Path) bool {
	return slices.Equal(path, objpath.Of("metadata", "name")) || slices.Equal(path, objpath.Of("metadata", "namespace"))
}

// Moves returns them in the order read. s may be nil.
func (s *Set) Moves() []*Migration {
	if s == nil {
		return nil
	}
	return s.moves
}

// MovesFrom returns the move of a kind, then that of its destination, and so on. s may be nil.
func (s *Set) MovesFrom(gk schema.GroupKind) (chain []*Migration) {
	for {
		i := slices.IndexFunc(s.Moves(), func(m *Migration) bool { return m.GroupKind == gk })
		if i < 0 {
			return chain
		}
		chain, gk = append(chain, s.moves[i]), s.moves[i].Destination
	}
}

func (s *Set) addMove(m *Migration) error {
	if earlier := s.MovesFrom(m.GroupKind); len(earlier) > 0 {
		return m.Position.errorf("%s already moves to %s, by the Migration at %s: a kind has one destination", m.GroupKind, earlier[0].Destination, earlier[0].Position)
	}
	if slices.ContainsFunc(s.MovesFrom(m.Destination), func(next *Migration) bool { return next.Destination == m.GroupKind }) {
		return m.Position.errorf("the moves lead from %s back to itself: give the way back to a run of its own", m.GroupKind)
	}
	s.moves = append(s.moves, m)
	return nil
}

// Journey is an object's way to another kind.
type Journey struct {
	From schema.GroupVersionKind
	// To may be set to a version that no Migration leads to. Then only the apiVersion changes for that.
	To   schema.GroupVersionKind
	Hops []Hop
}

// Journey returns that of the objects of one type: through what is pending in their own kind, the
// moves, and the Migrations that each destination has got since. included is the age that they have reached.
//
// Of the destinations it takes the last for which end gives a version, and ends at that if a Migration
// leads there. With a nil end it takes the last of all, at its latest version. It is nil if there is none.
func (s *Set) Journey(from schema.GroupVersionKind, included int, end func(schema.GroupKind) (version string)) *Journey {
	chain := s.MovesFrom(from.GroupKind())
	for end != nil && len(chain) > 0 && end(chain[len(chain)-1].Destination) == "" {
		chain = chain[:len(chain)-1]
	}
	if len(chain) == 0 {
		return nil
	}
	j := &Journey{From: from}
	if source := s.Kind(from.GroupKind()).Including(included); source != nil {
		var err error
		if j.Hops, err = source.Plan(from.Version, chain[0].From); err != nil {
			j.Hops = source.Pending(from.Version, from.Version)
		}
	}
	for i, m := range chain {
		j.Hops, j.To = append(j.Hops, Hop{Migration: m}), m.Destination.WithVersion(m.To)
		kind := s.Kind(m.Destination)
		switch {
		case kind == nil:
		case i+1 < len(chain):
			j.goOn(kind, m, Shape{chain[i+1].From, kind.AgeInSet(chain[i+1].setDigest)})
		case end == nil:
			j.goOn(kind, m, kind.Today(kind.Latest()))
		default:
			j.goOn(kind, m, kind.Today(end(m.Destination)))
		}
	}
	return j
}

// goOn adds the hops of a kind from where a move has arrived.
func (j *Journey) goOn(kind *Kind, move *Migration, to Shape) {
	arrival := Shape{move.To, kind.AgeInSet(move.setDigest)}
	if _, err := kind.Route(arrival.Version, to.Version); err != nil {
		to.Version = arrival.Version
	}
	hops, _ := kind.Between(arrival, to) // there is a route now
	j.Hops, j.To.Version = append(j.Hops, hops...), to.Version
}

// Run takes an object all the way. The Result points into object, which must not change.
func (j *Journey) Run(object []byte, options Options) (*Result, error) {
	result, err := Run(j.Hops, object, options)
	if err == nil && versionOf(result.output) != j.To.Version {
		setType(result.output, j.To)
		result.Object = result.output.Bytes()
	}
	return result, err
}

// RunBack returns what the inverse steps make of an object, as the function of that name does.
func (j *Journey) RunBack(object *jsontree.Node) (*jsontree.Node, error) {
	back, err := RunBack(j.Hops, object)
	if err == nil {
		setType(back, j.From)
	}
	return back, err
}

func setType(object *jsontree.Node, gvk schema.GroupVersionKind) {
	replace(object.Get("apiVersion"), jsontree.NewString(gvk.GroupVersion().String()))
	replace(object.Get("kind"), jsontree.NewString(gvk.Kind))
}
