package migrate

import (
	"context"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// writing returns the CRDs that have, or may have, an object to write.
func (p *pipeline) writing() []*crdUpgrade {
	return only(p.active(), func(u *crdUpgrade) bool {
		return u.strategy.Method != method.Create && !u.stays() && (len(u.predictions.toWrite) > 0 || u.strategy.CheckAgain && u.mayHaveObjects())
	})
}

// mayBeGuarded reports whether a webhook or a policy may see the writes to a kind.
func (p *pipeline) mayBeGuarded(u *crdUpgrade) bool {
	return len(p.admission.Unlisted) > 0 || len(p.admission.Of(u.strategy.Target)) > 0
}

// checkAdmission makes the objects' writes as dry runs, as far as the live CRD takes them.
func (p *pipeline) checkAdmission(ctx context.Context) (err error) {
	if len(p.writing()) == 0 {
		return nil
	}
	if p.admission, err = operator.ListGuards(ctx, p.run.Client); err != nil {
		return err
	}
	locked, err := p.tryExemption(ctx)
	if err != nil {
		return err
	}
	return kube.EachCRD(p.writing(), func(u *crdUpgrade) error { return p.tryWrites(ctx, u, locked) })
}

// tryExemption finds out whether the run needs one, and returns the webhooks and policies that it would not get past.
func (p *pipeline) tryExemption(ctx context.Context) (locked []string, _ error) {
	var targets []*definition
	for _, u := range p.writing() {
		targets = append(targets, u.strategy.Target)
	}
	stopped, err := p.run.Stopped.Live(ctx)
	if err != nil {
		return nil, err
	}
	down, err := p.admission.ServedBy(ctx, p.run.Client, slices.Concat(p.toStop, stopped), targets)
	if err != nil || !p.request.BypassWebhooks && len(down) == 0 {
		return nil, err
	}
	if p.isExempt = true; !p.request.BypassWebhooks {
		p.run.Exemption.Limit(down)
	}
	locked, err = p.run.Exemption.Try(ctx, p.admission, targets, &p.notes)
	if blocking := slices.DeleteFunc(slices.Clone(down), func(name string) bool { return !slices.Contains(locked, name) }); len(blocking) > 0 {
		p.notes.Fail(problem.New(problem.StopRefused, "the operator serves the admission webhook %s, which fails every write while that is stopped, and this user may not exempt the run from it", problem.SomeOf(blocking)).
			WithCure("run as a user who may update its webhook configuration"))
	}
	return locked, err
}

// tryWrites is that for one kind. locked names the guards that an exemption does not get past.
func (p *pipeline) tryWrites(ctx context.Context, u *crdUpgrade, locked []string) (err error) {
	guards := p.admission.Of(u.strategy.Target)
	bypasses := p.isExempt || p.run.Exemption.MayStand()
	if bypasses {
		guards = slices.DeleteFunc(guards, func(name string) bool { return p.run.Exemption.Covers(name) && !slices.Contains(locked, name) })
	}
	t := &trial{crdUpgrade: u, endpoint: u.crd.Endpoint(u.predictions.version), refuse: func(f *problem.Fault, name string) {
		switch {
		case bypasses && f.Code != problem.NamespaceGone && !namesAny(f.Cause, guards):
		case u.mayBeHidden(f):
			u.predictions.notes.Warn(unlessHidden(f), name)
		default:
			p.refuseWrite(ctx, u, f, name)
		}
	}}
	mayBeJudged := len(guards) > 0 || len(p.admission.Unlisted) > 0 && !bypasses
	if mayBeJudged && len(u.predictions.toWrite) > 0 {
		err = t.tryAll(ctx)
	} else {
		err = t.trySamples(ctx)
	}
	unchecked := func(format string, args ...any) {
		u.predictions.notes.Warn(problem.New(problem.Unchecked, format, args...).
			WithCure("the run tries a converted write in each namespace under the bridge, and puts the live CRD back if one fails"))
	}
	switch {
	case u.failed():
	case t.cutShort.Load():
		unchecked("an admission webhook does not answer, which has cut the dry runs short")
	case len(guards) > 0 && t.oldShape.Load():
		unchecked("admission by %s could be tried only on the old shape", problem.SomeOf(guards))
	case len(p.admission.Unlisted) > 0 && t.oldShape.Load():
		unchecked("this user may not list %s, and any of those could be tried only on the old shape", problem.SomeOf(p.admission.Unlisted))
	}
	return err
}

// namesAny reports whether the API server's refusal quotes one of some names.
func namesAny(refusal string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.Contains(refusal, `"`+name+`"`) || strings.Contains(refusal, "'"+name+"'")
	})
}

// refuseWrite adds why a webhook does not answer, as far as this user may see that.
func (p *pipeline) refuseWrite(ctx context.Context, u *crdUpgrade, f *problem.Fault, name string) {
	if p.request.BypassWebhooks && f.Code != problem.NamespaceGone {
		f.Cure = "--bypass-webhooks does not get past it: bring it up, or have its owner exempt this user"
	}
	if f.Code != problem.WebhookUnreachable || p.cluster == nil {
		u.notes.Fail(f, name)
		return
	}
	for _, h := range p.cluster.Admission(ctx, u.crd.Live()) {
		if h.Blocks {
			f.Cause += "; " + h.Cause
		}
	}
	u.notes.Fail(f)
}

// tryConvertedWrites makes dry runs of the real writes, with the operator stopped and the
// bridge standing. That still stores the old version, so the run can retreat.
func (p *pipeline) tryConvertedWrites(ctx context.Context) error {
	if p.problems() != nil {
		return nil
	}
	return kube.EachCRD(p.writing(), func(u *crdUpgrade) error {
		if !p.mayBeGuarded(u) && !u.strategy.CheckAgain {
			return nil // the check's dry runs have shown all
		}
		if u.strategy.NeedsBridge {
			if err := u.installBridge(ctx, crd.StorageVersion(u.crd.Live())); err != nil {
				return err
			}
		}
		t := &trial{crdUpgrade: u, endpoint: u.endpoint(), refuse: func(f *problem.Fault, name string) { p.refuseWrite(ctx, u, f, name) }}
		return t.trySamples(ctx)
	})
}
