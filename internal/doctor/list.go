package doctor

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
)

const pageSize = 250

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

// each visits a list of Items with about two pages in memory. A resource that
// the server does not have is an empty list.
func each[Item, List runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), o metav1.ListOptions, visit func(Item)) error {
	pages := pager.ListPager{
		PageSize: pageSize,
		PageFn:   func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return list(ctx, o) },
	}
	err := pages.EachListItem(ctx, o, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (e *exam) eachMetadata(ctx context.Context, resource schema.GroupVersionResource, namespace string, visit func(*metav1.PartialObjectMetadata)) error {
	return each(ctx, e.metadata.Resource(resource).Namespace(namespace).List, metav1.ListOptions{}, visit)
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
