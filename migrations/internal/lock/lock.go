// Package lock keeps two runs from working on one CRD.
//
// The lock is an annotation on the CRD, which every run sees whatever its
// namespace. Its holder shows that it is alive by renewing a Lease, or where it
// cannot have one, the annotation itself. Others go by whether they see a renewal,
// never by comparing clocks.
package lock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// Timing says how a holder and those who wait for it behave.
type Timing struct {
	// A holder renews this often, and stops working if it has not for GiveUp.
	Renew, GiveUp time.Duration
	// Expire is how long others wait for a renewal before they take over.
	Expire time.Duration
}

// Usual is the Timing of every real run. All of them have to agree on it.
var Usual = Timing{Renew: 5 * time.Second, GiveUp: 25 * time.Second, Expire: 30 * time.Second}

// claim is the value of marks.LockAnnotation.
type claim struct {
	Format int `json:"format"`
	holder
	// Namespace is that of the Lease, if there is one.
	Namespace string `json:"namespace,omitempty"`
	Renewals  int    `json:"renewals,omitempty"`
}

func readClaim(text string) (c claim) {
	_ = json.Unmarshal([]byte(text), &c) // a damaged claim is never renewed, and so expires
	return c
}

// Lock is the lock of one CRD.
type Lock struct {
	Client    *kube.Client
	CRD       string
	Namespace string
	Timing    Timing

	stale string // the annotation that Await found abandoned
	claim claim
	stop  func()
}

// CRDPath returns the path of a CRD on the API server.
func CRDPath(name string) string {
	return kube.Path(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"), "", name)
}

func (l *Lock) leasePath(namespace, name string) string {
	return kube.Path(coordinationv1.SchemeGroupVersion.WithResource("leases"), namespace, name)
}

func (l *Lock) read(ctx context.Context) (annotation, resourceVersion string, err error) {
	var object metav1.PartialObjectMetadata
	err = l.Client.Call(ctx, kube.Request{Method: http.MethodGet, Path: CRDPath(l.CRD), Accept: kube.MetadataOnly}, nil, &object)
	return object.Annotations[marks.LockAnnotation], object.ResourceVersion, err
}

func (l *Lock) busy(annotation string) error {
	return fmt.Errorf("another run is working on %s (%s): wait for it to end", l.CRD, readClaim(annotation).holder)
}

// Await returns once the lock is free or its holder has died, and fails as soon as
// the holder shows life. It writes nothing.
func (l *Lock) Await(ctx context.Context) error {
	var first string
	for start := time.Now(); ; {
		annotation, _, err := l.read(ctx)
		if apierrors.IsNotFound(err) {
			return nil
		}
		c := readClaim(annotation)
		if l.stale = annotation; err != nil || annotation == "" || c.isDead() {
			return err
		}
		var lease coordinationv1.Lease
		if c.Namespace != "" {
			if err := l.Client.Get(ctx, l.leasePath(c.Namespace, marks.LeaseName(l.CRD)), &lease); err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("%s is locked by %s, and whether that is alive cannot be told: %w", l.CRD, c.holder, err)
			}
		}
		switch pulse := annotation + lease.ResourceVersion; {
		case first == "":
			first = pulse
		case pulse != first:
			return l.busy(annotation)
		case time.Since(start) >= l.Timing.Expire:
			return nil
		}
		if err := kube.Sleep(ctx, l.Timing.Renew/5); err != nil {
			return fmt.Errorf("%s is locked by %s: %w", l.CRD, c.holder, err)
		}
	}
}

// Take claims the lock, after Await. It calls lost if the lock cannot be kept.
func (l *Lock) Take(ctx context.Context, lost func(error)) error {
	l.claim = claim{Format: 1, holder: newHolder(), Namespace: l.Namespace}
	// A dry run tells whether there can be a Lease, which the claim has to say.
	if err := l.writeLease(ctx, true); kube.Refused(err) {
		l.claim.Namespace = ""
	}
	renewing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	l.stop = func() { cancel(); <-done; l.claim.leave() }
	if err := l.writeClaim(ctx, true); err != nil {
		close(done)
		_ = l.Release(ctx) // the claim may have landed; if this fails too, it expires
		return err
	}
	go func() {
		defer close(done)
		if err := l.keep(renewing); renewing.Err() == nil {
			lost(fmt.Errorf("the lock on %s was lost: %w", l.CRD, err))
		}
	}()
	return nil
}

