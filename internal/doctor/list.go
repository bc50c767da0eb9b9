package doctor

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/kube"
)

type builtIn struct {
	kind     string
	resource schema.GroupVersionResource
}

// commonDependents are the resources that operators create and own.
var commonDependents = []builtIn{
	{"Deployment", schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}},
	{"StatefulSet", schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "statefulsets"}},
	{"DaemonSet", schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "daemonsets"}},
	{"Job", schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}},
	{"CronJob", schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "cronjobs"}},
	{"Pod", schema.GroupVersionResource{Version: "v1", Resource: "pods"}},
	{"Service", schema.GroupVersionResource{Version: "v1", Resource: "services"}},
	{"ConfigMap", schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}},
	{"Secret", schema.GroupVersionResource{Version: "v1", Resource: "secrets"}},
	{"PersistentVolumeClaim", schema.GroupVersionResource{Version: "v1", Resource: "persistentvolumeclaims"}},
}

func (e *exam) eachMetadata(ctx context.Context, resource schema.GroupVersionResource, namespace string, visit func(*metav1.PartialObjectMetadata)) error {
	return kube.EachTyped(ctx, e.client.Metadata.Resource(resource).Namespace(namespace).List, metav1.ListOptions{}, visit)
}

// tally counts objects and remembers the first few.
type tally struct {
	count int
	first []string
}

func (t *tally) add(object string) {
	if t.count++; len(t.first) < 3 {
		t.first = append(t.first, object)
	}
}

func (t *tally) String() string {
	text := strings.Join(t.first, ", ")
	if more := t.count - len(t.first); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func count[K comparable](tallies map[K]*tally, key K, object string) {
	if tallies[key] == nil {
		tallies[key] = &tally{}
	}
	tallies[key].add(object)
}
