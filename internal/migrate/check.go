package migrate

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// check plans the change of every object, as far as the live CRD shows them. It writes nothing.
func (u *crdUpgrade) check(ctx context.Context, client *kube.Client) error {
	s, live := u.strategy, u.crd.Live()
	if u.stays() {
		return nil
	}
	if s.Target != nil && s.PermissiveSchema && u.crd.Has(s.BridgeSpec(crd.StorageVersion(live), live)) {
		u.crd.Recognise(bridgeState(s)) // a killed run has left it
	}
	if bridge.IsPrivate(live) {
		return u.deferCheck(func(seen *method.Observations) { seen.Private = true })
	}
	if bridge.IsHosted(live.Spec) && !u.webhook.Serves(live) && u.direction.canDoWithoutWebhook(s) {
		// It has ended with its process, and each request that needs it may take half a minute to fail.
		return u.deferCheck(func(seen *method.Observations) { seen.WebhookDown = true })
	}
	err := u.checkObjects(ctx, u.mayBeHidden)
	if err == nil && u.strategy.NeedsWebhook {
		err = objects.TryConversion(ctx, client, live, u.predictions.first)
	}
	lost := kube.LostVersion(err)
	switch {
	case lost != "":
		return u.deferCheck(func(seen *method.Observations) { seen.LostVersions = []string{lost} })
	case kube.IsConversionFailure(err) && u.direction.canDoWithoutWebhook(u.strategy):
		return u.deferCheck(func(seen *method.Observations) { seen.WebhookDown = true })
	case kube.IsConversionFailure(err):
		u.notes.Fail(conversionFault(err, u.strategy))
	case kube.Refused(err):
		u.notes.Fail(problem.New(problem.RunFailed, "listing the objects: %v", err))
	case err != nil:
		return err
	case u.predictions.stepsPending && s.Hosts():
		if err := u.observe(func(seen *method.Observations) { seen.StepsPending = true }); err != nil {
			return err
		}
		u.predictions = newPredictions()
		return u.check(ctx, client)
	case len(s.CheckVersions(live, u.crd.AcceptsBothShapes())) == 0:
		u.warnUnreadable()
	case s.ReadsAreConverted && u.predictions.first != nil:
		u.warnUnchecked("the objects may be stored in another version than the live webhook shows, and the run does without that")
	case u.mayHideData() && u.predictions.first != nil:
		u.warnUnchecked("etcd may hold values that the live CRD hides, which the counts leave out")
	}
	return nil
}

// mayHideData reports whether the objects may turn out otherwise under the bridge.
func (u *crdUpgrade) mayHideData() bool {
	return !u.crd.AcceptsBothShapes() && (u.strategy.ReadsArePruned || len(u.strategy.Steps.BlindWrites) > 0)
}

func (u *crdUpgrade) mayBeHidden(f *problem.Fault) bool {
	return !u.crd.AcceptsBothShapes() && u.strategy.MayBeHidden(f)
}

// deferCheck leaves objects that cannot be listed to the check under the bridge.
func (u *crdUpgrade) deferCheck(why func(*method.Observations)) error {
	u.predictions = newPredictions()
	u.crd.Recognise(install.Unreadable)
	u.warnUnreadable()
	return u.observe(why)
}

func (u *crdUpgrade) warnUnreadable() {
	u.warnUnchecked("the objects cannot be read at " + u.strategy.Version + " under the live CRD")
}

func (u *crdUpgrade) warnUnchecked(why string) {
	u.predictions.notes.Warn(problem.New(problem.Unchecked, "%s", why).
		WithCure("migrate checks them under the bridge, and puts the live CRD back if they fail"))
}

func conversionFault(err error, s method.Strategy) *problem.Fault {
	f := problem.New(problem.ConversionFailing, "the objects cannot be read: %v", err).
		WithCure("bring the conversion webhook up first; crdshift doctor says what is wrong with it")
	if s.Hosts() {
		f.Cure = "see that the API server can reach the address of --host-webhook, by --webhook-service or --webhook-url, and past any network policy"
	}
	f.Cure += otherWays(s)
	return f
}

