package plan

import (
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Loss is a value that a run has written, and that an object no longer has.
type Loss struct {
	Path objpath.Path
	// IsCertain is true if nobody can have meant it: the value is in the spec, and the generation is still the run's.
	IsCertain bool
}

// Losses compares an object with its last entry in the journal of a run that has ended. e may be nil.
func Losses(e *journal.Entry, live *jsontree.Node) (losses []Loss) {
	if e == nil || cr.Version(e.Meant()) != cr.Version(live) {
		return nil
	}
	isUnedited := hasOwnSpec(e, live)
	for _, d := range jsontree.Diff(cr.Without(e.Original(), "metadata", "apiVersion"), cr.Without(e.Meant(), "metadata", "apiVersion")) {
		if d.New == nil {
			continue
		}
		for path, written := range d.New.Leaves(d.Path) {
			now, isCertain := live.Find(path), isUnedited && !inStatus(path)
			// A default may have filled the gap. An element that has left its list was not pruned.
			isGone := now == nil && live.Find(lastElement(path)) != nil
			if !written.Is(jsontree.Null) && (isGone || isCertain && !jsontree.Equal(now, written)) {
				losses = append(losses, Loss{path.Pattern(), isCertain})
			}
		}
	}
	return losses
}

// lastElement returns the path of the innermost list element that a path leads through, or the empty path.
func lastElement(path objpath.Path) objpath.Path {
	for len(path) > 0 && path[len(path)-1].Kind == objpath.Field {
		path = path[:len(path)-1]
	}
	return path
}
