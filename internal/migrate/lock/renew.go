package lock

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// Confirm returns nil if a write may be made now. After a pause or an outage the lock may
// have gone to another run; then Confirm asks the API server first.
func (l *Lock) Confirm(ctx context.Context) error {
	if l.isValid() {
		return nil
	}
	l.claiming.Lock()
	defer l.claiming.Unlock()
	if !l.Held() || l.isValid() {
		return l.Lost()
	}
	return l.renewClaim(ctx)
}

func (l *Lock) isValid() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost == nil && now().Before(l.until)
}

func (l *Lock) extend(start time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until = start.Add(l.Timing.Valid)
}

// keep renews the lock until ctx ends or the lock is lost. A renewal that fails is left to the next.
func (l *Lock) keep(ctx context.Context) {
	for kube.Sleep(ctx, l.Timing.Renew) == nil && l.Held() {
		l.claiming.Lock()
		if l.claim.Namespace == "" || !l.isValid() {
			_ = l.renewClaim(ctx)
		} else {
			l.renewLease(ctx)
		}
		l.claiming.Unlock()
	}
}

// renewLease counts only a renewal that lands in time: whoever waits may have stopped looking after that.
func (l *Lock) renewLease(ctx context.Context) {
	start := now()
	ctx, cancel := context.WithTimeout(ctx, l.Timing.Valid/2)
	defer cancel()
	if l.writeLease(ctx, false) == nil && l.isValid() {
		l.extend(start)
	}
}

// renewClaim changes the annotation, which settles it: a run that takes over does so on
// condition that the annotation is as it saw it.
func (l *Lock) renewClaim(ctx context.Context) error {
	start := now()
	l.claim.Renewals++
	err := l.writeClaim(ctx, func(annotation string) error {
		return l.Observe(map[string]string{marks.LockAnnotation: annotation}, nil)
	})
	if err == nil {
		l.extend(start)
	}
	if apierrors.IsNotFound(err) { // the CRD is gone, and there is nothing left to guard
		return nil
	}
	return err
}
