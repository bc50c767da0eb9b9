//go:build e2e

package manifests_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// node plays the kubelet and the workload controllers for one namespace, which
// enforces the restricted Pod Security level.
type node struct {
	*testing.T
	cluster   *testcluster.Cluster
	kube      kubernetes.Interface
	namespace string
	dir       string

	mu   sync.Mutex
	jobs []finishedJob
	// stoppedImages are those of the Deployments that it has seen at zero replicas.
	stoppedImages []string
}

type finishedJob struct {
	exitCode                int
	log, terminationMessage string
}

func newNode(t *testing.T, namespace string) *node {
	t.Parallel()
	c := testcluster.Shared(t)
	config := rest.CopyConfig(c.Config)
	config.WarningHandler = rest.NoWarnings{}
	n := &node{T: t, cluster: c, kube: kubernetes.NewForConfigOrDie(config), namespace: namespace, dir: t.TempDir()}
	c.Namespace(t, namespace)
	n.sh("kubectl label namespace $NS pod-security.kubernetes.io/enforce=restricted")
	return n
}

func (n *node) script(text string) string {
	return fmt.Sprintf("NS=%s IMAGE=registry.example.com/crdshift:test; cd %q; %s", n.namespace, n.dir, text)
}

func (n *node) sh(script string) string {
	n.Helper()
	return n.cluster.Run(n, n.script(script))
}

// copy copies a directory's files, with a group of the namespace's own.
func (n *node) copy(dir string) {
	n.sh(fmt.Sprintf(`cp -R %q/. .; find . -name '*.yaml' -exec sed -i.bak "s/example\.com/$NS.example.com/" {} +; find . -name '*.bak' -delete`, must(filepath.Abs(dir))))
}

// container returns the process of a pod: its own command line, its ConfigMaps
// under root, and its service account's token. An image's entry point is the binary.
func (n *node) container(ctx context.Context, template corev1.PodTemplateSpec, root, ip string) (*exec.Cmd, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-"}, Spec: template.Spec}
	if _, err := n.kube.CoreV1().Pods(n.namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return nil, err
	}
	c := template.Spec.Containers[0]
	replacements := []string{c.TerminationMessagePath, filepath.Join(root, "termination-log")}
	for _, env := range c.Env {
		if env.ValueFrom.FieldRef.FieldPath == "status.podIP" {
			replacements = append(replacements, "$("+env.Name+")", ip)
		}
	}
	for _, mount := range c.VolumeMounts {
		replacements = append(replacements, mount.MountPath, filepath.Join(root, mount.Name))
	}
	for _, volume := range template.Spec.Volumes {
		if err := n.project(ctx, volume.Projected, filepath.Join(root, volume.Name)); err != nil {
			return nil, err
		}
	}
	config, err := n.cluster.AsServiceAccount(ctx, n.namespace, template.Spec.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, testcluster.Binary(n))
	for _, arg := range c.Args {
		cmd.Args = append(cmd.Args, strings.NewReplacer(replacements...).Replace(arg))
	}
	cmd.Dir, cmd.Env = root, []string{"KUBECONFIG=" + filepath.Join(root, "kubeconfig")}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd, testcluster.WriteKubeconfig(filepath.Join(root, "kubeconfig"), config, "")
}

// project lays files out as a kubelet does: links into a hidden directory.
func (n *node) project(ctx context.Context, volume *corev1.ProjectedVolumeSource, dir string) error {
	files := map[string][]byte{}
	for _, source := range volume.Sources {
		configMap, err := n.kube.CoreV1().ConfigMaps(n.namespace).Get(ctx, source.ConfigMap.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		maps.Copy(files, configMap.BinaryData)
	}
	if err := os.MkdirAll(filepath.Join(dir, "..data"), 0o700); err != nil {
		return err
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, "..data", name), data, 0o400); err != nil {
			return err
		}
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// runWorkloads runs each Job, and reports each Deployment as rolled out, until the test ends.
func (n *node) runWorkloads() {
	var loops sync.WaitGroup
	n.Cleanup(loops.Wait)
	for _, sync := range []func(context.Context) error{n.syncJobs, n.syncDeployments} {
		loops.Go(func() {
			wait.UntilWithContext(n.Context(), func(ctx context.Context) {
				if err := sync(ctx); err != nil && ctx.Err() == nil {
					n.Errorf("playing the kubelet: %v", err)
					<-ctx.Done()
				}
			}, 100*time.Millisecond)
		})
	}
}

func (n *node) syncJobs(ctx context.Context) error {
	client := n.kube.BatchV1().Jobs(n.namespace)
	jobs, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, job := range jobs.Items {
		if job.Status.StartTime != nil {
			continue
		}
		root, started := n.TempDir(), metav1.Now()
		cmd, err := n.container(ctx, job.Spec.Template, root, "")
		if err != nil {
			return err
		}
		log, _ := cmd.CombinedOutput()
		message, _ := os.ReadFile(filepath.Join(root, "termination-log"))
		n.Logf("%v\n%s", cmd.Args[1:], log)
		n.mu.Lock()
		n.jobs = append(n.jobs, finishedJob{cmd.ProcessState.ExitCode(), string(log), string(message)})
		n.mu.Unlock()

		job.Status = batchv1.JobStatus{StartTime: &started, Failed: 1}
		conditions := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
		if cmd.ProcessState.Success() {
			job.Status = batchv1.JobStatus{StartTime: &started, CompletionTime: new(metav1.Now()), Succeeded: 1}
			conditions = []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
		}
		for _, condition := range conditions {
			job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: condition, Status: corev1.ConditionTrue})
		}
		if _, err := client.UpdateStatus(ctx, &job, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) syncDeployments(ctx context.Context) error {
	client := n.kube.AppsV1().Deployments(n.namespace)
	deployments, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, d := range deployments.Items {
		if d.Status.ObservedGeneration == d.Generation {
			continue
		}
		if *d.Spec.Replicas == 0 {
			n.mu.Lock()
			n.stoppedImages = append(n.stoppedImages, d.Spec.Template.Spec.Containers[0].Image)
			n.mu.Unlock()
		}
		status := fmt.Appendf(nil, `{"status":{"observedGeneration":%d,"replicas":%[2]d,"updatedReplicas":%[2]d,"readyReplicas":%[2]d,"availableReplicas":%[2]d,
			"conditions":[{"type":%q,"status":"True"},{"type":%q,"status":"True","reason":"NewReplicaSetAvailable"}]}}`,
			d.Generation, *d.Spec.Replicas, appsv1.DeploymentAvailable, appsv1.DeploymentProgressing)
		if _, err := client.Patch(ctx, d.Name, types.MergePatchType, status, metav1.PatchOptions{}, "status"); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) lastJob() finishedJob {
	n.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.jobs) == 0 {
		n.Fatal("no Job has run")
	}
	return n.jobs[len(n.jobs)-1]
}

func (n *node) want(script, want string) {
	n.Helper()
	if got := n.sh(script); got != want {
		n.Errorf("%s\n got: %s\nwant: %s", script, got, want)
	}
}
