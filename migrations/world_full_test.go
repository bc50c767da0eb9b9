package migrations_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// What only a world on kube-apiserver has.

// collectedCluster starts a server of its own, since a dead webhook of any other test would stall the collector.
func collectedCluster(t *testing.T, flags ...string) *testcluster.Cluster {
	cluster, err := testcluster.StartWithCollector(flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	return cluster
}

func (w *world) kube() *kubernetes.Clientset { return kubernetes.NewForConfigOrDie(w.cluster.Config) }

// operator installs one, for the runs from now on to stop.
func (w *world) operator() (replicas func() int32) {
	var deployment appsv1.Deployment
	w.parse(`{metadata: {name: operator}, spec: {replicas: 2, selector: {matchLabels: {app: operator}},
  template: {metadata: {labels: {app: operator}}, spec: {containers: [{name: c, image: operator}]}}}}`, &deployment)
	deployments := w.kube().AppsV1().Deployments(w.options.Namespace)
	_, err := deployments.Create(w.Context(), &deployment, metav1.CreateOptions{})
	w.must(err)
	w.options.Stop = []string{"deployment/operator"}
	return func() int32 {
		scale, err := deployments.GetScale(w.Context(), "operator", metav1.GetOptions{})
		w.must(err)
		return scale.Spec.Replicas
	}
}
