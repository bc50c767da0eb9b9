package migrations

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// create installs a CRD that is not there yet, and waits until it serves.
func (j *job) create(ctx context.Context, dryRun bool) error {
	c := *j.target
	c.Spec, c.Annotations = withCA(c.Spec, crdSpec{}), maps.Clone(c.Annotations)
	if !dryRun {
		j.mark, j.created = j.m.newMark(marks.Running), true
		c.Annotations[marks.RunAnnotation] = *encodeMark(j.mark)
	}
	body := map[string]any{"apiVersion": c.APIVersion, "kind": c.Kind, "metadata": c.ObjectMeta, "spec": c.Spec}
	reply := new(definition)
	err := j.client.Call(ctx, kube.Request{Method: http.MethodPatch, Path: j.path(), ContentType: kube.ApplyPatch, DryRun: dryRun}, body, reply)
	if err != nil || dryRun {
		return j.wrap(err)
	}
	j.live = reply
	return j.awaitServing(ctx)
}

func (j *job) awaitServing(ctx context.Context) error {
	version := readableVersion(j.live)
	for deadline := time.Now().Add(time.Minute); version != ""; {
		_, err := newEndpoint(j.client, j.live, version).now(ctx)
		if err == nil {
			break
		}
		if !kube.Refused(err) || time.Now().After(deadline) {
			return j.wrap(fmt.Errorf("it was created, and is not served: %w", err))
		}
		if err := kube.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return kube.Sleep(ctx, j.settle)
}

// deleteIfEmpty deletes a CRD that the run created, unless that would delete an object too.
func (in *installer) deleteIfEmpty(ctx context.Context) error {
	if version := readableVersion(in.live); version != "" {
		err := in.client.List(ctx, kube.Request{Path: newEndpoint(in.client, in.live, version).path()}, func(page kube.Page) error {
			for _, object := range page.Items {
				if object.Get("metadata", "deletionTimestamp") == nil {
					return fmt.Errorf("the run created it, and cannot delete it, since it now has the object %s", nameOf(object))
				}
			}
			return nil
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return in.wrap(err)
		}
	}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &in.live.UID}}
	if err := in.client.Call(ctx, kube.Request{Method: http.MethodDelete, Path: in.path()}, options, nil); err != nil && !apierrors.IsNotFound(err) {
		return in.wrap(err)
	}
	// Its objects' finalizers can keep it for as long as they like.
	for range 50 {
		if _, err := in.metadata(ctx); apierrors.IsNotFound(err) || kube.Sleep(ctx, 100*time.Millisecond) != nil {
			break
		}
	}
	in.live = nil
	return nil
}
