//go:build e2e

package manifests_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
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

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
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
	// helm is the program that scripts call by that name: helm, which is Helm 4, or helm3.
	helm string
	// running is the process of the latest pod of a Job.
	running atomic.Pointer[os.Process]

	mu   sync.Mutex
	jobs []finishedJob
	// stoppedImages are those of the Deployments that it has seen at zero replicas.
	stoppedImages []string
}

// killed is the exit status of a process that a signal has ended.
const killed = -1

type finishedJob struct {
	exitCode                int
	log, terminationMessage string
}

func newNode(t *testing.T, namespace string) *node {
	t.Parallel()
	c := testcluster.Shared(t)
	config := rest.CopyConfig(c.Config)
	config.WarningHandler = rest.NoWarnings{}
	n := &node{T: t, cluster: c, kube: kubernetes.NewForConfigOrDie(config), namespace: namespace, dir: t.TempDir(), helm: "helm"}
	c.Namespace(t, namespace)
	n.sh("kubectl label namespace $NS pod-security.kubernetes.io/enforce=restricted")
	return n
}

func (n *node) script(text string) string {
	return fmt.Sprintf(`helm() { command %s "$@"; }; NS=%s IMAGE=registry.example.com/crdshift:test; cd %q; %s`, n.helm, n.namespace, n.dir, text)
}

func (n *node) sh(script string) string {
	n.Helper()
	return n.cluster.Run(n, n.script(script))
}

// copy copies a directory's files, with a group of the namespace's own.
func (n *node) copy(dir string) {
	n.sh(fmt.Sprintf(`cp -R %q/. .; find . -name '*.yaml' -exec sed -i.bak "s/example\.com/$NS.example.com/" {} +; find . -name '*.bak' -delete`, must(filepath.Abs(dir))))
}

// podIP returns a loopback address for one pod, outside the Services' range.
func podIP() string { return fmt.Sprintf("127.97.%d.%d", rand.IntN(256), 1+rand.IntN(254)) }

// container returns the process of a pod: its own command line, its ConfigMaps
// under root, and its service account's token. An image's entry point is the binary.
func (n *node) container(ctx context.Context, template corev1.PodTemplateSpec, root, ip string) (*exec.Cmd, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-", Labels: template.Labels, Annotations: template.Annotations}, Spec: template.Spec}
	if _, err := n.kube.CoreV1().Pods(n.namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return nil, err
	}
	c := template.Spec.Containers[0]
	replacements := []string{c.TerminationMessagePath, filepath.Join(root, "termination-log")}
	for _, env := range c.Env {
		if env.ValueFrom != nil && env.ValueFrom.FieldRef.FieldPath == "status.podIP" {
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
	return cmd, testcluster.WriteKubeconfig(filepath.Join(root, "kubeconfig"), config, n.namespace)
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
		started := metav1.Now()
		exitCode, err := n.runPods(ctx, job.Spec)
		if err != nil {
			return err
		}
		job.Status = batchv1.JobStatus{StartTime: &started, Failed: 1}
		conditions := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
		if exitCode == 0 {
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

// runPods runs a Job's pod, and another for each that is killed. It returns the last exit status.
func (n *node) runPods(ctx context.Context, job batchv1.JobSpec) (exitCode int, _ error) {
	if policy := job.PodReplacementPolicy; policy == nil || *policy != batchv1.Failed {
		return 0, errors.New("the Job could have two pods at once")
	}
	var endpoints atomic.Pointer[[]replica]
	endpoints.Store(&[]replica{})
	targetPort, err := n.exposeJob(ctx, &job.Template, &endpoints)
	if err != nil {
		return 0, err
	}
	for range *job.BackoffLimit + 1 {
		ip := podIP()
		endpoints.Store(&[]replica{{address: fmt.Sprintf("%s:%d", ip, targetPort)}})
		if exitCode, err = n.runPod(ctx, job.Template, ip); err != nil || exitCode != killed {
			break
		}
	}
	return exitCode, err
}

func (n *node) runPod(ctx context.Context, template corev1.PodTemplateSpec, ip string) (exitCode int, _ error) {
	root := n.TempDir()
	cmd, err := n.container(ctx, template, root, ip)
	if err != nil {
		return 0, err
	}
	var log strings.Builder
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	n.running.Store(cmd.Process)
	_ = cmd.Wait() // the exit status says it all
	message, _ := os.ReadFile(filepath.Join(root, "termination-log"))
	n.Logf("%v\n%s", cmd.Args[1:], &log)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.jobs = append(n.jobs, finishedJob{cmd.ProcessState.ExitCode(), log.String(), string(message)})
	return cmd.ProcessState.ExitCode(), nil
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
		if err := n.addReplicaSet(ctx, &d); err != nil {
			return err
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

// addReplicaSet gives a Deployment one that is ready, which is what Helm 3 waits for.
func (n *node) addReplicaSet(ctx context.Context, d *appsv1.Deployment) error {
	client := n.kube.AppsV1().ReplicaSets(n.namespace)
	if err := client.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)}); err != nil {
		return err
	}
	owner := metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))
	set, err := client.Create(ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name, Labels: d.Spec.Template.Labels, OwnerReferences: []metav1.OwnerReference{*owner}},
		Spec:       appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	set.Status = appsv1.ReplicaSetStatus{ObservedGeneration: set.Generation, Replicas: *d.Spec.Replicas, ReadyReplicas: *d.Spec.Replicas}
	_, err = client.UpdateStatus(ctx, set, metav1.UpdateOptions{})
	return err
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

func (n *node) wantInLog(text string) {
	n.Helper()
	if log := n.lastJob().log; !strings.Contains(log, text) {
		n.Errorf("want %q in:\n%s", text, log)
	}
}
