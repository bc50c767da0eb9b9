package hazard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/crdshift/crdshift/internal/kube"
)

const defaultPort = 443

// Call is how the API server reaches a webhook. Service is empty for a URL.
type Call struct {
	Service  types.NamespacedName
	Port     int32
	CABundle []byte
}

// ConversionCall returns the Call of a conversion webhook.
func ConversionCall(client *apiextensionsv1.WebhookClientConfig) Call {
	c := Call{CABundle: client.CABundle}
	if service := client.Service; service != nil {
		c.Service, c.Port = types.NamespacedName{Namespace: service.Namespace, Name: service.Name}, ptr.Deref(service.Port, defaultPort)
	}
	return c
}

// Fault is why a Call cannot succeed.
type Fault struct {
	Cause, Advice, Command string
	Evidence               []string

	NoService, NoEndpoints bool
	// PodLabels are those that the webhook's pods have or would have, as far as is known.
	PodLabels map[string]string
	// onlyPort is set where the call names a port that the Service lacks, and it has just this one.
	onlyPort int32
}

// Diagnose returns what is wrong with a call, or nil if it sees nothing. It goes by the
// Service, its endpoints and the caBundle, as far as it may read them, and dials nothing.
func (c *Cluster) Diagnose(ctx context.Context, call Call) (f *Fault, unchecked error) {
	if call.Service.Name != "" {
		var service *corev1.Service
		if service, f, unchecked = c.service(ctx, call); service != nil {
			f, unchecked = c.diagnoseEndpoints(ctx, service, call.Port)
		}
	}
	if cause := badBundle(call, time.Now()); f == nil && cause != "" {
		f = &Fault{Cause: cause, Advice: injectorAdvice}
	}
	return f, unchecked
}

// service returns one of the three: a Service that can take the call, why there is none, or why that is unknown.
func (c *Cluster) service(ctx context.Context, call Call) (*corev1.Service, *Fault, error) {
	service, err := c.Client.CoreV1().Services(call.Service.Namespace).Get(ctx, call.Service.Name, metav1.GetOptions{})
	if namesObject(err, call.Service.Name) {
		return nil, &Fault{NoService: true, Cause: fmt.Sprintf("Service %s does not exist", call.Service), Advice: "Install the webhook's Service and pods."}, nil
	}
	if err != nil {
		return nil, nil, err
	}
	ports := service.Spec.Ports
	if service.Spec.Type == corev1.ServiceTypeExternalName || slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return p.Port == call.Port }) {
		return service, nil, nil
	}
	f := &Fault{Cause: fmt.Sprintf("Service %s has no port %d", call.Service, call.Port), Advice: "Make the webhook and the Service agree on the port."}
	for _, p := range ports {
		f.Evidence = append(f.Evidence, fmt.Sprintf("the Service has port %d", p.Port))
	}
	if len(ports) == 1 {
		f.onlyPort = ports[0].Port
	}
	return nil, f, nil
}

// namesObject tells the 404 for a missing object from that of a server which lacks the whole resource.
func namesObject(err error, name string) bool {
	if !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name
}

func (c *Cluster) diagnoseEndpoints(ctx context.Context, service *corev1.Service, port int32) (*Fault, error) {
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil, nil
	}
	name := types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
	ready, err := c.readyPorts(ctx, name)
	if err != nil || slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port && slices.Contains(ready, p.Name) }) {
		return nil, err
	}
	f := &Fault{NoEndpoints: true, Cause: fmt.Sprintf("Service %s has no ready endpoint", name), Advice: "Get its pods running and ready."}
	return f, c.explainPods(ctx, service, f)
}

func (c *Cluster) readyPorts(ctx context.Context, service types.NamespacedName) (ports []string, _ error) {
	found := false
	own := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name}
	err := kube.EachTyped(ctx, c.Client.DiscoveryV1().EndpointSlices(service.Namespace).List, own, func(slice *discoveryv1.EndpointSlice) {
		found = true
		if slices.ContainsFunc(slice.Endpoints, func(p discoveryv1.Endpoint) bool { return ptr.Deref(p.Conditions.Ready, true) }) {
			for _, port := range slice.Ports {
				ports = append(ports, ptr.Deref(port.Name, ""))
			}
		}
	})
	if err != nil || found {
		return ports, err
	}
	// Older API servers route by Endpoints, which nothing may have mirrored.
	endpoints, err := c.Client.CoreV1().Endpoints(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return nil, nil // the slices have answered
	}
	if err != nil {
		return nil, err
	}
	for _, subset := range endpoints.Subsets {
		for _, port := range subset.Ports {
			if len(subset.Addresses) > 0 {
				ports = append(ports, port.Name)
			}
		}
	}
	return ports, nil
}
