package install

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// TryCreate creates a CRD as a dry run.
func (c *CRD) TryCreate(ctx context.Context, target *definition) error {
	return c.Wrap(c.apply(ctx, target, target.ObjectMeta, true))
}

// Create installs a CRD that is not there yet, marked and locked.
func (c *CRD) Create(ctx context.Context, target *definition, mark marks.Run, onLoss func(error)) error {
	err := c.lock.TakeNew(ctx, onLoss, func(claim string) error {
		meta := target.ObjectMeta
		meta.Annotations = maps.Clone(meta.Annotations)
		metav1.SetMetaDataAnnotation(&meta, marks.RunAnnotation, *encodeMark(&mark))
		metav1.SetMetaDataAnnotation(&meta, marks.LockAnnotation, claim)
		// The server ignores this on a create, and else it makes a conflict: no CRD has it.
		meta.ResourceVersion = "1"
		return c.apply(ctx, target, meta, false)
	})
	if err != nil {
		return c.Wrap(err)
	}
	c.live, c.mark, c.state = new(definition), &mark, Target
	return c.Wrap(c.client.Get(ctx, c.path(), c.live))
}

// apply is the one way to create a CRD that RBAC can hold to a name.
func (c *CRD) apply(ctx context.Context, target *definition, meta metav1.ObjectMeta, dryRun bool) error {
	body := map[string]any{"apiVersion": target.APIVersion, "kind": target.Kind, "metadata": meta, "spec": bridge.WithCA(target.Spec, crdSpec{})}
	return c.client.Call(ctx, kube.Request{Method: http.MethodPatch, Path: c.path(), ContentType: kube.ApplyPatch, DryRun: dryRun}, body, nil)
}

// AwaitServing waits until a new CRD's objects can be listed.
func (c *CRD) AwaitServing(ctx context.Context) error {
	version := crd.ServedVersion(c.live)
	for deadline := time.Now().Add(time.Minute); version != ""; {
		_, err := c.Endpoint(version).Now(ctx)
		if err == nil {
			break
		}
		if !kube.Refused(err) || time.Now().After(deadline) {
			return c.Wrap(fmt.Errorf("it was created, and is not served: %w", err))
		}
		if err := kube.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return kube.Sleep(ctx, c.settle.ForOthers(ctx, c.client))
}

// DeleteIfEmpty deletes a CRD that the run created, unless that would delete an object too.
func (c *CRD) DeleteIfEmpty(ctx context.Context) error {
	if c.live == nil {
		return nil
	}
	if err := c.refuseObjects(ctx); err != nil && !apierrors.IsNotFound(err) {
		return c.Wrap(err)
	}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &c.live.UID}}
	if err := c.client.Call(ctx, kube.Request{Method: http.MethodDelete, Path: c.path()}, options, nil); err != nil && !apierrors.IsNotFound(err) {
		return c.Wrap(err)
	}
	// Its objects' finalizers can keep it for as long as they like.
	for range 300 {
		_, err := c.client.Do(ctx, kube.Request{Method: http.MethodGet, Path: c.path(), Accept: kube.MetadataOnly})
		if apierrors.IsNotFound(err) || kube.Sleep(ctx, 100*time.Millisecond) != nil {
			break
		}
	}
	c.live = nil
	return nil
}

// HasObjects is also true if they cannot be listed.
func (c *CRD) HasObjects(ctx context.Context) bool {
	return c.live != nil && c.refuseObjects(ctx) != nil
}

func (c *CRD) refuseObjects(ctx context.Context) error {
	version := crd.ServedVersion(c.live)
	if version == "" {
		return nil
	}
	return c.Endpoint(version).List(ctx, func(page kube.Page) error {
		for _, object := range page.Items {
			if object.Get("metadata", "deletionTimestamp") == nil {
				return fmt.Errorf("the run created it, and cannot delete it, since it now has the object %s", cr.Name(object))
			}
		}
		return nil
	})
}
