package doctor

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
)

// call is how the API server reaches a webhook. service is empty for a URL.
type call struct {
	service  types.NamespacedName
	port     *int32
	caBundle []byte
}

// fault is why a call cannot succeed.
type fault struct {
	cause, advice, cure string
	evidence            []string

	noService, noEndpoints bool
	// onlyPort is set where the call names a port that the Service lacks, and it has just this one.
	onlyPort int32
	// podLabels are those that the webhook's pods have or would have, as far as is known.
	podLabels map[string]string
}

// backend is a Service, nil if there is none, and the names of its ports that have a ready endpoint.
type backend struct {
	service    *corev1.Service
	readyPorts []string
}

// diagnose returns what is wrong with a call, or nil if it sees nothing.
func (e *exam) diagnose(ctx context.Context, c call, code Code) *fault {
	if c.service.Name != "" {
		b, err := e.backend(ctx, c.service)
		if e.skip(err, code); err == nil {
			if f := e.diagnoseService(ctx, c, b, code); f != nil {
				return f
			}
		}
	}
	if cause := badBundle(c, e.now); cause != "" {
		return &fault{cause: cause, advice: "See to whatever injects the CA: cert-manager's cainjector, or the webhook's own pods."}
	}
	return nil
}

func (e *exam) diagnoseService(ctx context.Context, c call, b *backend, code Code) *fault {
	if b.service == nil {
		return &fault{noService: true, cause: fmt.Sprintf("Service %s does not exist", c.service), advice: "Install the webhook's Service and pods again."}
	}
	if b.service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	port, ports := ptr.Deref(c.port, 443), b.service.Spec.Ports
	i := slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return p.Port == port })
	if i < 0 {
		f := &fault{cause: fmt.Sprintf("Service %s has no port %d", c.service, port), advice: "Make the webhook and the Service agree on the port."}
		for _, p := range ports {
			f.evidence = append(f.evidence, fmt.Sprintf("the Service has port %d", p.Port))
		}
		if len(ports) == 1 {
			f.onlyPort = ports[0].Port
		}
		return f
	}
	if slices.Contains(b.readyPorts, ports[i].Name) {
		return nil
	}
	f := &fault{noEndpoints: true, cause: fmt.Sprintf("Service %s has no ready endpoint", c.service), advice: "Get its pods running and ready."}
	e.skip(e.explainPods(ctx, b.service, f), code)
	return f
}

func (e *exam) backend(ctx context.Context, name types.NamespacedName) (*backend, error) {
	if b := e.backends[name]; b != nil {
		return b, nil
	}
	b := &backend{}
	service, err := e.kube.CoreV1().Services(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err == nil {
		b.service = service
		b.readyPorts, err = e.readyPorts(ctx, name)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	e.backends[name] = b
	return b, nil
}

func (e *exam) readyPorts(ctx context.Context, service types.NamespacedName) (ports []string, _ error) {
	found := false
	own := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name}
	err := each(ctx, e.kube.DiscoveryV1().EndpointSlices(service.Namespace).List, own, func(slice *discoveryv1.EndpointSlice) {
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
	endpoints, err := e.kube.CoreV1().Endpoints(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
	if denied(err) {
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

func badBundle(c call, now time.Time) string {
	if len(c.caBundle) == 0 {
		if c.service.Name == "" {
			return "" // a URL can have a public certificate
		}
		return "its caBundle is empty"
	}
	bundle, err := certutil.ParseCertsPEM(c.caBundle)
	if err != nil {
		return "its caBundle holds no PEM certificate"
	}
	if slices.ContainsFunc(bundle, func(ca *x509.Certificate) bool { return now.After(ca.NotBefore) && now.Before(ca.NotAfter) }) {
		return ""
	}
	last := bundle[len(bundle)-1]
	return fmt.Sprintf("no certificate in its caBundle is valid now: the last is for %s to %s", last.NotBefore.Format(time.RFC3339), last.NotAfter.Format(time.RFC3339))
}
