// Package plan works out what one object has to become. It is pure: an [Object] goes in, and
// its [Change] comes out. [Forward] plans an upgrade, and [Backward] a rollback.
//
// Both work alike. They take the run's own writes out of the live object, by its journal entry,
// and convert what is left. So resuming is planning again, and nothing is converted twice. A held
// field that is neither as the entry has it before nor after is the one cause for doubt.
package plan

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type definition = apiextensionsv1.CustomResourceDefinition

// Planner is Forward or Backward. It is safe for concurrent use.
type Planner interface {
	Plan(Object) Change
}

// Object is all that is known of one object.
type Object struct {
	Live *jsontree.Node
	// View is Live at the strategy's ViewVersion, or nil.
	View    *jsontree.Node
	History journal.History
	// Earlier is the object's last entry in the journal of the run before, or nil.
	Earlier *journal.Entry
	// IsOwn is true if this process has written the object, or found it right.
	IsOwn bool
	// Unwritten are the parts for which the API server has just refused the latest entry's write.
	Unwritten journal.Parts
	// Held is true if the hold is in force, and WasHeld if this process has found it so.
	Held, WasHeld bool
	// Bridged is true if Live was read under a CRD that accepts both shapes, and Confirming if under the run's target.
	Bridged, Confirming bool
}

// Effect sorts objects by what a change does to them.
type Effect uint8

// A later effect counts for more.
const (
	Unchanged Effect = iota + 1
	Rewritten
	Changed
	Failed
)

// Write takes an object from what it is to what it should be.
type Write struct {
	// Want is Current itself if the content stays.
	Current, Want *jsontree.Node
	// Owners returns the managedFields for the object once its content is in place.
	// It is nil if they are right as they are.
	Owners func(object *jsontree.Node) (managedfields.Entries, error)
	// Force asks for a write even if nothing differs, so that etcd's bytes are renewed.
	Force bool
}

// Rewrites reports whether the content changes.
func (w Write) Rewrites() bool { return w.Want != w.Current }

// Writes reports whether it takes any write.
func (w Write) Writes() bool { return w.Rewrites() || w.Force || w.Owners != nil }

// Change is what has to be done to an object. With Faults, only they and Warnings are set.
type Change struct {
	Write
	Effect   Effect
	Faults   problem.Faults
	Warnings problem.Faults

	// Entry, which may be nil, is what the journal has to hold before the write. IsJournalled is true if it does.
	Entry        *journal.Entry
	IsJournalled bool
	// EntryIsOptional is true if a resumed rollback could work the change out again without it.
	EntryIsOptional bool
	// Unwritten are the parts that the run has not written so far.
	Unwritten journal.Parts
	// IsHalfWritten is true if it has written the main part, and has yet to write the status.
	IsHalfWritten bool
	// HasStepsPending is true if a preview has failed for a Migration within the object's own version.
	HasStepsPending bool
	// Emitted holds the JSON of the objects that have to exist before the write.
	Emitted [][]byte

	// NeedsBridge is true if a CRD that accepts both shapes has to stand for the write.
	NeedsBridge bool
	// Reshapes is true if the change does more than drop fields, which the target does by itself.
	Reshapes bool
	// Dropped are the values that a step drops, and Hidden those that the old CRD hid already.
	Dropped, Hidden []objpath.Path
	// Managers names those whose manifests have the old shape. It is nil for a rollback.
	Managers func() []string
}

// HalfWritten is the warning for an object that a run leaves between two writes.
func HalfWritten() *problem.Fault {
	return problem.New(problem.HalfWritten, "it is between two writes of its change, and the backup holds what the second is to bring").
		WithCure("run the same command again")
}

func failure(faults ...*problem.Fault) Change { return Change{Effect: Failed, Faults: faults} }

func unchanged(live *jsontree.Node) Change {
	return Change{Write: Write{Current: live, Want: live}, Effect: Unchanged}
}

// newWrite returns the write from current to want, which may have the same content.
func newWrite(current, want *jsontree.Node) Write {
	if cr.Same(cr.Content, current, want) && cr.Version(current) == cr.Version(want) {
		want = current
	}
	return Write{Current: current, Want: want}
}

func (w Write) effect() Effect {
	switch {
	case w.Rewrites():
		return Changed
	case w.Force || w.Owners != nil:
		return Rewritten
	}
	return Unchanged
}

// ownersOf takes entries that cannot be read for none. The API server does the same.
func ownersOf(object *jsontree.Node) managedfields.Entries {
	entries, _ := managedfields.Of(object)
	return entries
}
