package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/move"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/migrate/run"
)

type definition = apiextensionsv1.CustomResourceDefinition

// pipeline is the phases, for all CRDs of one run.
type pipeline struct {
	run       *run.Run
	progress  *progress
	longLists longLists
	upgrades  []*crdUpgrade
	moves     move.Set
	sampling  sampling
	// rewritePhase is PhaseRewrite or PhaseRollback.
	rewritePhase string
	request      Request
	// toStop are the operators that the check has found for the run to stop.
	toStop []operator.Operator
	// isExempt is true if the run has to get past admission webhooks: all of them, or those of its stopped operators.
	isExempt bool
	// admission holds the admission webhooks and policies that the check has found.
	admission operator.Guards
	// cluster is nil in a rollback.
	cluster *hazard.Cluster
	// notes holds the problems that concern no single CRD.
	notes problem.List
	// namedEarlier holds, by CRD, the objects named by the failed upgrade that this rollback follows.
	namedEarlier map[string][]string
	// underWay is true while the cluster may be other than it was before the run.
	underWay bool
	// announced is true once Events tell that it has begun.
	announced bool
}

func newPipeline(r *run.Run, request Request, rewritePhase string) pipeline {
	progress := &progress{tell: request.Progress}
	r.OnWait = progress.wait
	return pipeline{run: r, progress: progress, longLists: newLongLists(), rewritePhase: rewritePhase,
		sampling: request.sampling(rewritePhase == PhaseRollback), request: request, isExempt: request.BypassWebhooks}
}

// errProblems ends a run whose lists of problems say why.
var errProblems = errors.New("problems")

// problems returns errProblems if there are any.
func (p *pipeline) problems() error {
	if p.notes.Failed() || p.moves.Failed() || slices.ContainsFunc(p.upgrades, (*crdUpgrade).failed) {
		return errProblems
	}
	return nil
}

// overtakenOr is for a failure before the run has its locks. If another run has been at work
// meanwhile, the failure comes of an outdated view, and that run is returned as its cause.
func (p *pipeline) overtakenOr(ctx context.Context, failure error) error {
	if failure == nil || isHeld(failure) {
		return failure
	}
	overtaken := kube.EachCRD(p.upgrades, func(u *crdUpgrade) error { return u.crd.Overtaken(ctx) })
	return cmp.Or(overtaken, failure)
}

// active returns the CRDs that have anything to do.
func (p *pipeline) active() []*crdUpgrade {
	return only(p.upgrades, func(u *crdUpgrade) bool { return u.active })
}

func only(upgrades []*crdUpgrade, keep func(*crdUpgrade) bool) []*crdUpgrade {
	return slices.DeleteFunc(slices.Clone(upgrades), func(u *crdUpgrade) bool { return !keep(u) })
}

// named returns the work on a CRD, or nil if that is not part of the run.
func (p *pipeline) named(name string) *crdUpgrade {
	if i := slices.IndexFunc(p.upgrades, func(u *crdUpgrade) bool { return u.crd.Name == name }); i >= 0 {
		return p.upgrades[i]
	}
	return nil
}

func crdsOf(upgrades []*crdUpgrade) (crds []*install.CRD) {
	for _, u := range upgrades {
		crds = append(crds, u.crd)
	}
	return crds
}

// byName is the order in which every run takes its locks.
func byName(a, b *crdUpgrade) int { return strings.Compare(a.crd.Name, b.crd.Name) }
