package plan

import (
	"cmp"
	"slices"
	"sync"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// Forward takes objects through the steps, to the target of an upgrade.
type Forward struct {
	Strategy method.Strategy
	Facts    method.Facts
	Target   *Target
	Run      Run
	// Pruning are the CRDs that may have stood since the run before.
	Pruning []ReturnedCRD

	// kind holds the Migrations as they are for one object, or is nil.
	kind *engine.Kind
	// isConverted is true if that object is known to have been through them.
	isConverted bool
}

// Target is the CRD that objects have to fit, and what is worth keeping for all of them.
type Target struct {
	// Schema is that of the storage version, and Schemas holds all of the run's targets.
	Schema  *crd.Schema
	Schemas *crd.Schemas

	translator func() (*managedfields.Translator, error)
	valid      hashSet
}

// NewTarget returns the Target for a schema.
func NewTarget(schema *crd.Schema, all *crd.Schemas) *Target {
	translator := sync.OnceValues(func() (*managedfields.Translator, error) { return managedfields.NewTranslator(schema) })
	return &Target{Schema: schema, Schemas: all, translator: translator}
}

// oldSchema returns nil for a version that the old CRD does not have.
func (f Forward) oldSchema(version string) *crd.Schema {
	return f.Facts.OldSchemas.Get(crd.GroupKind(f.Facts.Target).WithVersion(version))
}

func (f Forward) judge() judge {
	return judge{f.Run, f.Strategy, f.oldSchema(crd.StorageVersion(f.Facts.Old)), f.Target.Schema}
}

// Plan returns the change that takes an object to the target.
func (f Forward) Plan(o Object) Change {
	j := f.judge()
	switch {
	case o.Confirming:
		return f.confirm(o)
	case f.isPreview(o.Live):
		return f.forObject(o.Live, false).preview(o)
	case f.Run.mayBePruned(o, o.History.Entries):
		return failure(f.Run.inDoubt(causeReplaced))
	}
	from, doubt := j.rewind(o, o.History.Entries)
	if doubt != nil {
		return failure(doubt)
	}
	input, recovered := f.recoverPruned(o, from.object)
	// A person who has checked an edited object has put it in the new shape, or in one that the steps can tell from it.
	// A run that is resumed after it was confirmed has a bridge again, under which an old shape can be created.
	isVouchedFor := from.isChecked || o.History.Verified && from.entry == nil
	isConverted := isVouchedFor && f.hasNoOldData(cr.Main(input)) || from.entry != nil && from.entry.Checked
	f = f.forObject(input, isConverted)
	c, faults := f.convert(o, input)
	if faults != nil && from.isWritten && from.isEdited { // they may be about values that only the journal has
		return failure(f.Run.inDoubt("its status was edited between the run's two writes: " + faults[0].Cause))
	}
	if doubt := f.checkAge(o, from, input, c); doubt != nil {
		return failure(doubt)
	}
	if faults == nil {
		faults = slices.Concat(f.checkOldDefaults(o, from, input), f.checkWebhook(o, from, c))
	}
	if faults != nil {
		return failure(faults...)
	}

	change := j.change(o, from, c.after)
	change.Warnings = slices.Concat(change.Warnings, c.warnings, recovered, f.destroyed(o), f.oldWriters(o.Live))
	change.Dropped, change.Hidden, change.Managers = c.dropped(), c.hidden, c.managers
	change.Force, change.Entry.Checked = f.Strategy.ForceWrite, isConverted
	if isMade := change.IsJournalled && (from.isWritten || o.IsOwn); !isMade { // they come before the first write
		change.Emitted = c.emitted()
	}
	f.addOwners(&change, o, from, c)
	change.Effect = change.effect()
	if from.begun && !o.IsOwn && change.Owners != nil {
		change.Effect = Changed
	}
	if f.onlyRelabels(c) {
		change.Effect, change.NeedsBridge, change.Reshapes = Rewritten, false, false
	}
	// A bridge that keeps unknown fields would hand the webhook fields of the wrong version. Taking the stash off needs none.
	if f.Strategy.Method == method.Webhook && cr.Same(cr.Spec, o.Live, change.Want) && cr.Same(cr.Status, o.Live, change.Want) {
		change.NeedsBridge = false
	}
	if tooLarge := f.checkSize(change.Write); tooLarge != nil {
		return failure(tooLarge)
	}
	f.addView(&change, o, from)
	return change
}

// hasNoOldData reports whether the target has a place for all that an object has, apart from what the steps drop.
func (f Forward) hasNoOldData(object *jsontree.Node) bool {
	return !slices.ContainsFunc(schemacheck.Lost(f.Target.Schema, object), func(path objpath.Path) bool {
		return !slices.ContainsFunc(f.Strategy.Steps.Dropped, path.Under)
	})
}

// addOwners has the field owners mended if this change or an earlier write has made that necessary.
func (f Forward) addOwners(change *Change, o Object, from origin, c *conversion) {
	view := o.View
	if from.begun {
		view = cmp.Or(from.entry.Stored, view)
	}
	wasWiped := from.begun && !isTracked(o.Live) && isTracked(from.object)
	if change.Rewrites() || wasWiped || HasStaleOwners(f.Strategy.Target, o.Live) || f.hasOwnersInAnotherShape(o.Live) {
		change.Owners = f.owners(c, view)
	}
}

// addView sees to it that the journal has an object at its old version too, where a webhook converts it.
func (f Forward) addView(change *Change, o Object, from origin) {
	if o.View == nil || cr.Version(o.View) != crd.StorageVersion(f.Facts.Old) {
		return
	}
	if change.Entry.Stored = o.View; from.begun {
		return
	}
	isCarriedBack := o.IsOwn && !change.Rewrites() // it is someone's later edit
	change.IsJournalled = isCarriedBack || change.IsJournalled && from.entry.Stored != nil && cr.SameRevision(from.entry.Before, o.Live)
}

// confirm also validates: an API server that still had the bridge may have taken what the target refuses.
func (f Forward) confirm(o Object) Change {
	change := f.judge().confirm(o, o.History.Entries)
	if change.Faults != nil {
		return change
	}
	c := &conversion{before: o.Live, after: change.Want.Clone()}
	if faults := f.validate(c); faults != nil {
		return failure(faults...)
	}
	if change.Owners == nil && (HasStaleOwners(f.Strategy.Target, o.Live) || f.hasOwnersInAnotherShape(o.Live)) {
		change.Owners = f.forObject(o.Live, true).owners(&conversion{before: o.Live, after: o.Live}, nil)
	}
	return change
}

// onlyRelabels is true for an object that the check reads at an older version, and that
// only has to be stored again: the bridge changes its apiVersion.
func (f Forward) onlyRelabels(c *conversion) bool {
	return f.Strategy.Method == method.InPlace && !f.Strategy.Converts && cr.Version(c.before) != f.Strategy.Version && cr.Same(cr.Content, c.before, c.after)
}

// isPreview reports whether an object was read at an older version only to be checked.
func (f Forward) isPreview(object *jsontree.Node) bool {
	return f.Strategy.Method == method.Webhook && cr.Version(object) != f.Strategy.Version
}

// preview shows what the Migrations make of an object that a webhook will convert.
func (f Forward) preview(o Object) Change {
	// A webhook would convert it without the Migrations within its own version.
	version := cr.Version(o.Live)
	within, err := f.kind.Migrate(o.Live.Bytes(), version, engine.Options{})
	if err == nil && (within.Changed || len(within.Emitted) > 0) {
		change := failure(problem.New(problem.StepFailed, "a Migration within %s has yet to run, and the webhook does not run those", version).
			WithCure("migrate to a CRD that stores %s first, or pass --without-webhook", version))
		change.HasStepsPending = true
		return change
	}
	c, faults := f.convert(o, o.Live)
	if faults != nil {
		return failure(faults...)
	}
	return Change{
		Write: newWrite(o.Live, c.after), Effect: Changed, NeedsBridge: f.Strategy.ChangesWithin(),
		Warnings: c.warnings, Emitted: c.emitted(), Dropped: c.dropped(), Hidden: c.hidden, Managers: c.managers,
	}
}
