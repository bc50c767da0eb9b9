package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/objpath"
)

// reshapes reports whether a conversion does more than drop fields. The target does
// that much by itself, so a writer of only such fields need not hold up the run.
func (f Forward) reshapes(c *conversion) bool {
	return c.changed() && (len(c.emitted()) > 0 || slices.ContainsFunc(jsontree.Diff(c.before, c.after), f.isReshaping))
}

func (f Forward) isReshaping(d jsontree.Change) bool {
	isLastApplied := len(d.Path) == 3 && d.Path[2].Name == cr.LastApplied
	return d.New != nil && !isLastApplied || slices.ContainsFunc(f.Strategy.Steps.Sources, d.Path.Overlaps)
}

// blameFor names who has written the fields that a conversion reshapes.
func (f Forward) blameFor(c *conversion) *problem.Fault {
	var paths []objpath.Path
	for _, d := range jsontree.Diff(c.before, c.after) {
		if d.Old != nil && f.isReshaping(d) {
			paths = append(paths, d.Path)
		}
	}
	return oldWriter(c.before, paths)
}

// blameForFault names who has written old fields into an object that was in the new shape.
func (f Forward) blameForFault(object *jsontree.Node, cause *problem.Fault) *problem.Fault {
	var paths []objpath.Path
	object.Walk(func(path objpath.Path, _ *jsontree.Node) bool {
		if slices.ContainsFunc(f.Strategy.Steps.Sources, path.Under) {
			paths = append(paths, path.Join())
			return false
		}
		return slices.ContainsFunc(f.Strategy.Steps.Sources, path.Overlaps)
	})
	fault := oldWriter(object, paths)
	fault.Cause += ": " + cause.Cause
	return fault
}

func oldWriter(object *jsontree.Node, paths []objpath.Path) *problem.Fault {
	return problem.New(problem.OldWriter, "%s keeps writing the old shape", writerOf(object, paths)).
		WithCure("stop it for the time of the upgrade, with --stop if it is an operator, and run again")
}

// writerOf returns the managers of some paths, or failing that the object's last writer.
func writerOf(object *jsontree.Node, paths []objpath.Path) string {
	entries := ownersOf(object).OfOthers()
	var managers []string
	for _, path := range paths {
		managers = append(managers, entries.ManagersOf(object, path)...)
	}
	slices.Sort(managers)
	return cmp.Or(strings.Join(slices.Compact(managers), " and "), entries.LastWriter(), "someone")
}
