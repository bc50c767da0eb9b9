package operator

import (
	"context"
	"errors"
	"slices"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// Note tells an installation's post hook which operators its pre hook has stopped. Each has its
// earlier size, and as Release the one with which it must not start, if there is one.
type Note struct {
	Client                  *kube.Client
	Namespace, Installation string
}

// Add writes some workloads down, in place of any earlier entry for them.
func (n Note) Add(ctx context.Context, workloads []marks.Workload) error {
	earlier, err := n.read(ctx)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(earlier, func(w marks.Workload) bool { return slices.ContainsFunc(workloads, w.Is) })
	return n.write(ctx, slices.Concat(others, workloads))
}

// Start gives each operator its size back, unless the release has set one. It returns those that must not start.
func (n Note) Start(ctx context.Context) (outdated []marks.Workload, _ error) {
	noted, err := n.read(ctx)
	if err != nil || len(noted) == 0 {
		return nil, err
	}
	live, err := n.find(ctx, noted)
	if err != nil {
		return nil, err
	}
	toStart := NewStopped(n.Client)
	for _, o := range live {
		switch w := noted[slices.IndexFunc(noted, o.Is)]; {
		case o.Replicas > 0, o.hasAppliedSize:
		case o.Release == w.Release:
			outdated = append(outdated, w)
		default:
			toStart.Adopt([]marks.Workload{w})
		}
	}
	if err := toStart.Restart(ctx); err != nil {
		return outdated, err
	}
	return outdated, n.write(ctx, outdated)
}

// ForgetRunning takes out the operators that are not stopped.
func (n Note) ForgetRunning(ctx context.Context) error {
	noted, err := n.read(ctx)
	if err != nil || len(noted) == 0 {
		return err
	}
	live, err := n.find(ctx, noted)
	if err != nil {
		return err
	}
	runs := func(w marks.Workload) bool {
		return slices.ContainsFunc(live, func(o Operator) bool { return o.Is(w) && o.Replicas > 0 })
	}
	return n.write(ctx, slices.DeleteFunc(noted, runs))
}

// find leaves out the workloads that are gone.
func (n Note) find(ctx context.Context, noted []marks.Workload) ([]Operator, error) {
	var refusals problem.List
	live, err := Find(ctx, n.Client, noted, &refusals)
	if problems, _ := refusals.Groups(""); len(problems) > 0 {
		return nil, errors.New(problems[0].Cause)
	}
	return live, err
}
