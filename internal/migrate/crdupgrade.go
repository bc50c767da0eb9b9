package migrate

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/guard"
	"github.com/crdshift/crdshift/internal/migrate/host"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// direction is what differs between an upgrade and a rollback, for one CRD.
type direction interface {
	// decide returns the strategy for what the objects have shown so far.
	decide(method.Observations) (method.Strategy, error)
	// planner goes with the last strategy.
	planner(method.Strategy, plan.Run) plan.Planner
	// canDoWithoutWebhook reports whether there is another way if the live webhook is down.
	canDoWithoutWebhook(method.Strategy) bool
	// record writes down a strategy before the CRD is changed by it.
	record(ctx context.Context, s method.Strategy, since string) error
	// beforeTarget is called under the bridge, once every object has the target's shape.
	beforeTarget(context.Context) error
	// confirmed writes down that the CRD and its objects are done.
	confirmed(context.Context) error
	// recordOwners writes down some dependents' owner references before they are mended.
	recordOwners(ctx context.Context, owned []journal.Owned) error
	// label gives the CRD the target's labels and annotations.
	label(*metav1.ObjectMeta)
	// isForced is true of a rollback that goes on past what has no way back.
	isForced() bool
}

// crdUpgrade is the pipeline's work on one CRD, in either direction.
type crdUpgrade struct {
	crd       *install.CRD
	direction direction
	backup    *journal.Index
	// replacement is set if someone else's CRD has been installed, and the journal has yet to be told.
	replacement *journal.Part
	hold        holdState
	// guard is nil unless the run is to renew or remove one.
	guard  *guard.Guard
	settle kube.Settle
	client *kube.Client
	// earlier is the backup of the run before, or nil.
	earlier *journal.Index
	// emitter is nil for a rollback.
	emitter *objects.Emitter
	// webhook is nil unless the run may host one.
	webhook     *host.Host
	concurrency int
	progress    *progress
	longLists   longLists

	// run has its Since from the first list, unless the backup has one.
	run plan.Run
	// seen is what the objects have shown. observe keeps strategy in step with it.
	seen     method.Observations
	strategy method.Strategy
	// active is false if the check has found nothing to do.
	active bool

	// predictions are those of the last check. results is nil until the rewrite.
	predictions *predictions
	results     *results
	// notes holds the problems that concern the CRD, and no one pass over its objects.
	notes problem.List
}

// observe adds to what the objects have shown, and decides anew.
func (u *crdUpgrade) observe(add func(*method.Observations)) error {
	add(&u.seen)
	return u.decide()
}

func (u *crdUpgrade) decide() (err error) {
	u.strategy, err = u.direction.decide(u.seen)
	return err
}

func (u *crdUpgrade) failed() bool {
	return u.notes.Failed() || u.predictions != nil && u.predictions.notes.Failed() || u.results != nil && u.results.notes.Failed()
}

// endpoint is where the run reads and writes objects once the bridge stands.
func (u *crdUpgrade) endpoint() objects.Endpoint { return u.crd.Endpoint(u.strategy.Version) }

// mayHaveObjects is false only if a list has shown none.
func (u *crdUpgrade) mayHaveObjects() bool {
	if u.results != nil {
		return u.results.counts.Total > 0
	}
	return u.predictions.counts.Total > 0 || u.predictions.version == ""
}
