package migrate

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// predictions are what one check expects of the objects.
type predictions struct {
	summary
	notes problem.List
	cost  cost
	// preview is what the Migrations make of them at the old version, before a webhook converts them.
	preview *summary
	// version is the one at which the objects were read, or "" if they could not be.
	version string
	// first is one of the objects, or nil.
	first *jsontree.Node
	// toWrite holds one object for each sort of write that is needed.
	toWrite map[writeSort]*jsontree.Node
	// These are for strategy.Observations.
	contentChanges, ownersElsewhere, stepsPending bool
	// reshapes is true if some object needs more than to have fields dropped.
	reshapes bool
	// emittedKinds are those that the objects' steps emit.
	emittedKinds map[schema.GroupKind]bool
	// halfWritten names those that a killed run has left between two writes.
	halfWritten []string
}

// writeSort is what admission mostly tells writes apart by.
type writeSort struct {
	namespace string
	hasStatus bool
}

func newPredictions() *predictions {
	return &predictions{summary: newSummary(), toWrite: map[writeSort]*jsontree.Node{}, emittedKinds: map[schema.GroupKind]bool{}}
}

// add takes in the plan for one object. mayBeHidden tells the faults that are only warnings for now.
func (p *predictions) add(work *objectWork, s method.Strategy, mayBeHidden func(*problem.Fault) bool) {
	live := work.object.Live
	if p.first == nil {
		p.first = cr.Identity(live)
	}
	if work.IsHalfWritten {
		p.halfWritten = append(p.halfWritten, cr.Name(live))
	}
	if work.Faults != nil {
		p.stepsPending = p.stepsPending || work.HasStepsPending
		p.addFaults(work.Faults, cr.Name(live), mayBeHidden)
		return
	}
	p.contentChanges = p.contentChanges || work.NeedsBridge
	p.reshapes = p.reshapes || work.Reshapes
	if work.writes() {
		p.addWrite(work, s.Version)
	}
	for _, e := range work.emits {
		p.emittedKinds[cr.Kind(e.Object).GroupKind()] = true
	}
	p.count(0, work.Effect)
	if work.Effect == plan.Changed {
		p.describe(work.Change)
	}
}

func (p *predictions) addWrite(work *objectWork, version string) {
	live := work.object.Live
	sort := writeSort{strings.Clone(live.Get("metadata", "namespace").Text()), !cr.Same(cr.Status, live, work.Want)}
	if p.toWrite[sort] == nil {
		p.toWrite[sort] = cr.Identity(live)
	}
	for _, m := range live.Get("metadata", "managedFields").Members() {
		p.ownersElsewhere = p.ownersElsewhere || cr.VersionIn(m.Value.Get("apiVersion").Text()) != version
	}
}

func (p *predictions) addFaults(faults problem.Faults, name string, mayBeHidden func(*problem.Fault) bool) {
	effect := plan.Changed
	for _, f := range faults {
		if mayBeHidden(f) {
			p.notes.Warn(unlessHidden(f), name)
			continue
		}
		effect = plan.Failed
		p.notes.Fail(f, name)
	}
	p.count(0, effect)
}

func unlessHidden(f *problem.Fault) *problem.Fault {
	return problem.New(problem.Unchecked, "%s; but the live CRD may be hiding the data that settles this", f.Cause).
		WithCure("migrate checks again under the bridge, and puts the live CRD back if it still holds")
}
