package marks

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Workload is a stopped operator and the size that it had.
type Workload struct {
	Namespace string `json:"namespace"`
	// Resource is "deployments" or "statefulsets".
	Resource string `json:"resource"`
	Name     string `json:"name"`
	Replicas int32  `json:"replicas"`
	// Release is what it ran when it was stopped, as ReleaseOf gives it. Earlier releases of crdshift did not note that.
	Release string `json:"release,omitempty"`
	// ByRollback is true if only a rollback has stopped it, so that Release is the newer one.
	ByRollback bool `json:"byRollback,omitempty"`
}

// Is reports whether both name the same workload.
func (w Workload) Is(other Workload) bool {
	return w.Namespace == other.Namespace && w.Resource == other.Resource && w.Name == other.Name
}

// StartCommand is the command line that starts the workload again.
func (w Workload) StartCommand() string {
	return fmt.Sprintf("kubectl scale -n %s %s/%s --replicas=%d", w.Namespace, w.Resource, w.Name, w.Replicas)
}

// releaseLabels tell two releases of a workload apart whose images have the same tag.
var releaseLabels = []string{"app.kubernetes.io/version", "helm.sh/chart"}

// ReleaseOf returns what tells one release of a workload from another: its images, and the labels that name a release.
func ReleaseOf(labels map[string]string, pod corev1.PodSpec) string {
	var words []string
	for _, container := range pod.Containers {
		words = append(words, container.Image)
	}
	for _, key := range releaseLabels {
		if value := labels[key]; value != "" {
			words = append(words, value)
		}
	}
	return strings.Join(words, " ")
}

// ReleaseInCEL returns ReleaseOf as an expression about an object.
func ReleaseInCEL(object string) string {
	var values []string
	for _, key := range releaseLabels {
		values = append(values, fmt.Sprintf(`%s.metadata.?labels[?%q].orValue("")`, object, key))
	}
	return fmt.Sprintf(`(%s.spec.template.spec.containers.map(c, c.image) + [%s].filter(v, v != "")).map(v, string(v)).join(" ")`, object, strings.Join(values, ", "))
}
