package migrate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// trial is one round of dry runs of the objects' writes. It is safe for concurrent use.
type trial struct {
	*crdUpgrade
	endpoint objects.Endpoint
	// refuse takes what admission holds against an object.
	refuse func(f *problem.Fault, name string)

	// oldShape is set by an object that could only be sent as it is.
	oldShape atomic.Bool
	// cutShort is set by a webhook that does not answer. Each further try would wait for it.
	cutShort atomic.Bool
}

// trySamples tries one object for each sort of write.
func (t *trial) trySamples(ctx context.Context) error {
	return kube.Together(slices.Collect(maps.Values(t.predictions.toWrite)), func(known *jsontree.Node) error {
		object, err := t.endpoint.Get(ctx, known)
		if kube.Refused(err) {
			return nil // the rewrite names it
		}
		if object == nil {
			return err
		}
		return t.try(ctx, object)
	})
}

// tryAll tries every object, since a webhook or a policy may tell them apart by anything.
func (t *trial) tryAll(ctx context.Context) error {
	done := 0
	return t.longLists.list(ctx, t.endpoint, func(page kube.Page) error {
		err := kube.Together(page.Items, func(object *jsontree.Node) error { return t.try(ctx, object) })
		done += len(page.Items)
		t.progress.count(PhaseCheck, t.crd.Name, done, max(done, t.predictions.counts.Total))
		return err
	})
}

func (t *trial) try(ctx context.Context, object *jsontree.Node) error {
	if t.cutShort.Load() {
		return nil
	}
	history, err := t.backup.History(ctx, object)
	if err != nil {
		return err
	}
	work, err := t.newPlanner(new(problem.List)).plan(ctx, plan.Object{Live: object, History: history})
	if err != nil || work.Faults != nil || !work.Writes() {
		return err
	}
	result, err := t.endpoint.Try(ctx, work.Write)
	if result.OldShape {
		t.oldShape.Store(true)
	}
	if state := t.crd.State(); state == install.Bridge || state == install.StrictBridge || !t.strategy.NeedsBridge {
		// The rewrite meets this very schema, and so whatever a mutating webhook has made invalid.
		result.Fault = cmp.Or(result.Fault, result.Invalid)
	}
	if result.Fault == nil {
		return err
	}
	if result.Fault.Code == problem.WebhookUnreachable && t.cutShort.Swap(true) {
		return nil
	}
	t.refuse(result.Fault, cr.Name(object))
	return nil
}
