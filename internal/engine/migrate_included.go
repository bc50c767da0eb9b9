package engine

import (
	"math"
	"slices"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// IncludingFor returns the kind as it is for an object that should have reached the included
// age, but may be older. misfits counts what a schema has against a result.
//
// No included Migration runs unless that makes the result fit better. Then all of them do, but
// for the first few where they would take a value from a result that fits as well without them.
// In that case it cannot be told whether a name is meant in its old sense, and doubt is that value.
func (k *Kind) IncludingFor(object []byte, to string, options Options, misfits func(*jsontree.Node) int) (chosen *Kind, doubt *jsontree.Change) {
	var best *Result
	var refusing *Kind
	least := math.MaxInt
	chosen = k
	for age := k.included; age >= 0; age-- {
		if age < k.included && !k.Migrations[age].Within() {
			continue
		}
		view := k.Including(age)
		result, err := view.Migrate(object, to, options)
		if err != nil {
			refusing = view
			continue
		}
		count := misfits(result.output)
		if count == 0 && view == k {
			return k, nil
		}
		if count < least {
			chosen, best, least, doubt = view, result, count, nil
		} else if count == least && chosen != k && doubt == nil {
			if doubt = firstLoss(best.output, result.output); doubt == nil {
				chosen, best = view, result
			}
		}
	}
	if least > 0 && chosen == k && refusing != nil {
		return refusing, nil // the steps have more to say of it than the schema
	}
	return chosen, doubt
}

// OrSettled returns the kind as it is for an object that no schema tells the age of: k, unless
// only Settled can take the object. doubt is a value that Settled would leave where it is.
func (k *Kind) OrSettled(object []byte, to string, options Options) (chosen *Kind, doubt *jsontree.Change) {
	if k.settled <= k.included {
		return k, nil
	}
	settled, err := k.Settled().Migrate(object, to, options)
	if err != nil {
		return k, nil
	}
	whole, err := k.Migrate(object, to, options)
	if err != nil {
		return k.Settled(), nil
	}
	return k, firstLoss(settled.output, whole.output)
}

func firstLoss(before, after *jsontree.Node) *jsontree.Change {
	changes := jsontree.Diff(before, after)
	if i := slices.IndexFunc(changes, func(c jsontree.Change) bool { return c.New == nil }); i >= 0 {
		return &changes[i]
	}
	return nil
}
