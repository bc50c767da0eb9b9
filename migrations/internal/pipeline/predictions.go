package pipeline

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/migrations/internal/cr"
	"github.com/crdshift/crdshift/migrations/internal/problem"
	"github.com/crdshift/crdshift/migrations/internal/strategy"
	"github.com/crdshift/crdshift/migrations/internal/transform"
)

// predictions are what one check expects of the objects.
type predictions struct {
	summary
	notes problem.List
	// preview is what the Migrations make of them at the old version, before a webhook converts them.
	preview *summary
	// first is one of the objects, and toWrite one that needs a write. Either may be nil.
	first, toWrite *jsontree.Node
	// contentChanges and ownersElsewhere are for strategy.Observations.
	contentChanges, ownersElsewhere bool
	// emittedKinds are those that the objects' steps emit.
	emittedKinds map[schema.GroupKind]bool
	// halfWritten names those that a killed run has left between two writes.
	halfWritten []string
}

func newPredictions() *predictions {
	return &predictions{summary: newSummary(), emittedKinds: map[schema.GroupKind]bool{}}
}

// add takes in the plan for one object. mayBeHidden tells the faults that are only warnings for now.
func (p *predictions) add(plan *objectPlan, s strategy.Strategy, mayBeHidden func(*problem.Fault) bool) {
	live := plan.object.Live
	if p.first == nil {
		p.first = cr.Identity(live)
	}
	if transform.IsMarked(live) && plan.object.History.Latest() != nil {
		p.halfWritten = append(p.halfWritten, cr.Name(live))
	}
	if plan.Faults != nil {
		p.addFaults(plan.Faults, cr.Name(live), mayBeHidden)
		return
	}
	p.contentChanges = p.contentChanges || plan.NeedsBridge
	if plan.writes() {
		p.addWrite(live, s.Version)
	}
	for _, e := range plan.emits {
		p.emittedKinds[cr.Kind(e.Object).GroupKind()] = true
	}
	p.count(0, plan.Effect)
	if plan.Effect == transform.Changed {
		p.describe(plan.Change)
	}
}

func (p *predictions) addWrite(live *jsontree.Node, version string) {
	if p.toWrite == nil {
		p.toWrite = cr.Identity(live)
	}
	for _, m := range live.Get("metadata", "managedFields").Members() {
		p.ownersElsewhere = p.ownersElsewhere || cr.VersionIn(m.Value.Get("apiVersion").Text()) != version
	}
}

func (p *predictions) addFaults(faults problem.Faults, name string, mayBeHidden func(*problem.Fault) bool) {
	effect := transform.Changed
	for _, f := range faults {
		if mayBeHidden(f) {
			p.notes.Warn(problem.New(problem.Unchecked, "%s; but the live CRD may be hiding the data that settles this", f.Cause).
				WithCure("migrate checks again under the bridge, and puts the live CRD back if it still holds"), name)
			continue
		}
		effect = transform.Failed
		p.notes.Fail(f, name)
	}
	p.count(0, effect)
}
