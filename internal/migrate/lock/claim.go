package lock

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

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

func (c claim) encode() string {
	text, _ := json.Marshal(c) // it holds only strings and numbers
	return string(text)
}

func (l *Lock) read(ctx context.Context) (annotation, resourceVersion string, err error) {
	var object metav1.PartialObjectMetadata
	err = l.Client.Call(ctx, kube.Request{Method: http.MethodGet, Path: kube.CRDPath(l.CRD), Accept: kube.MetadataOnly}, nil, &object)
	return object.Annotations[marks.LockAnnotation], object.ResourceVersion, err
}

func (l *Lock) patch(ctx context.Context, resourceVersion string, annotation *string) error {
	patch := map[string]any{"metadata": map[string]any{"resourceVersion": resourceVersion, "annotations": map[string]any{marks.LockAnnotation: annotation}}}
	request := kube.Request{Method: http.MethodPatch, Path: kube.CRDPath(l.CRD), ContentType: kube.MergePatch, Accept: kube.MetadataOnly}
	return l.Client.Call(ctx, request, patch, nil)
}

// writeClaim writes the annotation, unless mayReplace objects to the one that is there.
func (l *Lock) writeClaim(ctx context.Context, mayReplace func(annotation string) error) error {
	return kube.OnConflict(ctx, func() error {
		annotation, resourceVersion, err := l.read(ctx)
		if err != nil {
			return err
		}
		if err := mayReplace(annotation); err != nil {
			return err
		}
		return l.patch(ctx, resourceVersion, new(l.claim.encode()))
	})
}

// removeClaim removes the annotation and the Lease, if they are this run's. A CRD that is
// gone leaves its Lease to be removed all the same.
func (l *Lock) removeClaim(ctx context.Context) error {
	return kube.OnConflict(ctx, func() error {
		annotation, resourceVersion, err := l.read(ctx)
		gone := apierrors.IsNotFound(err)
		if !gone && (err != nil || readClaim(annotation).ID != l.claim.ID) {
			return err
		}
		if l.claim.Namespace != "" {
			// A Lease that stays behind is taken over by the next run.
			_, _ = l.Client.Do(ctx, kube.Request{Method: http.MethodDelete, Path: leasePath(l.Namespace, marks.LeaseName(l.CRD))})
		}
		if gone {
			return nil
		}
		return l.patch(ctx, resourceVersion, nil)
	})
}

func leasePath(namespace, name string) string {
	return kube.Path(coordinationv1.SchemeGroupVersion.WithResource("leases"), namespace, name)
}

// lastRenewal returns something that changes whenever the holder of a claim renews its Lease.
func (l *Lock) lastRenewal(ctx context.Context, c claim) (string, error) {
	if c.Namespace == "" {
		return "", nil
	}
	var lease coordinationv1.Lease
	if err := l.Client.Get(ctx, leasePath(c.Namespace, marks.LeaseName(l.CRD)), &lease); !apierrors.IsNotFound(err) {
		return lease.ResourceVersion, err
	}
	return "", nil
}

func (l *Lock) writeLease(ctx context.Context, dryRun bool) error {
	name, renewed := marks.LeaseName(l.CRD), metav1.NewMicroTime(time.Now().Truncate(time.Microsecond))
	return kube.OnConflict(ctx, func() error {
		lease := coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}
		request := kube.Request{Method: http.MethodPut, Path: leasePath(l.Namespace, name), DryRun: dryRun}
		if err := l.Client.Get(ctx, request.Path, &lease); apierrors.IsNotFound(err) {
			request.Method, request.Path = http.MethodPost, leasePath(l.Namespace, "")
		} else if err != nil || renewed.Equal(lease.Spec.RenewTime) { // the reply was lost
			return err
		}
		lease.Spec = coordinationv1.LeaseSpec{
			HolderIdentity: new(l.claim.String()), RenewTime: &renewed,
			LeaseDurationSeconds: new(max(1, int32(l.Timing.Expire/time.Second))),
		}
		if err := l.Client.Call(ctx, request, lease, nil); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil // this reply was lost too, and the Lease's being there is a sign of life
	})
}
