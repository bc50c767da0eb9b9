// Package plan works out what one object has to become. It is pure: an [Object] goes
// in, and its [Change] comes out. [Forward] is the transform of an upgrade, and
// [Backward] that of a rollback.
//
// What is written is always the live object, converted. The backup supplies only what that
// cannot: the old spec for a status that is still to be written, an old default, or a value
// that another CRD has pruned. Where it cannot be told which is right, the object is in doubt.
package plan

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/objpath"
	"github.com/crdshift/crdshift/internal/ownership"
)

type definition = apiextensionsv1.CustomResourceDefinition

// Transform is Forward or Backward. It is safe for concurrent use.
type Transform interface {
	Plan(Object) Change
}

// Object is all that is known of one object.
type Object struct {
	Live *jsontree.Node
	// View is Live at the strategy's ViewVersion, or nil.
	View     *jsontree.Node
	History  journal.History
	Progress Progress
	// Earlier is the object's last entry in the backup of the run before, if a CRD may have pruned it since.
	Earlier *journal.Entry
	// Intruders are the CRDs that have stood in place of the bridge.
	Intruders []Intruder
	// Bridged is true if Live was read under a CRD that accepts both shapes.
	Bridged bool
	// StatusApart is true if the status takes a write of its own.
	StatusApart bool
}

// Progress is what this process knows of its own writes to an object, from the replies.
type Progress uint8

const (
	// Untried is also for a write whose reply was lost.
	Untried Progress = iota
	// Refused says that the write of the latest entry did not land.
	Refused
	// Begun says that a write has landed.
	Begun
	// Done says that the object has been in the target's shape.
	Done
)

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
	// Mark, if set, is the managedFields that the first write carries.
	Mark ownership.Entries
	// Owners returns the managedFields for the object once its content is in place.
	// It is nil if they are right as they are.
	Owners func(object *jsontree.Node) (ownership.Entries, error)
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

	// Entry is what the backup has to hold before the write. Saved is true if it does.
	Entry *journal.Entry
	Saved bool
	// Emitted holds the JSON of the objects that have to exist before the write.
	Emitted [][]byte
	// Completes is true if this only finishes a change that is half written. The object
	// needs another look after it.
	Completes bool
	// NeedsBridge is true if a CRD that accepts both shapes has to stand for the write.
	NeedsBridge bool
	// Blame names who has written the object in the shape that is being left. It is nil if
	// the change does no more than drop fields, which the target does by itself.
	Blame func() *problem.Fault

	// Dropped are the values that a step drops, and Hidden those that the old CRD hid already.
	Dropped, Hidden []objpath.Path
	// Managers names those whose manifests have the old shape. It is nil for a rollback.
	Managers func() []string
}

func failure(faults ...*problem.Fault) Change { return Change{Effect: Failed, Faults: faults} }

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
func ownersOf(object *jsontree.Node) ownership.Entries {
	entries, _ := ownership.Of(object)
	return entries
}
