package inspect

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/migrate/run"
)

// A Job whose pod never started, was killed or lost its permissions has left no report. Kubernetes knows why it ended.

// generatedJobs returns those that this user may see.
func generatedJobs(ctx context.Context, r *run.Run) []batchv1.Job {
	var jobs batchv1.JobList
	resource := batchv1.SchemeGroupVersion.WithResource("jobs")
	if err := listWhere(ctx, r.Client, kube.Path(resource, "", ""), "labelSelector", marks.JobSelector, &jobs); apierrors.IsForbidden(err) {
		_ = listWhere(ctx, r.Client, kube.Path(resource, r.Namespace, ""), "labelSelector", marks.JobSelector, &jobs)
	}
	return jobs.Items
}

func listWhere[List any](ctx context.Context, client *kube.Client, path, parameter, selector string, list *List) error {
	return client.Call(ctx, kube.Request{Method: http.MethodGet, Path: path, Query: url.Values{parameter: {selector}}}, nil, list)
}

func isFor(job batchv1.Job, crdName string) bool {
	return slices.Contains(strings.Fields(job.Annotations[marks.JobCRDsAnnotation]), crdName)
}

// addJobs names the CRD's Jobs that are in trouble, and that have begun since its last report.
func (s *Status) addJobs(ctx context.Context, client *kube.Client, jobs []batchv1.Job) {
	for _, job := range jobs {
		isReported := s.LastReport != nil && s.LastReport.Ended.After(job.CreationTimestamp.Time)
		if !isFor(job, s.Name) || isReported || job.Status.Succeeded > 0 {
			continue
		}
		if causes := causesOf(ctx, client, job); len(causes) > 0 {
			s.Notes.Fail(problem.New(problem.RunFailed, "the Job %s/%s has left no report: %s", job.Namespace, job.Name, strings.Join(causes, "; ")).
				WithCure("fix that, and run the Job or the upgrade again; a chart takes the values crdshift.resources, crdshift.image and crdshift.timeout"))
		}
	}
}

// causesOf returns why a Job has failed, or why it has no running pod.
func causesOf(ctx context.Context, client *kube.Client, job batchv1.Job) (causes []string) {
	for _, condition := range job.Status.Conditions {
		if condition.Type == batchv1.JobFailed {
			causes = append(causes, condition.Message)
		}
	}
	var pods corev1.PodList
	_ = listWhere(ctx, client, kube.Path(corev1.SchemeGroupVersion.WithResource("pods"), job.Namespace, ""), "labelSelector", batchv1.ControllerUidLabel+"="+string(job.UID), &pods)
	for _, pod := range pods.Items {
		if cause := podCause(pod); cause != "" && !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	if len(pods.Items) > 0 {
		return causes
	}
	var events corev1.EventList
	_ = listWhere(ctx, client, kube.Path(corev1.SchemeGroupVersion.WithResource("events"), job.Namespace, ""), "fieldSelector", "reason=FailedCreate,involvedObject.uid="+string(job.UID), &events)
	if len(events.Items) > 0 {
		causes = append(causes, events.Items[0].Message)
	}
	return causes
}

func podCause(pod corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable {
			return "a pod cannot be scheduled: " + condition.Message
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		switch ended, waiting := container.State.Terminated, container.State.Waiting; {
		case ended != nil && ended.Reason == "OOMKilled":
			return "a pod was OOMKilled, at its memory limit of " + pod.Spec.Containers[0].Resources.Limits.Memory().String()
		case ended != nil && ended.ExitCode != 0:
			return fmt.Sprintf("a pod ended with status %d: %.500s", ended.ExitCode, strings.TrimSpace(ended.Message))
		case waiting != nil && waiting.Message != "":
			return "a pod cannot start: " + waiting.Message
		}
	}
	return ""
}