func (l *Lock) keep(ctx context.Context) error {
	// The wall clock goes on while a laptop sleeps, and the monotonic one may not.
	for renewed := time.Now().Round(0); ; {
		if err := kube.Sleep(ctx, l.Timing.Renew); err != nil {
			return err
		}
		start := time.Now().Round(0)
		attempt, cancel := context.WithDeadline(ctx, renewed.Add(l.Timing.GiveUp))
		var err error
		if l.claim.Namespace == "" {
			l.claim.Renewals++
			err = l.writeClaim(attempt, true)
		} else {
			err = l.writeLease(attempt, false)
		}
		cancel()
		if err == nil {
			renewed = start
		} else if time.Since(renewed) >= l.Timing.GiveUp-l.Timing.Renew || errors.Is(err, errTaken) {
			return err
		}
	}
}

var errTaken = errors.New("another run has taken it")

// Taken reports whether Take has been called, and Release has not.
func (l *Lock) Taken() bool { return l.stop != nil }

// Holds reports whether a CRD's annotations show this lock.
func (l *Lock) Holds(annotations map[string]string) bool {
	return readClaim(annotations[marks.LockAnnotation]).ID == l.claim.ID
}

func (l *Lock) writeClaim(ctx context.Context, hold bool) error {
	return kube.OnConflict(ctx, func() error {
		annotation, resourceVersion, err := l.read(ctx)
		switch mine := readClaim(annotation).ID == l.claim.ID; {
		case err != nil || !mine && !hold:
			return err
		case !mine && l.claim.Renewals > 0:
			return errTaken
		case !mine && annotation != "" && annotation != l.stale:
			return l.busy(annotation)
		}
		var value *string
		if hold {
			text, _ := json.Marshal(l.claim) // it holds only strings and numbers
			value = new(string(text))
		}
		patch := map[string]any{"metadata": map[string]any{"resourceVersion": resourceVersion, "annotations": map[string]any{marks.LockAnnotation: value}}}
		return l.Client.Call(ctx, kube.Request{Method: http.MethodPatch, Path: CRDPath(l.CRD), ContentType: kube.MergePatch, Accept: kube.MetadataOnly}, patch, nil)
	})
}

func (l *Lock) writeLease(ctx context.Context, dryRun bool) error {
	name, now := marks.LeaseName(l.CRD), metav1.NewMicroTime(time.Now().Truncate(time.Microsecond))
	return kube.OnConflict(ctx, func() error {
		lease := coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}
		request := kube.Request{Method: http.MethodPut, Path: l.leasePath(l.Namespace, name), DryRun: dryRun}
		if err := l.Client.Get(ctx, request.Path, &lease); apierrors.IsNotFound(err) {
			request.Method, request.Path = http.MethodPost, l.leasePath(l.Namespace, "")
		} else if err != nil || now.Equal(lease.Spec.RenewTime) { // the reply was lost
			return err
		}
		lease.Spec = coordinationv1.LeaseSpec{
			HolderIdentity: new(l.claim.String()), RenewTime: &now,
			LeaseDurationSeconds: new(max(1, int32(l.Timing.Expire/time.Second))),
		}
		if err := l.Client.Call(ctx, request, lease, nil); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil // this reply was lost too, and the Lease's being there is a sign of life
	})
}

// Release frees the lock if it is held. If that fails, the lock expires.
func (l *Lock) Release(ctx context.Context) error {
	if l.stop == nil {
		return nil
	}
	l.stop()
	l.stop = nil
	if annotation, _, err := l.read(ctx); err == nil && readClaim(annotation).ID == l.claim.ID && l.claim.Namespace != "" {
		// A Lease that stays behind is taken over by the next run.
		_, _ = l.Client.Do(ctx, kube.Request{Method: http.MethodDelete, Path: l.leasePath(l.Namespace, marks.LeaseName(l.CRD))})
	}
	if err := l.writeClaim(ctx, false); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
