package plan

import (
	"slices"
	"strings"
	"sync"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/ownership"
)

// Forward takes objects through the steps, to the target of an upgrade.
type Forward struct {
	Strategy method.Strategy
	Facts    method.Facts
	Target   *Target
	Run      Run
	// Pruning are the CRDs that may have stood since the run before.
	Pruning []Intruder

	// kind holds the Migrations as they are for one object, or is nil.
	kind *engine.Kind
}

// Target is the CRD that objects have to fit, and what is worth keeping for all of them.
type Target struct {
	// Schema is that of the storage version, and Schemas holds all of the run's targets.
	Schema  *crd.Schema
	Schemas *crd.Schemas

	translator func() (*ownership.Translator, error)
	valid      hashSet
}

// NewTarget returns the Target for a schema.
func NewTarget(schema *crd.Schema, all *crd.Schemas) *Target {
	translator := sync.OnceValues(func() (*ownership.Translator, error) { return ownership.NewTranslator(schema) })
	return &Target{Schema: schema, Schemas: all, translator: translator}
}

// oldSchema returns nil for a version that the old CRD does not have.
func (f Forward) oldSchema(version string) *crd.Schema {
	return f.Facts.OldSchemas.Get(crd.GroupKind(f.Facts.Target).WithVersion(version))
}

// Plan first completes a change that is half written, and otherwise converts the live object.
func (f Forward) Plan(o Object) Change {
	if f.isPreview(o.Live) {
		return f.forObject(o, o.Live).preview(o)
	}
	input, restored := restorePruned(o)
	input, recovered := f.recoverPruned(o, input)
	f = f.forObject(o, input)
	checked := f.Run.isChecked(o)
	change, halfWritten := f.complete(o, input, checked)
	if !halfWritten {
		input = withoutCheck(input)
		change = f.begin(o, input, checked)
	} else if change.Faults == nil {
		input = change.Want
	}
	if doubt := f.prunedSince(o, input); doubt != "" && !checked {
		change = failure(f.Run.inDoubt(o, doubt))
	}
	if !halfWritten && !checked && f.isOfEitherAge(o, change) {
		change = failure(f.Run.inDoubt(o, causeEitherAge))
	}
	if o.Progress == Done && change.Faults != nil && change.Faults[0].Code != problem.InDoubt {
		change = failure(f.blameForFault(o.Live, change.Faults[0]))
	}
	change.Warnings = slices.Concat(change.Warnings, restored, recovered, f.destroyed(o), f.oldWriters(o.Live))
	return change
}

// begin plans a new change. input is the live object, with what another CRD has pruned.
func (f Forward) begin(o Object, input *jsontree.Node, checked bool) Change {
	c, faults := f.convert(o, input, checked)
	if faults != nil {
		return failure(faults...)
	}
	change := Change{
		Write: newWrite(o.Live, c.after), Warnings: c.warnings, Emitted: c.emitted(), Dropped: c.dropped(), Hidden: c.hidden, Managers: c.managers,
	}
	change.Force = f.Strategy.ForceWrite && o.Progress != Done
	change.Owners = f.owners(c, o.View, change.Rewrites())
	change.Effect, change.NeedsBridge = change.effect(), change.Rewrites()
	if f.onlyRelabels(c) {
		change.Effect, change.NeedsBridge = Rewritten, false
	}
	if f.reshapes(c) {
		change.Blame = func() *problem.Fault { return f.blameFor(c) }
	}
	if tooLarge := f.checkSize(change.Write); tooLarge != nil {
		return failure(tooLarge)
	}
	pending := f.pendingStatus(o, c)
	change.Mark = f.mark(o.Live, c, pending)
	change.Entry = &journal.Entry{Before: input, Later: mayHaveWritten(o), Restored: !cr.Same(cr.Spec, input, o.Live), Marked: len(pending) > 0}
	if c.changed() {
		change.Entry.After = c.after
	}
	if o.View != nil && cr.Version(o.View) == crd.StorageVersion(f.Facts.Old) {
		change.Entry.Stored = o.View
	}
	change.Saved = !checked && isSaved(o, change.Entry)
	return change
}

