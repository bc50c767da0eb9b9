package lock

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// setUp installs a CRD in a group.
func setUp(t *testing.T, group string) (_ *kube.Client, name string, must func(error)) {
	cluster := testcluster.Shared(t)
	crds, err := crd.Load("../../../testdata/within-version")
	must = func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	crds[0].Name, crds[0].Spec.Group = "widgets."+group, group
	cluster.InstallCRD(t, crds[0])
	client, err := kube.New(cluster.Config, 1, 0)
	must(err)
	return client, crds[0].Name, must
}

func TestALockHoldsWhileRenewedAndExpiresAfterAKillElsewhere(t *testing.T) {
	client, name, must := setUp(t, "renewed.example.com")
	newLock := func(expire time.Duration) *Lock {
		return &Lock{Client: client, CRD: name, Namespace: "default", Timing: Timing{Renew: 50 * time.Millisecond, Valid: time.Minute, Expire: expire}}
	}
	lost := func(err error) { t.Error(err) }

	first, late := newLock(time.Minute), newLock(time.Minute)
	must(late.Await(t.Context()))
	must(first.Take(t.Context(), lost))
	for _, err := range []error{newLock(time.Minute).Await(t.Context()), late.Take(t.Context(), lost)} {
		if err == nil || !strings.Contains(err.Error(), "another run is working") {
			t.Errorf("a second run got %v", err)
		}
	}
	must(late.Release(t.Context()))

	// It stops renewing, and is on another machine, so nothing says that it is dead.
	first.stop()
	patch := map[string]any{"metadata": map[string]any{"annotations": map[string]any{
		marks.LockAnnotation: `{"format":1,"id":"x","host":"other","pid":1,"namespace":"` + first.claim.Namespace + `"}`,
	}}}
	must(client.Call(t.Context(), kube.Request{Method: http.MethodPatch, Path: kube.CRDPath(first.CRD), ContentType: kube.MergePatch}, patch, nil))
	next := newLock(300 * time.Millisecond)
	must(next.Await(t.Context()))
	must(next.Take(t.Context(), lost))
	must(next.Release(t.Context()))
	if annotation, _, err := next.read(t.Context()); err != nil || annotation != "" {
		t.Errorf("after the release the lock is %q, %v", annotation, err)
	}
}

func TestALockThatHasLapsedIsConfirmedOrLostBeforeAnyWrite(t *testing.T) {
	client, name, must := setUp(t, "lapsed.example.com")
	// Neither renews by itself, and a renewal counts for no time: as if each were frozen in between.
	newLock := func() *Lock {
		return &Lock{Client: client, CRD: name, Namespace: "default", Timing: Timing{Renew: time.Hour}}
	}
	var loss, err error
	frozen := newLock()
	must(frozen.Take(t.Context(), func(err error) { loss = err }))

	// One that has seen it abandoned, and is slow to take it, is too late once the holder has woken.
	slow := newLock()
	slow.stale, _, err = slow.read(t.Context())
	must(err)
	must(frozen.Confirm(t.Context()))
	if _, held := errors.AsType[*HeldError](slow.Take(t.Context(), nil)); !held {
		t.Error("a lock was taken from a holder who had confirmed it")
	}

	next := newLock()
	next.stale, _, err = next.read(t.Context())
	must(err)
	must(next.Take(t.Context(), nil))
	must(next.Release(t.Context()))
	for range 2 { // that the lock is free again does not bring it back
		if err := frozen.renewClaim(t.Context()); err == nil || loss == nil || frozen.Confirm(t.Context()) == nil {
			t.Errorf("the first holder got %v, and was told %v", err, loss)
		}
	}
	must(frozen.Release(t.Context()))
	if annotation, _, err := next.read(t.Context()); err != nil || annotation != "" {
		t.Errorf("the lock is %q, %v", annotation, err)
	}
}
