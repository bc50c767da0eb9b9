package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// An operator's Go types lack the fields of another release, so each of its updates erases those.

// findToStop looks up the operators that --stop names, or has the run find.
func (p *pipeline) findToStop(ctx context.Context, notes *problem.List) (err error) {
	if p.toStop, err = operator.Find(ctx, p.run.Client, p.request.Stop.Named, notes); err != nil || !p.request.Stop.Auto {
		return err
	}
	others, err := p.searchOperators(ctx, p.upgrades, notes)
	p.toStop = append(p.toStop, others...)
	return err
}

// searchOperators returns those of some CRDs that are not to be stopped so far.
func (p *pipeline) searchOperators(ctx context.Context, upgrades []*crdUpgrade, notes *problem.List) ([]operator.Operator, error) {
	search := operator.Search{Client: p.run.Client, Namespace: p.run.Namespace, User: p.run.User(ctx)}
	for _, u := range only(upgrades, func(u *crdUpgrade) bool { return u.crd.Live() != nil }) {
		search.CRDs = append(search.CRDs, u.crd.Live())
	}
	found, unseen, err := search.Run(ctx)
	if unseen != nil && len(found)+len(p.toStop) == 0 {
		notes.Warn(problem.New(problem.NotStopped, "no operator was found, but this user cannot look everywhere: %v", unseen).
			WithCure("see that none is running, and pass --stop none; or name it, with --stop deployment/NAME"))
	}
	return slices.DeleteFunc(found, func(o operator.Operator) bool { return slices.ContainsFunc(workloadsOf(p.toStop), o.Is) }), err
}

func workloadsOf(operators []operator.Operator) (workloads []marks.Workload) {
	for _, o := range operators {
		workloads = append(workloads, o.Workload)
	}
	return workloads
}

// stopOrRefuseOperators deals with those that would go on working while the objects of some CRDs change their shape.
// A Job stops its own installation's, and any other fails the run. isSafe tells an operator that knows the coming shape.
func (p *pipeline) stopOrRefuseOperators(ctx context.Context, reshaped []*crdUpgrade, isSafe func(operator.Operator) bool) error {
	if len(reshaped) == 0 || p.request.Stop.None || p.request.Stop.Auto {
		return nil
	}
	found, err := p.searchOperators(ctx, reshaped, &p.notes)
	var names, flags []string
	for _, o := range found {
		switch {
		case o.Replicas == 0, isSafe(o):
		case p.request.installs(o):
			p.toStop = append(p.toStop, o)
		default:
			names = append(names, operator.Describe(o.Workload))
			flags = append(flags, fmt.Sprintf("--stop %s/%s/%s", o.Namespace, strings.TrimSuffix(o.Resource, "s"), o.Name))
		}
	}
	if len(names) > 0 {
		p.notes.Fail(problem.New(problem.OperatorRunning, "the objects will change their shape, and an operator that does not know it would erase values: running are %s", strings.Join(names, ", ")).
			WithCure("pass %s; or --stop none, if that release knows both shapes", strings.Join(flags, " ")))
	}
	return err
}

// installs reports whether the request is a Job's, and an operator is in its namespace and of no other Helm release.
func (r Request) installs(o operator.Operator) bool {
	isJob := r.Installation != "" && len(r.Stop.Named) == 0
	isOtherRelease := o.HelmRelease != "" && o.HelmRelease != r.Installation
	return isJob && o.Namespace == r.Settings.Namespace && !isOtherRelease
}

// stopOperators gets past the admission webhooks of some CRDs' objects, as far as that is needed, and then stops the operators.
func (p *pipeline) stopOperators(ctx context.Context, crds []*definition) error {
	if p.isExempt {
		if err := p.run.Exemption.Grant(ctx, crds, p.run.Settle.Time(), &p.notes); err != nil {
			return err
		}
	}
	return kube.Together(p.toStop, func(o operator.Operator) error {
		p.progress.wait("the pods of " + operator.Describe(o.Workload) + " to end")
		return p.run.Stopped.Stop(ctx, o.Workload)
	})
}

// stopAgain is for the operators that something has started during the run, as a GitOps controller does.
// The hold has kept them from erasing anything, and from now on the guard keeps them stopped.
func (p *pipeline) stopAgain(ctx context.Context, wrong []marks.Workload) error {
	return kube.Together(wrong, func(w marks.Workload) error {
		if operator.IsStopped(ctx, p.run.Client, w) {
			return nil
		}
		p.notes.Warn(problem.New(problem.OperatorRunning, "something has started %s during the run, which has stopped it again", operator.Describe(w)).
			WithCure("pause whatever keeps it running, such as a GitOps controller, until that has this release"))
		return p.run.Stopped.Stop(ctx, w)
	})
}
