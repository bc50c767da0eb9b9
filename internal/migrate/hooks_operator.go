package migrate

import (
	"context"
	"slices"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// A release whose manifest sets no replicas does not start the operator that its pre hook has stopped. The post hook does.

func (p *pipeline) stopNote() operator.Note {
	return operator.Note{Client: p.run.Client, Namespace: p.run.Namespace, Installation: p.request.Installation}
}

// noteForPostHook comes before the operators are stopped. wrong returns those whose release does not know the coming shape.
func (p *pipeline) noteForPostHook(ctx context.Context, wrong func(context.Context) ([]marks.Workload, error)) error {
	stopped := slices.Clone(p.run.Stopped.Workloads())
	if p.request.Hook != PreHook || len(stopped) == 0 {
		return nil
	}
	outdated, err := wrong(ctx)
	if err != nil {
		return err
	}
	for i := range stopped {
		stopped[i].Release = ""
		if j := slices.IndexFunc(outdated, stopped[i].Is); j >= 0 {
			stopped[i].Release = outdated[j].Release
		}
	}
	return p.stopNote().Add(ctx, stopped)
}

// startOperators fails for one that is still stopped, and that the release has not upgraded.
func (p *pipeline) startOperators(ctx context.Context) error {
	outdated, err := p.stopNote().Start(ctx)
	for _, w := range outdated {
		p.notes.Fail(problem.New(problem.NotStarted, "%s was stopped for the migration, and still has the image that does not know the objects' shape", operator.Describe(w)).
			WithCure("upgrade it, and then: %s", w.StartCommand()))
	}
	if err != nil {
		return err
	}
	return p.problems()
}

// forgetRunningOperators is for a pre hook that has failed, since no post hook follows it.
func (p *pipeline) forgetRunningOperators(ctx context.Context, report *Report) {
	if p.request.Hook != PreHook || report.Err == nil || isHeld(report.Err) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTime)
	defer cancel()
	_ = p.stopNote().ForgetRunning(ctx) // the next post hook does that too
}
