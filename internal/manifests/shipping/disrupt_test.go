//go:build node

package shipping

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A run has only seconds left once it writes, so these start no shell and no kubectl.

// jobPod is the running pod of a hook.
type jobPod struct{ name, container string }

// runningHook returns the zero value if there is none.
func (p *project) runningHook() (running jobPod) {
	pods, _ := p.list("", "v1", "pods", "app.kubernetes.io/component=migrate")
	for _, pod := range pods {
		statuses, _, _ := unstructured.NestedSlice(pod.Object, "status", "containerStatuses")
		if phase, _, _ := unstructured.NestedString(pod.Object, "status", "phase"); phase == "Running" {
			id, _, _ := unstructured.NestedString(statuses[0].(map[string]any), "containerID")
			running = jobPod{pod.GetName(), strings.TrimPrefix(id, "containerd://")}
		}
	}
	return running
}

// progress rises when a run begins to rewrite: with each page in its backup. A run through the webhook
// is over too soon after that, so there the hold counts, which only the post hook installs.
func (p *project) progress() int {
	if p.change == kept {
		policies := client.Resource(admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies"))
		if _, err := policies.Get(p.Context(), "crdshift-hold-caches."+p.name+".example.com", metav1.GetOptions{}); err != nil {
			return 0
		}
		return 1
	}
	parts, _ := p.list("", "v1", "secrets", "crdshift.dev/part")
	return len(slices.DeleteFunc(parts, func(part unstructured.Unstructured) bool { return !strings.Contains(part.GetName(), "objects") }))
}

// disrupt does something to the pod of an upgrade that has begun to rewrite. It returns what command prints.
func (p *project) disrupt(command string, do func(jobPod)) (out string, err error) {
	p.Helper()
	before, ended := p.progress(), make(chan struct{})
	go func() {
		defer close(ended)
		out, err = p.try(command)
	}()
	for {
		if p.progress() > before {
			if pod := p.runningHook(); pod.name != "" {
				do(pod)
				break
			}
		}
		select {
		case <-ended:
			p.Fatalf("%s has ended undisturbed: %v\n%s", command, err, out)
		case <-time.After(50 * time.Millisecond):
		}
	}
	<-ended
	return out, err
}

// survives is disrupt for an upgrade that has to succeed all the same, with a second pod.
func (p *project) survives(do func(jobPod)) {
	p.Helper()
	countPods := func() (n int) {
		_, _ = fmt.Sscan(p.sh("kubectl get -n $NS events --field-selector reason=Started -o name | grep -c /migrate-"), &n)
		return n
	}
	before := countPods()
	if out, err := p.disrupt(upgrade, do); err != nil {
		p.Fatalf("%v\n%s", err, out)
	}
	if started := countPods() - before; started != 3 {
		p.Fatalf("want the pods of two hooks and one more, got %d", started)
	}
	p.wantRelease(p.new)
}

func (p *project) evict(pod jobPod) {
	eviction := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": map[string]any{"name": pod.name}}}
	pods := client.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(p.name)
	if _, err := pods.Create(p.Context(), eviction, metav1.CreateOptions{}, "eviction"); err != nil {
		p.Fatal(err)
	}
}

func (p *project) ctr(args ...string) {
	if out, err := exec.Command("ctr", append([]string{"tasks"}, args...)...).CombinedOutput(); err != nil {
		p.Fatalf("%v\n%s", err, out)
	}
}