// onlyRelabels is true for an object that the check reads at an older version, and that
// only has to be stored again: the bridge changes its apiVersion.
func (f Forward) onlyRelabels(c *conversion) bool {
	return f.Strategy.Method == method.InPlace && cr.Version(c.before) != f.Strategy.Version && cr.Same(cr.Content, c.before, c.after)
}

// mayHaveWritten is false only where it is certain that the run has not changed an object.
func mayHaveWritten(o Object) bool {
	latest := o.History.Latest()
	switch {
	case latest == nil:
		return false
	case latest.Later:
		return true
	case latest.After == nil, o.Progress == Refused, cr.SameRevision(latest.Before, o.Live):
		return false
	}
	// The first write would have raised the generation.
	return cr.Same(cr.Spec, latest.Before, latest.After) || cr.Generation(o.Live) != cr.Generation(latest.Before)
}

// isSaved reports whether the backup can do without another entry.
func isSaved(o Object, e *journal.Entry) bool {
	latest := o.History.Latest()
	switch {
	case latest == nil, len(o.intrudersSinceBackup()) > 0:
		return false
	case latest.Stored == nil && e.Stored != nil && !e.Later:
		return false
	case e.After == nil:
		return o.Progress == Done || cr.Same(cr.Main, latest.Meant(), e.Before)
	}
	// A status that is newer only where no step touches it is not worth another entry:
	// a busy operator would make one for each object, and a rollback keeps such edits.
	return !latest.Made && latest.Marked == e.Marked && cr.Generation(latest.Before) == cr.Generation(e.Before) &&
		cr.Same(cr.Main, latest.Before, e.Before) && sameChange(latest, e) && ownersOf(latest.Before).Equal(ownersOf(e.Before))
}

func sameChange(a, b *journal.Entry) bool {
	changes := func(e *journal.Entry) []jsontree.Change {
		return jsontree.Diff(cr.Content(e.Before), cr.Content(e.Meant()))
	}
	return slices.EqualFunc(changes(a), changes(b), func(x, y jsontree.Change) bool {
		return slices.Equal(x.Path, y.Path) && jsontree.Equal(x.Old, y.Old) && jsontree.Equal(x.New, y.New)
	})
}

// isPreview reports whether an object was read at an older version only to be checked.
func (f Forward) isPreview(object *jsontree.Node) bool {
	return f.Strategy.Method == method.Webhook && cr.Version(object) != f.Strategy.Version
}

const causeStepsPending = " has yet to run, and the webhook does not run those"

// HasStepsPending reports whether a preview has failed for a Migration within the object's own version.
func HasStepsPending(f *problem.Fault) bool { return strings.HasSuffix(f.Cause, causeStepsPending) }

// preview shows what the Migrations make of an object that a webhook will convert.
func (f Forward) preview(o Object) Change {
	// A webhook would convert it without the Migrations within its own version.
	version := cr.Version(o.Live)
	within, err := f.kind.Migrate(o.Live.Bytes(), version, engine.Options{})
	if err == nil && (within.Changed || len(within.Emitted) > 0) {
		return failure(problem.New(problem.StepFailed, "a Migration within %s"+causeStepsPending, version).
			WithCure("migrate to a CRD that stores %s first, or pass --without-webhook", version))
	}
	c, faults := f.convert(o, o.Live, false)
	if faults != nil {
		return failure(faults...)
	}
	return Change{
		Write: newWrite(o.Live, c.after), Effect: Changed, NeedsBridge: f.Strategy.ChangesWithin(),
		Warnings: c.warnings, Emitted: c.emitted(), Dropped: c.dropped(), Hidden: c.hidden, Managers: c.managers,
	}
}
