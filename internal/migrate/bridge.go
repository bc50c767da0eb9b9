package migrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// checkAgain installs the bridges that show more than the live CRD did, without a change of
// the storage version, and checks the objects under them. Until then the CRDs can be put back.
func (p *pipeline) checkAgain(ctx context.Context) error {
	return kube.EachCRD(p.active(), func(u *crdUpgrade) error { return u.checkUnderBridge(ctx) })
}

// bridge makes both shapes valid, and has new writes stored in the target's version.
func (p *pipeline) bridge(ctx context.Context) error {
	return kube.EachCRD(p.active(), func(u *crdUpgrade) error {
		u.recordReview(ctx)
		if !u.strategy.NeedsBridge {
			return nil
		}
		return u.installBridge(ctx, u.strategy.Version)
	})
}

func (p *pipeline) canRetreat() bool {
	return !slices.ContainsFunc(p.active(), func(u *crdUpgrade) bool {
		return u.crd.AcceptsBothShapes() && u.strategy.WritesBarRetreat() && !u.hold.inForce
	})
}

// putBack takes the bridges out again, for a run that has written no object.
func (p *pipeline) putBack(ctx context.Context) error {
	if err := p.run.Exemption.Revoke(ctx); err != nil {
		return err
	}
	return kube.EachCRD(p.active(), func(u *crdUpgrade) error {
		if err := u.crd.PutBack(ctx, u.labelBridge); err != nil {
			return err
		}
		if u.hold.WasBound() { // it is that of an unfinished run
			return nil
		}
		return u.releaseHold(ctx)
	})
}

// putBackMarks is the last step of that.
func (p *pipeline) putBackMarks(ctx context.Context) error {
	return kube.EachCRD(p.active(), func(u *crdUpgrade) error { return u.crd.PutBackMark(ctx) })
}

func bridgeState(s method.Strategy) install.State {
	if s.PermissiveSchema {
		return install.Bridge
	}
	return install.StrictBridge
}

func (u *crdUpgrade) installBridge(ctx context.Context, storage string) error {
	u.progress.count(PhaseBridge, u.crd.Name, 0, 0)
	if u.strategy.Hosts() {
		if err := u.webhook.Listen(); err != nil {
			return err
		}
	}
	if err := u.direction.record(ctx, u.strategy, u.run.Since); err != nil {
		return err
	}
	if err := u.installHold(ctx); err != nil {
		return err
	}
	return u.crd.Install(ctx, bridgeState(u.strategy), u.strategy.BridgeSpec(storage, u.crd.Live()), u.labelBridge)
}

// needBridge takes in that an object needs a write which only a bridge takes, and installs that.
func (u *crdUpgrade) needBridge(ctx context.Context) error {
	if err := u.observe(func(seen *method.Observations) { seen.ContentChanges = true }); err != nil {
		return err
	}
	return u.installBridge(ctx, u.strategy.Version)
}

// webhookTime is how long a webhook that was only just named gets to answer.
const webhookTime = 30 * time.Second

func (u *crdUpgrade) checkUnderBridge(ctx context.Context) error {
	if !u.strategy.CheckAgain {
		return nil
	}
	for deadline := time.Now().Add(webhookTime); ; {
		if err := u.installBridge(ctx, crd.StorageVersion(u.crd.Live())); err != nil {
			return err
		}
		if u.strategy.AwaitsWebhook {
			u.progress.wait("the conversion webhook of " + u.crd.Name)
		}
		if u.strategy.AwaitsWebhook && u.isWebhookSilent(ctx) {
			u.notes.Fail(conversionFault(fmt.Errorf("the API server has had no answer from the conversion webhook within %s", webhookTime), u.strategy))
			return nil
		}
		err := u.checkObjects(ctx, func(*problem.Fault) bool { return false })
		if err == nil {
			return u.crd.Unchanged(ctx)
		}
		u.crd.Recognise(install.Unreadable)
		switch lost := kube.LostVersion(err); {
		case lost != "" && !slices.Contains(u.seen.LostVersions, lost):
			err = u.observe(func(seen *method.Observations) { seen.LostVersions = append(seen.LostVersions, lost) })
		case !kube.IsConversionFailure(err):
			return u.replacedOr(ctx, err)
		case u.strategy.AwaitsWebhook && time.Now().Before(deadline):
			err = nil
		default:
			u.notes.Fail(conversionFault(err, u.strategy))
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// isWebhookSilent finds a firewall that drops the API server's calls. A list would wait for each of its retries.
func (u *crdUpgrade) isWebhookSilent(ctx context.Context) bool {
	limited, cancel := context.WithTimeout(ctx, webhookTime)
	defer cancel()
	_ = objects.TryConversion(limited, u.client, u.crd.Live(), u.predictions.first) // the check reports a webhook that refuses
	return limited.Err() != nil && ctx.Err() == nil
}

// replacedOr returns the cause behind an error of a request, if that is a replaced CRD.
func (u *crdUpgrade) replacedOr(ctx context.Context, err error) error {
	if kube.Refused(err) {
		if replaced := u.crd.Unchanged(ctx); replaced != nil {
			return replaced
		}
	}
	return err
}
