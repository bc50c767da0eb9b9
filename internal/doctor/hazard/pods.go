package hazard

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

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// explainPods adds to f why a Service has nothing behind it.
func (c *Cluster) explainPods(ctx context.Context, service *corev1.Service, f *Fault) error {
	if len(service.Spec.Selector) == 0 {
		f.Evidence = append(f.Evidence, "the Service has no selector")
		return nil
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	f.PodLabels = service.Spec.Selector
	pods := 0
	podsErr := kube.EachTyped(ctx, c.Client.CoreV1().Pods(service.Namespace).List, metav1.ListOptions{LabelSelector: selector.String()}, func(pod *corev1.Pod) {
		pods++
		f.PodLabels = pod.Labels
		f.Evidence = append(f.Evidence, fmt.Sprintf("Pod %s: %s", pod.Name, podState(pod)))
	})
	if podsErr == nil && pods == 0 {
		f.Evidence = append(f.Evidence, "no pod matches its selector "+selector.String())
	}
	deploymentsErr := kube.EachTyped(ctx, c.Client.AppsV1().Deployments(service.Namespace).List, metav1.ListOptions{}, func(d *appsv1.Deployment) {
		if !selector.Matches(labels.Set(d.Spec.Template.Labels)) {
			return
		}
		f.PodLabels = d.Spec.Template.Labels
		if d.Spec.Replicas != nil && *d.Spec.Replicas == 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("Deployment %s is scaled to 0", d.Name))
			f.Advice = "If a migration stopped it, upgrade it before you start it."
			f.Command = c.StartCommand(marks.Workload{Namespace: d.Namespace, Resource: "deployments", Name: d.Name, Replicas: 1})
		}
		for _, condition := range d.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
				f.Evidence = append(f.Evidence, fmt.Sprintf("Deployment %s: %s", d.Name, condition.Message))
			}
		}
	})
	return errors.Join(podsErr, deploymentsErr)
}

// StartCommand is w.StartCommand, quoted and aimed at this cluster.
func (c *Cluster) StartCommand(w marks.Workload) string {
	return c.Shell.Command(strings.Fields(w.StartCommand())...)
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