// otherWays ends the cure for a conversion webhook that does not answer.
func otherWays(s method.Strategy) string {
	routed := slices.ContainsFunc(s.OtherVersions, func(version string) bool { return len(s.Route(version)) > 0 })
	switch {
	case s.Hosts():
		return "; or convert in place, with --without-webhook"
	case routed:
		return "; or convert here, with --host-webhook or --without-webhook"
	case !bridge.HasWebhook(s.Target.Spec):
		return "; or, if it changed nothing but the apiVersion, take it off with --without-webhook"
	}
	return ""
}

// checkObjects makes new predictions, and decides anew if they tell more than was known.
func (u *crdUpgrade) checkObjects(ctx context.Context, mayBeHidden func(*problem.Fault) bool) error {
	var preview *summary
	if u.predictions != nil {
		preview = u.predictions.preview
	}
	u.predictions = newPredictions()
	for _, version := range u.strategy.CheckVersions(u.crd.Live(), u.crd.AcceptsBothShapes()) {
		u.predictions = newPredictions()
		if err := u.checkAt(ctx, version, mayBeHidden); err != nil {
			return err
		}
		if u.strategy.Method == method.Webhook && version != u.strategy.Version {
			preview = &u.predictions.summary
		}
		if u.predictions.notes.Failed() {
			break
		}
	}
	p := u.predictions
	p.preview = preview
	isNews := p.contentChanges && !u.seen.ContentChanges || p.ownersElsewhere && !u.seen.OwnersElsewhere
	if !isNews {
		return nil
	}
	return u.observe(func(seen *method.Observations) {
		seen.ContentChanges = seen.ContentChanges || p.contentChanges
		seen.OwnersElsewhere = seen.OwnersElsewhere || p.ownersElsewhere
	})
}

func (u *crdUpgrade) checkAt(ctx context.Context, version string, mayBeHidden func(*problem.Fault) bool) error {
	e, p := u.crd.Endpoint(version), u.predictions
	p.version = version
	return u.longLists.listAhead(ctx, e, func(page kube.Page) error {
		if u.run.Since == "" {
			u.run.Since = page.ResourceVersion
		}
		// Planning takes all cores, and counting keeps the order of the list.
		planner, views := u.newPlanner(&p.notes), views{}
		if version == u.strategy.Version && !u.strategy.Hosts() {
			views = u.newViews().withPage(ctx, page)
		}
		plans, emitted := make([]*objectWork, len(page.Items)), make([]int, len(page.Items))
		var group errgroup.Group
		group.SetLimit(u.concurrency)
		for i, object := range page.Items {
			group.Go(func() (err error) {
				plans[i], emitted[i], err = u.checkObject(ctx, planner, object, views.known[journal.KeyOf(object)])
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for i, work := range plans {
			p.add(work, u.strategy, mayBeHidden)
			p.cost.add(work, page.Bytes()/len(plans))
			p.counts.Emitted += emitted[i]
		}
		u.progress.count(PhaseCheck, u.crd.Name, p.counts.Total, 0)
		return nil
	})
}

// checkObject also tries the object's emits, and returns how many the run would create.
func (u *crdUpgrade) checkObject(ctx context.Context, planner planner, object, view *jsontree.Node) (_ *objectWork, emitted int, _ error) {
	history, err := u.backup.History(ctx, object)
	if err != nil {
		return nil, 0, err
	}
	if view != nil && !cr.SameRevision(view, object) {
		view = nil // it is compared when it is written
	}
	work, err := planner.plan(ctx, plan.Object{Live: object, View: view, History: history})
	if err != nil {
		return nil, 0, err
	}
	for _, e := range work.emits {
		creates, err := u.emitter.Try(ctx, e, planner.notes)
		if err != nil {
			return work, 0, work.fail(err)
		}
		if creates {
			emitted++
		}
	}
	return work, emitted, nil
}
