package run

import (
	"context"
	"fmt"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

const (
	// eventTime bounds what a run spends on an Event, or on asking who it is.
	eventTime = 2 * time.Second
	// maxMessage is the API server's limit on an Event's.
	maxMessage = 1024
)

// Event writes one on a CRD, which may be nil. A user who may not, does without.
func (r *Run) Event(ctx context.Context, c *apiextensionsv1.CustomResourceDefinition, eventType, reason, message string) {
	if c == nil || r.LostLock() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), eventTime)
	defer cancel()
	now := metav1.Now()
	event := corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("crdshift.%x.%.8s", now.UnixNano(), c.UID)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition", Name: c.Name, UID: c.UID,
		},
		Type: eventType, Reason: reason, Message: fmt.Sprintf("%.*s", maxMessage, message),
		Source: corev1.EventSource{Component: marks.FieldManager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	// Those of an object with no namespace have to be in this one.
	path := kube.Path(corev1.SchemeGroupVersion.WithResource("events"), metav1.NamespaceDefault, "")
	_ = r.Client.Call(ctx, kube.Request{Method: http.MethodPost, Path: path}, event, nil)
}

// User returns the name by which the API server knows the run, or "".
func (r *Run) User(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, eventTime)
	defer cancel()
	var review authenticationv1.SelfSubjectReview
	path := kube.Path(authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews"), "", "")
	_ = r.unguarded.Call(ctx, kube.Request{Method: http.MethodPost, Path: path}, struct{}{}, &review) // it is only shown
	return review.Status.UserInfo.Username
}
