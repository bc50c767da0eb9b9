package migrations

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
	"k8s.io/apimachinery/pkg/labels"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// stopTime bounds the wait for an operator's pods to end.
const stopTime = 5 * time.Minute

func workloadPath(w marks.Workload) string {
	return kube.Path(appsv1.SchemeGroupVersion.WithResource(w.Resource), w.Namespace, w.Name)
}

func describeWorkload(w marks.Workload) string {
	return fmt.Sprintf("%s/%s in namespace %s", w.Resource, w.Name, w.Namespace)
}

func sameWorkload(w marks.Workload) func(marks.Workload) bool {
	return func(other marks.Workload) bool { other.Replicas = w.Replicas; return other == w }
}

// checkStop reads the size of each operator to stop, and refuses to stop one that
// serves a conversion which the run needs.
func (m *migration) checkStop(ctx context.Context) error {
	for i, w := range m.toStop {
		var workload appsv1.Deployment // a StatefulSet has the same fields
		if err := m.client.Get(ctx, workloadPath(w), &workload); apierrors.IsNotFound(err) {
			// On a first install there is no operator yet.
			m.tally.warn(&fault{code: "NotStopped", cause: describeWorkload(w) + " does not exist", cure: "check the name that --stop gives, and -n"})
			m.toStop[i].Name = ""
			continue
		} else if kube.Refused(err) {
			m.tally.fail(&fault{code: "StopRefused", cause: err.Error()})
			continue
		} else if err != nil {
			return err
		}
		m.toStop[i].Replicas = *workload.Spec.Replicas
		for _, j := range m.active() {
			if backs, err := m.backsConversion(ctx, j, w.Namespace, workload.Spec.Template.Labels); err != nil {
				return err
			} else if backs {
				m.tally.fail(&fault{
					code: "StopRefused", cause: fmt.Sprintf("%s serves the conversion webhook of %s, which the run needs", describeWorkload(w), j.name),
					cure: "leave out --stop, or give the Migration and pass --without-webhook",
				})
			}
		}
	}
	m.toStop = slices.DeleteFunc(m.toStop, func(w marks.Workload) bool { return w.Name == "" })
	return nil
}

func (m *migration) backsConversion(ctx context.Context, j *job, namespace string, podLabels labels.Set) (bool, error) {
	if !j.needsWebhook() {
		return false, nil
	}
	reference := j.conversion.Webhook.ClientConfig.Service
	if reference == nil || reference.Namespace != namespace {
		return false, nil
	}
	var service corev1.Service
	err := m.client.Get(ctx, kube.Path(corev1.SchemeGroupVersion.WithResource("services"), namespace, reference.Name), &service)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(podLabels), err
}

// noteStops adds to the operators that the marks list as stopped. One that an earlier
// run left at zero keeps the size that it had before.
func (m *migration) noteStops() {
	for _, w := range m.toStop {
		for _, j := range m.jobs {
			if j.finished != nil && w.Replicas == 0 {
				if i := slices.IndexFunc(j.finished.Stopped, sameWorkload(w)); i >= 0 {
					w = j.finished.Stopped[i]
				}
			}
		}
		if w.Replicas > 0 && !slices.ContainsFunc(m.stopped, sameWorkload(w)) {
			m.stopped = append(m.stopped, w)
		}
	}
}

// scale goes through /scale, since a write to the workload would take spec.replicas
// from its owner. It leaves alone one that someone else has started.
func (s *session) scale(ctx context.Context, w marks.Workload, replicas int32) (scale autoscalingv1.Scale, err error) {
	path := workloadPath(w) + "/scale"
	err = kube.OnConflict(ctx, func() error {
		scale = autoscalingv1.Scale{}
		if err := s.client.Get(ctx, path, &scale); err != nil || (scale.Spec.Replicas == 0) == (replicas == 0) {
			return err
		}
		scale.Spec.Replicas = replicas
		return s.client.Call(ctx, kube.Request{Method: http.MethodPut, Path: path}, scale, nil)
	})
	if err != nil {
		return scale, fmt.Errorf("scaling %s to %d: %w", describeWorkload(w), replicas, err)
	}
	return scale, nil
}

// stop scales an operator to zero, and waits until no pod of it can still be running.
func (s *session) stop(ctx context.Context, w marks.Workload) error {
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
			return fmt.Errorf("listing the pods of %s: %w", describeWorkload(w), err)
		}
		// A chart may give this very Job the operator's labels.
		if scale.Status.Replicas == 0 && !slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool { return p.Labels["job-name"] == "" }) {
			return nil
		}
		if err := kube.Sleep(ctx, 500*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for the pods of %s to end: %w", describeWorkload(w), err)
		}
	}
	return fmt.Errorf("%s still has pods after %s", describeWorkload(w), stopTime)
}

// restart starts the stopped operators again.
func (s *session) restart(ctx context.Context) error {
	for _, w := range s.stopped {
		if _, err := s.scale(ctx, w, w.Replicas); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	s.stopped = nil
	return nil
}
