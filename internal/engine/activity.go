package engine

import "github.com/crdshift/crdshift/internal/object/jsontree"

// Activity holds the steps that have changed an object, emitted one, or asked their rule of one.
type Activity map[StepID]bool

// StepID tells one written step from another, also on one line.
type StepID struct{ step *step }

// Position returns where it is written.
func (id StepID) Position() Position { return id.step.position }

// Step returns the one that an Effect is of.
func (e Effect) Step() StepID { return StepID{e.step} }

// apply runs an action on one match, and keeps what the record asks to know of that.
func (r *run) apply(s *step, a action, match *jsontree.Node) error {
	if r.record == nil {
		return a.apply(r, match)
	}
	if s.forgets && r.record.forgotten != nil {
		return r.record.noteForgotten(match, func() error { return a.apply(r, match) })
	}
	if r.record.activity == nil || r.record.activity[StepID{s}] {
		return a.apply(r, match)
	}
	before, emitted := match.Clone(), len(r.record.emitted)
	err := a.apply(r, match)
	isAsked := a.effects()[0].Output == Verdict
	if isAsked || err != nil || match.Tag == gone || len(r.record.emitted) > emitted || !jsontree.Equal(before, match) {
		r.record.activity[StepID{s}] = true
	}
	return err
}
