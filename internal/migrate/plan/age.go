package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// forObject returns f with the Migrations that an object has yet to go through. input is its content.
func (f Forward) forObject(input *jsontree.Node, isConverted bool) Forward {
	s := f.Strategy
	comesThroughWebhook := s.Method == method.Webhook && cr.Version(input) == s.Version && !slices.Contains(f.Facts.Old.Status.StoredVersions, s.Version)
	f.isConverted = isConverted
	if f.kind = f.Facts.Kind(); f.kind == nil {
		return f
	}
	if f.reusesNames() && isConverted {
		return f.settled() // however ill it fits, it must not go through the steps that give up a name again
	}
	upgrade := history.Upgrade{Kind: f.kind, Old: f.oldSchema(cr.Version(input)), Target: f.Target.Schema}
	if f.reusesNames() && comesThroughWebhook {
		upgrade.Kind, upgrade.Old = f.kind.Settled(), nil
	} else if !f.reusesNames() && f.Facts.Proven == f.Facts.Included && cr.Version(input) == f.Strategy.Version {
		return f // no object is older, and the steps leave a newer one alone
	}
	f.kind, _ = upgrade.For(input, f.Strategy.Version, engine.Options{Schemas: f.Target.Schemas})
	return f
}

// reusesNames reports whether the pending Migrations give up a name and then use it again. An
// object that has been through them must not go through them all a second time.
func (f Forward) reusesNames() bool { return f.kind.Settled().Included() > f.kind.Included() }

func (f Forward) settled() Forward {
	f.kind = f.kind.Settled()
	return f
}

// knowsAge is false for an object that someone may have written under the bridge, with no hold.
func (f Forward) knowsAge(o Object, from origin) bool {
	isJournalled := from.entry != nil && !from.isEdited
	return o.Held || !o.Bridged || from.isChecked || isJournalled || cr.UntouchedSince(o.Live, f.Run.Since)
}

// checkAge doubts an object that was written during the run, where its names can be meant in two senses. A hold keeps
// that from all but the objects that a run has named. c is nil if the steps have failed.
func (f Forward) checkAge(o Object, from origin, input *jsontree.Node, c *conversion) *problem.Fault {
	if f.kind == nil || !f.reusesNames() {
		return nil
	}
	isReshaped := o.Bridged && len(newData(input, f.oldSchema(cr.Version(input)), f.Target.Schema)) > 0 && !cr.UntouchedSince(o.Live, f.Run.Since)
	isJournalled := from.entry != nil && !from.isEdited
	// A person's word does not count for this: the object may have been written again since.
	if isReshaped && !isJournalled && f.hasBothShapes(input) {
		return f.Run.inDoubt(causeReusedName)
	}
	if f.knowsAge(o, from) && (!isReshaped || from.isChecked || isJournalled) {
		return nil
	}
	f.isConverted = true
	if settled, faults := f.settled().convert(o, input); c != nil && (faults != nil || cr.Same(cr.Content, settled.after, c.after)) {
		return nil
	}
	return f.Run.inDoubt(causeReusedName)
}

// hasBothShapes leaves out the status, which is written apart.
func (f Forward) hasBothShapes(object *jsontree.Node) bool {
	main := cr.Main(object)
	return !f.hasNoOldData(main) && len(newData(main, f.oldSchema(cr.Version(object)), f.Target.Schema)) > 0
}

const causeReusedName = "it was written during the run, and has a name that the Migrations give up and use again: it cannot be told in which sense"
