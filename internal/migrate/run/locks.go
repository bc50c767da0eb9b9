package run

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/lock"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// AwaitLocks returns once no other run that is alive holds the lock of any CRD so far. It
// waits for all at once: a run that has died has left every one of them.
func (r *Run) AwaitLocks(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, l := range r.locks {
		if !l.Held() {
			group.Go(func() error { return l.Await(ctx) })
		}
	}
	return group.Wait()
}

// givingWay is the time that another run gets to free the locks which it has taken out of turn.
const givingWay = 2 * time.Second

// Lock takes the locks of some CRDs. If their last holder may only be paused, it fences the backup.
func (r *Run) Lock(ctx context.Context, crds []*install.CRD) error {
	expired := slices.DeleteFunc(slices.Clone(r.locks), func(l *lock.Lock) bool { return l.Held() || !l.WasWaitedOut() })
	if err := r.lockAtOnce(ctx, crds); err != nil {
		return err
	}
	if slices.ContainsFunc(expired, (*lock.Lock).Held) {
		r.backup.Fence(ctx)
	}
	return nil
}

// lockAtOnce asks for all locks together. If another run has one, both free those that
// come after it by name and go on one at a time, so that only one run gives way.
func (r *Run) lockAtOnce(ctx context.Context, crds []*install.CRD) error {
	wanted := slices.DeleteFunc(slices.Clone(crds), func(c *install.CRD) bool { return !c.LacksLock() })
	slices.SortFunc(wanted, func(a, b *install.CRD) int { return strings.Compare(a.Name, b.Name) })
	failures := make([]error, len(wanted))
	_ = kube.EachCRD(wanted, func(c *install.CRD) error {
		failures[slices.Index(wanted, c)] = c.Lock(ctx, r.lose)
		return nil
	})
	first := slices.IndexFunc(failures, func(err error) bool { return err != nil })
	if first < 0 {
		return nil
	}
	if _, isHeld := errors.AsType[*lock.HeldError](failures[first]); !isHeld {
		return failures[first]
	}
	err := kube.EachCRD(wanted[first:], func(c *install.CRD) error { return c.Unlock(ctx) })
	if err != nil || first == 0 { // then it has no lock that the other could be waiting for
		return errors.Join(failures[first], err)
	}
	return r.lockByName(ctx, wanted[first:])
}

func (r *Run) lockByName(ctx context.Context, crds []*install.CRD) error {
	if err := kube.Sleep(ctx, givingWay); err != nil {
		return err
	}
	for _, c := range crds {
		if err := c.Lock(ctx, r.lose); err != nil {
			return err
		}
	}
	return nil
}

// Create installs a CRD that is not there yet, and so takes its lock.
func (r *Run) Create(ctx context.Context, target *apiextensionsv1.CustomResourceDefinition) error {
	return r.CRD(target.Name).Create(ctx, target, r.Mark(marks.Running), r.lose)
}

// WhileLocked returns a context that also ends when a lock is lost.
func (r *Run) WhileLocked(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(r.loss, func() { cancel(context.Cause(r.loss)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// LostLock returns why the run may write nothing more, or nil.
func (r *Run) LostLock() error { return context.Cause(r.loss) }

// HoldsLocks reports whether the run has taken any lock, and lost none.
func (r *Run) HoldsLocks() bool {
	return r.LostLock() == nil && slices.ContainsFunc(r.locks, (*lock.Lock).Held)
}

func (r *Run) confirmLocks(ctx context.Context) error {
	for _, l := range r.locks {
		if err := l.Confirm(ctx); err != nil {
			return err
		}
	}
	return nil
}
