package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// StartWithCollector starts the full server, and beside it kube-controller-manager's garbage
// collector. That looks for new kinds every 30 seconds: see AwaitCollector.
func StartWithCollector(flags ...string) (*Cluster, error) {
	c, err := StartFull(flags...)
	if err != nil {
		return nil, err
	}
	collector := exec.Command(filepath.Join(c.BinDir, "kube-controller-manager"), "--kubeconfig", c.Kubeconfig,
		"--controllers=garbagecollector", "--leader-elect=false", "--secure-port=0", "--bind-address=127.0.0.1")
	if showLogs() {
		collector.Stderr = os.Stderr
	}
	if err := collector.Start(); err != nil {
		c.Stop()
		return nil, fmt.Errorf("starting the garbage collector: %w", err)
	}
	c.onStop(func() { _ = errors.Join(collector.Process.Kill(), collector.Wait()) }) // it ends by that signal
	return c, nil
}

// AwaitCollector makes a dependent of an owner that does not exist, and waits until the garbage
// collector has deleted it. By then that knows the owner's kind, and has seen every earlier dependent.
func (c *Cluster) AwaitCollector(tb testing.TB, apiVersion, kind string) {
	tb.Helper()
	configMaps := corev1client.NewForConfigOrDie(c.Config).ConfigMaps(metav1.NamespaceDefault)
	owner := metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: "absent", UID: uuid.NewUUID()}
	orphan := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "orphan-", OwnerReferences: []metav1.OwnerReference{owner}}}
	orphan, err := configMaps.Create(tb.Context(), orphan, metav1.CreateOptions{})
	if err != nil {
		tb.Fatal(err)
	}
	err = wait.PollUntilContextTimeout(tb.Context(), 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		_, err := configMaps.Get(ctx, orphan.Name, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
	if err != nil {
		tb.Fatalf("the garbage collector has not deleted an orphan of %s %s: %v", apiVersion, kind, err)
	}
}
