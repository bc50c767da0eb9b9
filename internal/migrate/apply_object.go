package migrate

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// attempts bounds how often an object is read anew because others keep writing it.
const attempts = 20

// write makes the writes of a change. After a conflict it plans anew, from the object as it then is.
func (p *pass) write(ctx context.Context, work *objectWork) error {
	first := work.object.Live
	for range attempts {
		if err := p.emit(ctx, work); err != nil {
			p.results.addUnwritten(first, work.Unwritten)
			return p.fail(first, err)
		}
		result, err := p.endpoint.Store(ctx, work.Write)
		unwritten := journal.Parts{Main: work.Unwritten.Main && !result.Written.Main, Status: work.Unwritten.Status && !result.Written.Status}
		if err == nil || result.Writes > 0 {
			p.results.addChange(work)
		}
		if mayHaveLanded := result.Written.Main || result.Written.Status; err == nil || mayHaveLanded && problem.In(err) == nil {
			p.results.setHalfWritten(first, err != nil)
		}
		if err == nil {
			p.results.addDone(result.Object, work.Want)
			return nil
		}
		fresh, err := p.reread(ctx, result.Object, err)
		if fresh == nil {
			p.results.addUnwritten(first, unwritten)
			return p.fail(first, err)
		}
		if work, err = p.planAgain(ctx, work, fresh, unwritten); work == nil || err != nil {
			return err
		}
	}
	p.results.addUnwritten(first, work.Unwritten)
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

func (p *pass) planAgain(ctx context.Context, earlier *objectWork, object *jsontree.Node, unwritten journal.Parts) (*objectWork, error) {
	history := earlier.object.History
	if earlier.Entry != nil && !earlier.IsJournalled {
		history = history.With(earlier.Entry)
	}
	work, err := p.plan(ctx, plan.Object{Live: object, History: history, Unwritten: unwritten}, p.views)
	if work == nil {
		return nil, err
	}
	work.Force = work.Force || earlier.Force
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
