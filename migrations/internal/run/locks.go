package run

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/install"
	"github.com/crdshift/crdshift/migrations/internal/lock"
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

// Lock takes the locks of some CRDs. Every run goes by name, so that of two only one gives way.
func (r *Run) Lock(ctx context.Context, crds []*install.CRD) error {
	byName := func(a, b *install.CRD) int { return strings.Compare(a.Name, b.Name) }
	for _, c := range slices.SortedFunc(slices.Values(crds), byName) {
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
