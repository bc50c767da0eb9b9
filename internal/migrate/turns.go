package migrate

import (
	"context"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/method"
)

// The kinds take their turns by what clients have to do without, so that no outage lasts
// for the rewrite of a kind that has none.

func isUnserved(u *crdUpgrade) bool {
	return u.strategy.Method == method.Private && !u.strategy.ReadOnly
}
func isReadOnly(u *crdUpgrade) bool { return u.strategy.ReadOnly }
func isServed(u *crdUpgrade) bool   { return u.strategy.Method != method.Private }

func hasNotFailed(u *crdUpgrade) bool { return !u.failed() }

// convertUnserved takes each kind that has an outage from its bridge to its finish, by itself.
func (p *pipeline) convertUnserved(ctx context.Context) error {
	// Only a few at once: they share the writes in flight, which makes each outage longer.
	return kube.Together(only(p.active(), isUnserved), func(u *crdUpgrade) error {
		if err := p.bridgeAndRewrite(ctx, u); err != nil || u.failed() {
			return err
		}
		return u.verifyAndFinish(ctx)
	})
}

// convertReadOnly does the same for those that have dependents, which may be each other's objects.
func (p *pipeline) convertReadOnly(ctx context.Context) error {
	group := only(p.active(), isReadOnly)
	if err := kube.EachCRD(group, func(u *crdUpgrade) error { return p.bridgeAndRewrite(ctx, u) }); err != nil {
		return err
	}
	return p.mendAndFinish(ctx, only(group, hasNotFailed))
}

// convertServed is for all the others. Their bridges stay if any object of the run has failed.
func (p *pipeline) convertServed(ctx context.Context) error {
	group := only(p.active(), isServed)
	if err := kube.EachCRD(group, func(u *crdUpgrade) error { return u.rewrite(ctx, p.rewritePhase) }); err != nil {
		return err
	}
	if err := p.problems(); err != nil {
		return err
	}
	if err := p.mendAndFinish(ctx, group); err != nil {
		return err
	}
	return p.problems()
}

func (p *pipeline) bridgeAndRewrite(ctx context.Context, u *crdUpgrade) error {
	if err := u.bridge(ctx); err != nil {
		return err
	}
	return u.rewrite(ctx, p.rewritePhase)
}

// mendAndFinish mends owner references while both versions are served, and then lets the old one go.
func (p *pipeline) mendAndFinish(ctx context.Context, group []*crdUpgrade) error {
	if _, err := p.mendOwnerReferences(ctx, only(group, (*crdUpgrade).losesAVersion)); err != nil {
		return err
	}
	return kube.EachCRD(only(group, hasNotFailed), func(u *crdUpgrade) error { return u.verifyAndFinish(ctx) })
}
