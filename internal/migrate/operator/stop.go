// Package operator deals with the operator of the migrated kinds: it stops it and starts
// it again, and gets the run's writes past admission webhooks and policies.
package operator

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// stopTime bounds the wait for an operator's pods to end.
const stopTime = 5 * time.Minute

// Describe names a workload for people.
func Describe(w marks.Workload) string {
	return fmt.Sprintf("%s/%s in namespace %s", w.Resource, w.Name, w.Namespace)
}

func pathOf(w marks.Workload) string {
	return kube.Path(appsv1.SchemeGroupVersion.WithResource(w.Resource), w.Namespace, w.Name)
}

// Stopped is the operators that a run has scaled to zero, or is about to.
type Stopped struct {
	client    *kube.Client
	workloads []marks.Workload
}

// NewStopped returns an empty list.
func NewStopped(client *kube.Client) *Stopped { return &Stopped{client: client} }

// Workloads returns them with the sizes that they had.
func (s *Stopped) Workloads() []marks.Workload { return s.workloads }

// Add notes workloads, before they are stopped. One that an earlier run has left at zero
// keeps the size that it had before that.
func (s *Stopped) Add(workloads, earlier []marks.Workload) {
	for _, w := range workloads {
		if i := slices.IndexFunc(earlier, w.Is); i >= 0 && w.Replicas == 0 {
			w.Replicas = earlier[i].Replicas
		}
		if w.Replicas > 0 && !slices.ContainsFunc(s.workloads, w.Is) {
			s.workloads = append(s.workloads, w)
		}
	}
}

// Adopt takes over the workloads of a mark. On the way back through several runs, that tells what they ran before.
func (s *Stopped) Adopt(workloads []marks.Workload) {
	s.workloads = slices.DeleteFunc(s.workloads, func(w marks.Workload) bool { return slices.ContainsFunc(workloads, w.Is) })
	s.workloads = append(s.workloads, workloads...)
}

// Live returns them as they are now, except those that are gone.
func (s *Stopped) Live(ctx context.Context) ([]Operator, error) {
	return Find(ctx, s.client, s.workloads, new(problem.List))
}

// Sized returns a stopped operator with the size that it had.
func (s *Stopped) Sized(o Operator) marks.Workload {
	if i := slices.IndexFunc(s.workloads, o.Is); i >= 0 {
		o.Replicas = s.workloads[i].Replicas
	}
	return o.Workload
}

// RunsAsStopped reports whether an operator still has the release with which an upgrade has stopped it.
func (s *Stopped) RunsAsStopped(o Operator) bool {
	i := slices.IndexFunc(s.workloads, o.Is)
	return i >= 0 && !s.workloads[i].ByRollback && (s.workloads[i].Release == "" || s.workloads[i].Release == o.Release)
}

// Stop scales an operator to zero, and waits until no pod of it can still be running.
func (s *Stopped) Stop(ctx context.Context, w marks.Workload) error {
	for deadline := time.Now().Add(stopTime); time.Now().Before(deadline); {
		scale, err := s.scale(ctx, w, 0)
		if err != nil {
			return err
		}
		var pods corev1.PodList
		if err := s.client.Call(ctx, kube.Request{
			Method: http.MethodGet, Path: kube.Path(corev1.SchemeGroupVersion.WithResource("pods"), w.Namespace, ""),
			Query: url.Values{"labelSelector": {scale.Status.Selector}, "fieldSelector": {"status.phase!=Succeeded,status.phase!=Failed"}},
		}, nil, &pods); err != nil {
			return fmt.Errorf("listing the pods of %s: %w", Describe(w), err)
		}
		// A chart may give this very Job the operator's labels.
		if scale.Status.Replicas == 0 && !slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool { return p.Labels["job-name"] == "" }) {
			return nil
		}
		if err := kube.Sleep(ctx, 500*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for the pods of %s to end: %w", Describe(w), err)
		}
	}
	return fmt.Errorf("%s still has pods after %s", Describe(w), stopTime)
}

// IsStopped reports whether a workload is known to be at zero.
func IsStopped(ctx context.Context, client *kube.Client, w marks.Workload) bool {
	var scale autoscalingv1.Scale
	return client.Get(ctx, pathOf(w)+"/scale", &scale) == nil && scale.Spec.Replicas == 0
}

// Restart starts them all again.
func (s *Stopped) Restart(ctx context.Context) error { return s.RestartExcept(ctx, nil) }

// RestartExcept starts them again, except some.
func (s *Stopped) RestartExcept(ctx context.Context, kept []marks.Workload) error {
	isStarted := func(w marks.Workload) bool { return !slices.ContainsFunc(kept, w.Is) }
	for _, w := range s.workloads {
		if !isStarted(w) {
			continue
		}
		if _, err := s.scale(ctx, w, w.Replicas); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	s.workloads = slices.DeleteFunc(slices.Clone(s.workloads), isStarted)
	return nil
}

// scale goes through /scale, since a write to the workload would take spec.replicas
// from its owner. It leaves alone one that someone else has started.
func (s *Stopped) scale(ctx context.Context, w marks.Workload, replicas int32) (scale autoscalingv1.Scale, err error) {
	path := pathOf(w) + "/scale"
	err = kube.OnConflict(ctx, func() error {
		scale = autoscalingv1.Scale{}
		if err := s.client.Get(ctx, path, &scale); err != nil || (scale.Spec.Replicas == 0) == (replicas == 0) {
			return err
		}
		scale.Spec.Replicas = replicas
		return s.client.Call(ctx, kube.Request{Method: http.MethodPut, Path: path}, scale, nil)
	})
	if err != nil {
		return scale, fmt.Errorf("scaling %s to %d: %w", Describe(w), replicas, err)
	}
	return scale, nil
}
