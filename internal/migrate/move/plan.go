package move

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
)

// conversion is what the steps make of an original.
type conversion struct {
	result *engine.Result
	// want is the copy as it would be stored, with no owners.
	want *jsontree.Node
}

func (w way) convert(original *jsontree.Node) (c conversion, err error) {
	if c.result, err = w.journey.Run(withoutAnnotations(original, marks.MovedToAnnotation, marks.MovedFromAnnotation, marks.KeepCopyAnnotation).Bytes(), engine.Options{}); err != nil {
		return c, plan.StepFault(err)
	}
	object, _ := jsontree.Parse(c.result.Object) // the engine wrote it
	object = w.withLastApplied(w.inScope(asNew(object)))
	if w.toSchema.Namespaced() && object.Get("metadata", "namespace").Text() == "" {
		return c, problem.New(problem.InvalidObject, "metadata.namespace: Required value, since the new kind has namespaces").
			WithCure("add a step: `set: {metadata.namespace: \"'NAME'\"}`")
	}
	if problems := validation.IsDNS1123Subdomain(object.Get("metadata", "name").Text()); len(problems) > 0 {
		return c, problem.New(problem.InvalidObject, "metadata.name: %s", problems[0]).WithCure("mend the step that sets it")
	}
	want, faults := plan.JudgeCopy(w.toSchema, object)
	if c.want = want; faults != nil {
		return c, faults
	}
	return c, nil
}

func (w way) inScope(object *jsontree.Node) *jsontree.Node {
	if w.toSchema.Namespaced() {
		return object
	}
	return withMetadata(object, "namespace", nil)
}

// withLastApplied converts the annotation by which kubectl apply decides what to remove, or else drops it.
func (w way) withLastApplied(object *jsontree.Node) *jsontree.Node {
	applied := lastapplied.Manifest(object)
	if applied == nil || cr.Kind(applied) != w.journey.From {
		return annotated(object, lastapplied.Key, "")
	}
	result, err := w.journey.Run(applied.Bytes(), engine.Options{Partial: true})
	if err != nil {
		return annotated(object, lastapplied.Key, "")
	}
	applied, _ = jsontree.Parse(result.Object) // the engine wrote it
	return annotated(object, lastapplied.Key, lastapplied.Encode(w.inScope(applied)))
}

// sighting is all that a plan needs to know of an object of the destination.
type sighting struct {
	uid string
	// link is nil if it is no copy.
	link                *marks.Link
	digests             marks.Digests
	terminating, isKept bool
}

// sight returns nil for nil.
func sight(object *jsontree.Node) (*sighting, error) {
	if object == nil {
		return nil, nil
	}
	link, err := linkOf(object, marks.MovedFromAnnotation)
	return &sighting{uidOf(object), link, digestsOf(object), isTerminating(object), cr.Annotation(object, marks.KeepCopyAnnotation) != nil}, err
}

// pairPlan is what has to be done about one original.
type pairPlan struct {
	original *jsontree.Node
	digests  marks.Digests
	// mark is the original's link, or nil.
	mark *marks.Link
	conversion
	// copyName is "" if the original has moved, and its copy has gone or moved on since.
	copyName string
	// copy is nil if there is none yet.
	copy *sighting
	// carries holds the parts in which the copy is to become like want.
	carries struct{ spec, metadata, status bool }
	// link is the one that the copy is to have, but for what the replies will tell.
	link marks.Link
}

// find returns the object of a name in the destination, or nil.
type find func(name string) (*sighting, error)

