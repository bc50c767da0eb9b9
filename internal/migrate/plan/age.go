package plan

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/history"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/method"
)

// forObject returns f with the Migrations that an object has yet to go through. input is its content.
func (f Forward) forObject(o Object, input *jsontree.Node) Forward {
	if f.kind = f.Facts.Kind(); f.kind == nil {
		return f
	}
	upgrade := history.Upgrade{Kind: f.kind, Old: f.oldSchema(cr.Version(input)), Target: f.Target.Schema}
	if f.reusesNames() && f.isConverted(o) {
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

// isConverted reports whether an object is known to have been through the steps.
func (f Forward) isConverted(o Object) bool {
	s := f.Strategy
	comesThroughWebhook := s.Method == method.Webhook && cr.Version(o.Live) == s.Version && !slices.Contains(f.Facts.Old.Status.StoredVersions, s.Version)
	return isWritten(o) || comesThroughWebhook
}

// isWritten reports whether the run's change of an object is known to have landed.
func isWritten(o Object) bool {
	latest := o.History.Latest()
	if o.Progress >= Begun || o.History.Verified {
		return true
	}
	return latest != nil && latest.After != nil && (IsMarked(o.Live) && !IsMarked(latest.Before) || cr.Same(cr.Spec, latest.After, o.Live) && !cr.SameRevision(latest.Before, o.Live))
}

const causeEitherAge = "it was edited while the run was interrupted, and has a name that the Migrations give up and use again: it cannot be told in which sense"

// isOfEitherAge reports whether a change would convert an object that the run may have converted already.
func (f Forward) isOfEitherAge(o Object, change Change) bool {
	if !f.reusesNames() || change.Faults != nil || o.Progress != Untried || !mayHaveWritten(o) {
		return false
	}
	c, faults := f.settled().convert(o, o.Live, false)
	return faults == nil && !cr.Same(cr.Spec, c.after, change.Want)
}
