package doctor

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/kube"
)

type objectKey struct {
	kind            schema.GroupKind
	namespace, name string
}

// refusalEvent is an Event in which an operator quotes the API server's refusal of a write.
type refusalEvent struct {
	time    time.Time
	message string
	// field is status if a refused path starts with that, and else the start of the first path.
	field string
}

// invalidObject matches such as: Widget.example.com "a" is invalid: status.parts: Required value.
var invalidObject = regexp.MustCompile(`(\w+)\.([a-z0-9.-]+) "([^"]+)" is invalid: (?:\[.*, (status)|\[?([\w-]+))[.:\[]`)

func (e *exam) loadRefusalEvents(ctx context.Context) error {
	e.refusalEvents = map[objectKey][]refusalEvent{}
	warnings := metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning}
	return kube.EachTyped(ctx, e.client.CoreV1().Events(metav1.NamespaceAll).List, warnings, func(event *corev1.Event) {
		match := invalidObject.FindStringSubmatch(event.Message)
		if match == nil {
			return
		}
		key := objectKey{schema.GroupKind{Group: match[2], Kind: match[1]}, event.InvolvedObject.Namespace, match[3]}
		e.refusalEvents[key] = append(e.refusalEvents[key], refusalEvent{lastSeen(event), event.Message, cmp.Or(match[4], match[5])})
	})
}

// lastStatusRefusal returns the latest of the events that is about the status, or a zero one.
func lastStatusRefusal(events []refusalEvent, validation *apiextensionsv1.CustomResourceValidation) (last refusalEvent) {
	for _, event := range events {
		if event.time.After(last.time) && isOfStatus(event.field, validation) {
			last = event
		}
	}
	return last
}

// isOfStatus allows for older API servers, such as 1.29, whose paths start inside the status.
func isOfStatus(field string, validation *apiextensionsv1.CustomResourceValidation) bool {
	if field == "status" {
		return true
	}
	if validation == nil || validation.OpenAPIV3Schema == nil {
		return false
	}
	root := validation.OpenAPIV3Schema
	_, atRoot := root.Properties[field]
	_, inStatus := root.Properties["status"].Properties[field]
	return inStatus && !atRoot && field != "metadata"
}

// lastSeen is in whole seconds, as the times in managedFields are. Each of the two
// Event APIs fills in other fields.
func lastSeen(event *corev1.Event) time.Time {
	series := cmp.Or(event.Series, &corev1.EventSeries{})
	times := []time.Time{event.CreationTimestamp.Time, event.LastTimestamp.Time, series.LastObservedTime.Time}
	return slices.MaxFunc(times, time.Time.Compare).Truncate(time.Second)
}