// newPlan returns an error with faults if the original cannot move.
func (m *Move) newPlan(original *jsontree.Node, runID string, find find) (p *pairPlan, err error) {
	p = &pairPlan{original: original, digests: digestsOf(original)}
	if p.mark, err = linkOf(original, marks.MovedToAnnotation); err != nil {
		return nil, err
	}
	if p.mark == nil {
		if p.conversion, err = m.convert(original); err != nil {
			return nil, err
		}
		p.copyName = cr.Name(p.want)
	} else if p.mark.CRD == m.Destination.Name {
		p.copyName = p.mark.Name
	}
	if p.copyName != "" {
		if p.copy, err = find(p.copyName); err != nil {
			return nil, err
		}
	}
	isOwn := p.copy != nil && p.copy.link != nil && p.copy.link.CRD == m.Source.Name && p.copy.link.Name == cr.Name(original)
	switch {
	case isOwn && !p.copy.terminating:
		return p, m.compare(p)
	case p.mark != nil:
		return p, p.leave()
	case p.copy != nil:
		return nil, problem.New(problem.NameTaken, "another %s has its name, or one that is being deleted", m.toSchema.GroupVersionKind().GroupKind()).
			WithCure("delete one of the two, or give the move a step that sets metadata.name")
	case isTerminating(original):
		return nil, problem.New(problem.Terminating, "it is being deleted, and a copy would bring it back").
			WithCure("let its operator finish that; crdshift doctor says what holds it")
	}
	p.link = marks.Link{CRD: m.Source.Name, Name: cr.Name(original), Run: runID, UID: uidOf(original), Original: p.digests}
	return p, nil
}

// leave is for an original whose copy someone has deleted, or that a later move has taken on. It does not come back.
func (p *pairPlan) leave() error {
	if p.copyName, p.copy = "", nil; sameMain(p.digests, p.mark.Original) {
		return nil
	}
	return problem.New(problem.EditedTwice, "it was edited after its move, and its copy in %s is gone or has moved on", p.mark.CRD).
		WithCure("undo the edit or delete it; to have it moved anew, remove its annotation %s", marks.MovedToAnnotation)
}

// compare finds the edits to carry over to a copy that is there.
func (m *Move) compare(p *pairPlan) (err error) {
	was := *p.copy.link
	p.link = was
	p.link.UID, p.link.Original, p.link.Pending = uidOf(p.original), p.digests, false
	if p.digests == was.Original && !was.Pending {
		return nil
	}
	if p.want == nil {
		if p.conversion, err = m.convert(p.original); err != nil {
			return err
		}
	}
	want := digestsOf(p.want)
	var both []string
	carries := func(name string, part part) bool {
		isCopyEdited := !part.same(p.copy.digests, was.Copy)
		switch {
		case part.same(want, p.copy.digests):
			*part(&p.link.Copy) = *part(&want)
		case part.same(p.digests, was.Original):
		case !isCopyEdited:
			return true
		case name != "" && !p.copy.isKept:
			both = append(both, name)
		}
		return false
	}
	p.carries.spec, p.carries.metadata = carries("spec", spec), carries("labels or annotations", metadata)
	// Once the new operator has written the status, that stands; but it has to get the original's first.
	p.carries.status = carries("", status) || was.Original.Status == "" && !part(status).same(want, p.copy.digests)
	if len(both) > 0 {
		return problem.New(problem.EditedTwice, "both it and its copy have had their %s edited since the move", strings.Join(both, " and ")).
			WithCure("make the two agree; or, to keep the copy as it is, give that the annotation %s=true", marks.KeepCopyAnnotation)
	}
	return nil
}

// writesCopy reports whether the copy has to be made, or changed.
func (p *pairPlan) writesCopy() bool {
	return p.copyName != "" && (p.copy == nil || p.carries.spec || p.carries.metadata || p.carries.status || p.copy.isKept || p.link.String() != p.copy.link.String())
}

func (m *Move) markFor(p *pairPlan) marks.Link {
	return marks.Link{CRD: m.Destination.Name, Name: p.copyName, Run: p.link.Run, Original: marks.Digests{Spec: p.digests.Spec, Metadata: p.digests.Metadata}}
}

func (m *Move) writesMark(p *pairPlan) bool {
	return p.copyName != "" && (p.mark == nil || p.mark.String() != m.markFor(p).String())
}

// isOnlyStatus is true of the work that a running operator makes without end.
func (m *Move) isOnlyStatus(p *pairPlan) bool {
	return p.copy != nil && !p.copy.link.Pending && !p.carries.spec && !p.carries.metadata && !m.writesMark(p)
}
