package migrate

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// attempts bounds how often an object is read anew because others keep writing it.
const attempts = 20

// write carries out a plan. After a conflict, and after a change that it has only completed,
// it plans anew from the object as it then is.
func (p *pass) write(ctx context.Context, work *objectWork) error {
	first := work.object.Live
	for range attempts {
		if err := p.emit(ctx, work); err != nil {
			return p.fail(first, err)
		}
		// Anyone's write renews the bytes.
		work.Force = work.Force && cr.SameRevision(first, work.Current)
		object, err := p.endpoint.Store(ctx, work.Write)
		progress := p.noteAttempt(work, object, err)
		if err == nil && !work.Completes {
			p.results.addDone(object, work.Want)
			return nil
		}
		if err != nil {
			if object, err = p.reread(ctx, object, err); object == nil {
				return p.fail(first, err)
			}
		}
		if work, err = p.planAgain(ctx, work, object, progress); work == nil || err != nil {
			return err
		}
	}
	return p.fail(first, outrun())
}

func outrun() *problem.Fault {
	return problem.New(problem.WriteFailed, "others wrote it first %d times in a row", attempts).WithCure("run again, with --stop for its operator")
}

func (p *pass) emit(ctx context.Context, work *objectWork) error {
	for _, e := range work.emits {
		isNew, err := p.planner.emitter.Emit(ctx, e, work.object.History, &p.results.notes)
		if err != nil {
			return err
		}
		if isNew {
			p.results.addEmitted()
		}
	}
	return nil
}

// noteAttempt records what the replies say of a plan's writes, and returns the object's progress.
func (p *pass) noteAttempt(work *objectWork, object *jsontree.Node, err error) plan.Progress {
	landed := err == nil || object != work.Current
	if landed {
		p.results.addChange(work)
	}
	inDoubt := !landed && !kube.NeverLanded(err) && problem.In(err) == nil
	if landed || inDoubt && work.Rewrites() {
		p.results.setHalfWritten(object, err != nil)
	}
	switch was := work.object.Progress; {
	case was >= plan.Begun:
		return was
	case landed || work.Completes:
		return plan.Begun
	case inDoubt:
		return plan.Untried
	case work.Saved && !work.Rewrites():
		return was // the write was not that of the latest entry
	}
	return plan.Refused
}

// reread returns an object anew after a write has failed for a conflict. It returns nil and
// no error if the object is gone.
func (p *pass) reread(ctx context.Context, object *jsontree.Node, failure error) (*jsontree.Node, error) {
	if !kube.Refused(failure) {
		return nil, failure
	}
	// A UID that has changed is a conflict, or to some releases an invalid field.
	mayBeGone := apierrors.IsConflict(failure) || apierrors.IsNotFound(failure) || apierrors.IsInvalid(failure)
	fresh, err := object, error(nil)
	if mayBeGone {
		fresh, err = p.endpoint.Get(ctx, object)
	}
	// A replaced CRD refuses the new shape, and may have hidden data from this very read.
	if err := p.crd.Unchanged(ctx); err != nil {
		return nil, err
	}
	switch {
	case err != nil:
		return nil, objects.Refusal(err, object)
	case fresh == nil:
		p.results.setHalfWritten(object, false)
		return nil, nil
	case !apierrors.IsConflict(failure):
		return nil, objects.Refusal(failure, object)
	}
	return fresh, nil
}

func (p *pass) planAgain(ctx context.Context, earlier *objectWork, object *jsontree.Node, progress plan.Progress) (*objectWork, error) {
	history := earlier.object.History
	if !earlier.Saved {
		history = history.With(earlier.Entry)
	}
	work, err := p.plan(ctx, object, p.views, history, progress)
	if work == nil {
		return nil, err
	}
	return work, p.save(ctx, work)
}

// fail records the faults of one object. It returns other errors, which end the run.
func (p *pass) fail(object *jsontree.Node, err error) error {
	faults := problem.In(err)
	if faults == nil {
		return err
	}
	p.results.addFailure(object, faults)
	return nil
}
