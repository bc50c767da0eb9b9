package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/crdshift/crdshift/internal/marks"
)

// explainPods adds to f why a Service has nothing behind it.
func (e *exam) explainPods(ctx context.Context, service *corev1.Service, f *fault) error {
	if len(service.Spec.Selector) == 0 {
		f.evidence = append(f.evidence, "the Service has no selector")
		return nil
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	f.podLabels = service.Spec.Selector
	pods := 0
	podsErr := each(ctx, e.kube.CoreV1().Pods(service.Namespace).List, metav1.ListOptions{LabelSelector: selector.String()}, func(pod *corev1.Pod) {
		pods++
		f.podLabels = pod.Labels
		f.evidence = append(f.evidence, fmt.Sprintf("Pod %s: %s", pod.Name, podState(pod)))
	})
	if podsErr == nil && pods == 0 {
		f.evidence = append(f.evidence, "no pod matches its selector "+selector.String())
	}
	deploymentsErr := each(ctx, e.kube.AppsV1().Deployments(service.Namespace).List, metav1.ListOptions{}, func(d *appsv1.Deployment) {
		if !selector.Matches(labels.Set(d.Spec.Template.Labels)) {
			return
		}
		f.podLabels = d.Spec.Template.Labels
		if d.Spec.Replicas != nil && *d.Spec.Replicas == 0 {
			f.evidence = append(f.evidence, fmt.Sprintf("Deployment %s is scaled to 0", d.Name))
			f.advice = "If a migration stopped it, upgrade it before you start it."
			f.cure = e.scaleCommand(marks.Workload{Namespace: d.Namespace, Resource: "deployments", Name: d.Name, Replicas: 1})
		}
		for _, c := range d.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
				f.evidence = append(f.evidence, fmt.Sprintf("Deployment %s: %s", d.Name, c.Message))
			}
		}
	})
	return errors.Join(podsErr, deploymentsErr)
}

func podState(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "Terminating"
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if w := c.State.Waiting; w != nil {
			return strings.TrimSpace(fmt.Sprintf("%s (container %s, image %s) %s", w.Reason, c.Name, c.Image, w.Message))
		}
		if t := c.State.Terminated; t != nil && t.ExitCode != 0 {
			return fmt.Sprintf("%s (container %s, exit status %d)", t.Reason, c.Name, t.ExitCode)
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Status == corev1.ConditionFalse && (c.Type == corev1.PodScheduled || c.Type == corev1.PodReady) {
			return strings.TrimSpace(fmt.Sprintf("%s, %s %s", pod.Status.Phase, c.Reason, c.Message))
		}
	}
	return string(pod.Status.Phase)
}
