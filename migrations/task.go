package migrations

import (
	"context"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/migrations/internal/backup"
)

// task is the work on one object.
type task struct {
	write
	*change
	// entry is what the backup has for it, or with unsaved, has to get before the write.
	entry   *backup.Entry
	unsaved bool
	// resumed is true if it only completes a change that had begun.
	resumed bool
}

func (t *task) rewrites() bool { return t.want != t.current }

func (t *task) writes() bool {
	return t.rewrites() || t.touch || t.owners != nil || !t.resumed && len(t.entry.Emits) > 0 && t.unsaved
}

// plan works out the task for an object. earlier is its last entry in the backup,
// if it has one, and complete says that the change in that entry is known to be made.
// view is the object at an older version, where a webhook can give that.
func (j *job) plan(ctx context.Context, current, view *jsontree.Node, earlier *backup.Entry, complete bool) (*task, error) {
	begun := earlier != nil && j.hasBegun(earlier, current)
	if begun && !complete && !earlier.Made {
		return j.planResumed(current, earlier)
	}
	c, err := j.convert(current)
	if err != nil {
		return nil, err
	}
	t := &task{change: c, write: write{current: current, want: c.after, touch: j.touch && !complete}}
	t.entry = &backup.Entry{Before: current, Later: earlier != nil && (earlier.Later || begun)}
	if c.changed() {
		t.entry.After = c.after
	}
	if view != nil && versionOf(view) == crd.StorageVersion(j.old) {
		t.entry.Stored = view
	}
	if t.entry.Emits, err = j.planEmits(ctx, c); err != nil {
		return nil, err
	}
	// A newer status alone is not worth another part: a busy operator would make one for each object.
	t.unsaved = earlier == nil || len(t.entry.Emits) > 0 || earlier.Stored == nil && t.entry.Stored != nil ||
		(c.changed() || !complete) && (!jsontree.Equal(mainOf(earlier.Before), mainOf(current)) || !jsontree.Equal(mainOf(earlier.Meant()), mainOf(c.after)))
	t.owners, err = j.planOwners(c, view, current)
	return t, err
}

// hasBegun reports whether a write of the change in an entry has landed.
func (j *job) hasBegun(e *backup.Entry, current *jsontree.Node) bool {
	if e.After == nil || sameRevision(e.Before, current) {
		return false
	}
	if versionOf(e.Before) != versionOf(e.After) {
		return versionOf(current) == versionOf(e.After)
	}
	part := mainOf
	if jsontree.Equal(mainOf(e.Before), mainOf(e.After)) {
		part = statusOf
	}
	begun, _ := progress(part(e.Before), part(e.After), part(current))
	return begun
}

// planResumed completes a change from its backup. The object alone may not do: a step
// can need a field for the status that the first write has removed from the spec.
func (j *job) planResumed(current *jsontree.Node, e *backup.Entry) (*task, error) {
	_, statusPending := progress(statusOf(e.Before), statusOf(e.After), statusOf(current))
	statusPending = statusPending && j.endpoint().hasStatus
	input := e.Before
	if statusPending {
		input = assemble(e.Before, e.Before, current) // its operator may have written since
	}
	c, err := j.convert(input)
	if err != nil && statusPending {
		statusPending = false // it has, and in the new shape
		c, err = j.convert(e.Before)
	}
	if err != nil {
		return nil, err
	}
	main, status := current, current
	if statusPending {
		status = c.after
	}
	// If nobody else has written the spec, it is ours to put right: admission may have
	// stripped it, the Migration been mended, or the status that it came from been written.
	private, onlyOurs := j.method == methodPrivate, nextGeneration(e.Before, current)
	t := &task{change: c, entry: e, resumed: true, write: write{current: current, want: current}}
	if jsontree.Equal(specOf(current), specOf(e.After)) || onlyOurs && (private || !jsontree.Equal(specOf(e.Before), specOf(e.After))) {
		if firstLost(specOf(c.after), specOf(current)) != nil {
			main = assemble(current, c.after, c.after)
			for _, key := range []string{"labels", "annotations"} {
				main.Get("metadata").Set(key, current.Get("metadata", key))
			}
			t.entry, t.unsaved = &backup.Entry{Before: e.Before, After: c.after, Stored: e.Stored, Later: e.Later}, true
		}
		if private && onlyOurs && firstLost(statusOf(c.after), statusOf(current)) != nil {
			status = c.after
		}
	}
	if main != current || status != current {
		t.want = assemble(current, main, status)
	}
	t.owners, err = j.planOwners(c, e.Stored, current)
	return t, err
}
