package manifests

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// networkPolicy lets the webhook work in a namespace that denies all traffic. It names no peer, since
// no selector matches the API server. callsAPI is true if the webhook keeps its own certificate.
func (b *Bundle) networkPolicy(metricsPort int32, callsAPI bool) *networkingv1.NetworkPolicy {
	tcp := func(numbers ...int32) (ports []networkingv1.NetworkPolicyPort) {
		for _, number := range numbers {
			ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(number))})
		}
		return ports
	}
	spec := networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: b.selector()},
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress:     []networkingv1.NetworkPolicyIngressRule{{Ports: tcp(b.Port, metricsPort)}},
	}
	if callsAPI { // on whatever port that listens
		spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		spec.Egress = []networkingv1.NetworkPolicyEgressRule{{}}
	}
	return &networkingv1.NetworkPolicy{ObjectMeta: b.meta(b.Namespace, b.Name), Spec: spec}
}
