package install

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/migrate/lock"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// LacksLock reports whether there is a CRD whose lock the run does not hold.
func (c *CRD) LacksLock() bool { return c.live != nil && !c.lock.Held() }

// Lock takes the lock, and checks that no other run has been at work since Load. If that check
// fails, the lock is free again, so that another try makes it again.
func (c *CRD) Lock(ctx context.Context, onLoss func(error)) error {
	if !c.LacksLock() {
		return nil
	}
	if err := c.lock.Take(ctx, onLoss); err != nil {
		return c.Wrap(err)
	}
	err := c.isAsLoaded(ctx)
	if err != nil && ctx.Err() == nil {
		_ = c.Unlock(ctx) // if this fails too, the lock expires
	}
	return err
}

func (c *CRD) isAsLoaded(ctx context.Context) error {
	meta, err := c.readMetadata(ctx)
	if err != nil {
		return c.Wrap(err)
	}
	if err := c.overtakenBy(meta); err != nil || c.hasLiveSpec(meta) {
		return err
	}
	fresh := new(definition)
	if err := c.client.Get(ctx, c.path(), fresh); err != nil {
		return c.Wrap(err)
	}
	return c.replacedBy(fresh, nil)
}

// Overtaken returns a HeldError if another run is seen to have marked the CRD since Load.
func (c *CRD) Overtaken(ctx context.Context) error {
	if c.live == nil {
		return nil
	}
	if meta, err := c.readMetadata(ctx); err == nil {
		return c.overtakenBy(meta)
	}
	return nil
}

func (c *CRD) overtakenBy(fresh *metav1.ObjectMeta) error {
	if fresh.Annotations[marks.RunAnnotation] == c.live.Annotations[marks.RunAnnotation] {
		return nil
	}
	return &lock.HeldError{CRD: c.Name, Holder: "it has changed the CRD during the check"}
}

// Unlock frees the lock, if the run holds it.
func (c *CRD) Unlock(ctx context.Context) error { return c.Wrap(c.lock.Release(ctx)) }
