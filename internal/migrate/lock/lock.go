// Package lock keeps two runs from working on one CRD.
//
// The lock is an annotation on the CRD, which every run sees whatever its
// namespace. Its holder shows that it is alive by renewing a Lease, or where it
// cannot have one, the annotation itself. Others go by whether they see a renewal,
// never by comparing clocks.
package lock

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// Timing says how a holder and those who wait for it behave.
type Timing struct {
	// A holder renews this often, and counts on a renewal for Valid.
	Renew, Valid time.Duration
	// Expire is how long others wait for a renewal before they take over.
	Expire time.Duration
}

// Usual is the Timing of every real run. All of them have to agree on it.
var Usual = Timing{Renew: 5 * time.Second, Valid: 25 * time.Second, Expire: 30 * time.Second}

// HeldError says that another run has the lock.
type HeldError struct{ CRD, Holder string }

func (e *HeldError) Error() string {
	return fmt.Sprintf("another run is working on %s (%s): wait for it to end", e.CRD, e.Holder)
}

// Lock is the lock of one CRD. Confirm, Observe, Held and Lost are safe for concurrent use.
type Lock struct {
	Client    *kube.Client
	CRD       string
	Namespace string
	Timing    Timing
	// OnWait, if set, is told whose lock Await is waiting for.
	OnWait func(holder string)

	stale  string // the annotation that Await found abandoned
	silent string // that annotation and its last renewal, once they have been waited out
	// claiming is held while claim is written or changed.
	claiming sync.Mutex
	claim    claim
	// stop ends the renewals.
	stop func()

	mu sync.Mutex
	id string // of the claim, while the lock is held
	// until is when others may begin to take it for abandoned. It goes by the wall clock,
	// which runs on while a laptop sleeps.
	until  time.Time
	lost   error
	onLoss func(error)
}

func now() time.Time { return time.Now().Round(0) }

func (l *Lock) heldBy(annotation string) error {
	return &HeldError{CRD: l.CRD, Holder: readClaim(annotation).String()}
}

// Await returns once the lock is free or its holder has died, and fails as soon as
// the holder shows life. It writes nothing.
func (l *Lock) Await(ctx context.Context) error {
	err := l.await(ctx)
	if ctx.Err() != nil && err != nil && l.stale != "" {
		return fmt.Errorf("%w (%w)", l.heldBy(l.stale), context.Cause(ctx))
	}
	return err
}

func (l *Lock) await(ctx context.Context) error {
	var first string
	for start := time.Now(); ; {
		annotation, _, err := l.read(ctx)
		if apierrors.IsNotFound(err) {
			return nil
		}
		if err != nil {
			return err
		}
		l.stale = annotation
		c := readClaim(annotation)
		if annotation == "" || c.isDead() {
			return nil
		}
		renewal, err := l.lastRenewal(ctx, c)
		if err != nil {
			return fmt.Errorf("%s is locked by %s, and whether that is alive cannot be told: %w", l.CRD, c.holder, err)
		}
		switch pulse := annotation + renewal; {
		case pulse == l.silent:
			return nil
		case first == "":
			first, start = pulse, time.Now()
		case pulse != first:
			return l.heldBy(annotation)
		case time.Since(start) >= l.Timing.Expire:
			l.silent = pulse
			return nil
		}
		if l.OnWait != nil {
			l.OnWait(fmt.Sprint(c.holder))
		}
		if err := kube.Sleep(ctx, l.Timing.Renew/5); err != nil {
			return err
		}
	}
}

// WasWaitedOut reports whether Await has outlasted a holder that is not known to be dead.
func (l *Lock) WasWaitedOut() bool { return l.silent != "" }

// Take claims the lock, after Await. It calls onLoss if another run takes it later.
func (l *Lock) Take(ctx context.Context, onLoss func(error)) error {
	return l.take(ctx, onLoss, func() error { return l.writeClaim(ctx, l.isFree) })
}

func (l *Lock) isFree(annotation string) error {
	if annotation == "" || annotation == l.stale || readClaim(annotation).ID == l.claim.ID { // the reply was lost
		return nil
	}
	return l.heldBy(annotation)
}

// TakeNew claims the lock of a CRD that is not there yet. create has to make the CRD with
// the annotation's value that it gets, and to fail with a conflict if there is one by now.
func (l *Lock) TakeNew(ctx context.Context, onLoss func(error), create func(annotation string) error) error {
	return l.take(ctx, onLoss, func() error {
		err := create(l.claim.encode())
		if !apierrors.IsConflict(err) {
			return err
		}
		annotation, _, err := l.read(ctx)
		if err != nil || readClaim(annotation).ID == l.claim.ID { // the reply was lost
			return err
		}
		return &HeldError{CRD: l.CRD, Holder: "it has just created it"}
	})
}

func (l *Lock) take(ctx context.Context, onLoss func(error), write func() error) error {
	l.claim = claim{Format: 1, holder: newHolder(), Namespace: l.Namespace}
	// A dry run tells whether there can be a Lease, which the claim has to say.
	if err := l.writeLease(ctx, true); kube.Refused(err) {
		l.claim.Namespace = ""
	}
	start := now()
	if err := write(); err != nil {
		_ = l.removeClaim(ctx) // the claim may have landed; if this fails too, it expires
		l.claim.leave()
		return err
	}
	l.mu.Lock()
	l.id, l.until, l.lost, l.onLoss = l.claim.ID, start.Add(l.Timing.Valid), nil, onLoss
	l.mu.Unlock()

	renewing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var keeper sync.WaitGroup
	keeper.Go(func() { l.keep(renewing) })
	l.stop = func() {
		cancel()
		keeper.Wait()
		l.claim.leave()
	}
	return nil
}

// Held reports whether the lock has been taken, and neither released nor lost.
func (l *Lock) Held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.id != "" && l.lost == nil
}

// Lost returns why the lock was lost, or nil.
func (l *Lock) Lost() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost
}

// Observe takes in the CRD's annotations, and returns an error if they show that the lock is
// lost. replaced, if not nil, says who has replaced the CRD, which explains a lock that is gone.
func (l *Lock) Observe(annotations map[string]string, replaced error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	other := readClaim(annotations[marks.LockAnnotation])
	if l.id == "" || l.lost != nil || other.ID == l.id {
		return l.lost
	}
	l.lost = fmt.Errorf("the lock on %s was lost: another run has taken it, or the CRD was replaced with its annotations", l.CRD)
	if replaced != nil && other.ID == "" {
		l.lost = fmt.Errorf("%w; its lock was lost with that", replaced)
	}
	l.onLoss(l.lost)
	return l.lost
}

// Release frees the lock if it is held. If that fails, the lock expires.
func (l *Lock) Release(ctx context.Context) error {
	if l.stop == nil {
		return nil
	}
	l.stop()
	l.stop = nil
	held := l.Held()
	l.mu.Lock()
	l.id = ""
	l.mu.Unlock()
	if !held {
		return nil
	}
	return l.removeClaim(ctx)
}
