package manifests

import (
	"errors"
	"fmt"
	"math"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/crdshift/crdshift/internal/webhook/certs"
)

const (
	defaultMetricsPort = 8080
	metricsPortName    = "metrics"
)

// WebhookOptions configure Webhook.
type WebhookOptions struct {
	Options
	Replicas int32
	// CertSecret, if set, is a TLS Secret that someone else keeps, such as
	// cert-manager. The webhook then has no access to the cluster.
	CertSecret string
	// OldCRDs, with AcceptOldWrites, add what Expand returns.
	OldCRDs           []*apiextensionsv1.CustomResourceDefinition
	ForceConflictsFor []string
	// HostNetwork is for a cluster whose API server cannot reach pods. The metrics then have the port after Port.
	HostNetwork bool
	// NetworkPolicy adds one that lets the webhook work, and Alerts the Prometheus Operator's objects.
	NetworkPolicy, Alerts bool
}

// served returns the names of the CRDs and of the configurations that are to call the webhook.
func (o WebhookOptions) served() (crds, configurations []string, _ error) {
	converted, crds := certs.Converted(o.Migrations, o.CRDs)
	admitted, configurations := certs.Admitted(o.Migrations, o.CRDs)
	switch {
	case len(crds) < len(converted):
		return nil, nil, fmt.Errorf("--crd has to hold the CRD of each kind that is converted: %v", converted)
	case !o.AcceptOldWrites && len(o.OldCRDs)+len(o.ForceConflictsFor) > 0:
		return nil, nil, errors.New("--old-crd and --force-conflicts-for go with --accept-old-writes")
	case !o.AcceptOldWrites && len(crds) == 0:
		return nil, nil, errors.New("no Migration goes from one version to another, so there is nothing to convert: to keep old manifests working, pass --accept-old-writes")
	case !o.AcceptOldWrites:
		return crds, nil, nil
	case len(configurations) == 0:
		return nil, nil, fmt.Errorf("--accept-old-writes needs a Migration within a version, and in --crd the CRD of each kind that has one: %v", admitted)
	}
	return crds, configurations, nil
}

// Webhook returns the conversion webhook's Deployment and all that goes with it.
func Webhook(o WebhookOptions) (*Bundle, error) {
	b, err := newBundle(o.Options, "conversion")
	if err != nil {
		return nil, err
	}
	if err := o.Migrations.Servable(); err != nil {
		return nil, err
	}
	crds, configurations, err := o.served()
	if err != nil {
		return nil, err
	}
	if o.Replicas < 1 {
		return nil, errors.New("--replicas has to be at least 1")
	}
	metricsPort, rollout := int32(defaultMetricsPort), appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}
	if o.HostNetwork { // a node has each port once, so an old pod has to make room
		metricsPort, rollout = b.Port+1, appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(1)), MaxSurge: new(intstr.FromInt32(0))}
	}
	switch {
	case b.Port == metricsPort || metricsPort > math.MaxUint16:
		return nil, fmt.Errorf("--port %d leaves the metrics no port: choose another", b.Port)
	case o.HostNetwork && o.NetworkPolicy:
		return nil, errors.New("--network-policy has no effect on a pod with --host-network: choose one")
	}
	pod := b.webhookPod(metricsPort)
	pod.Spec.HostNetwork = o.HostNetwork
	for _, manager := range o.ForceConflictsFor {
		pod.Spec.Containers[0].Args = append(pod.Spec.Containers[0].Args, literal("--force-conflicts-for="+manager))
	}
	if o.CertSecret == "" {
		b.keepCertificate(&pod.Spec, crds, configurations)
	} else {
		b.mountCertificate(&pod.Spec, o.CertSecret)
	}
	digest, err := b.addFiles(&pod.Spec)
	if err != nil {
		return nil, err
	}
	// The files are read once, so changing them has to roll the pods.
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "crdshift.dev/files", digest)

	meta, selector := b.meta(b.Namespace, b.Name), &metav1.LabelSelector{MatchLabels: b.selector()}
	service := b.service()
	service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: metricsPortName, Port: defaultMetricsPort, TargetPort: intstr.FromString(metricsPortName)})
	b.add(service, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: &o.Replicas, Selector: selector, Template: pod,
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &rollout},
	}}, &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: selector, MaxUnavailable: new(intstr.FromInt32(1)),
	}})
	if o.NetworkPolicy {
		b.add(b.networkPolicy(metricsPort, o.CertSecret == ""))
	}
	if o.Alerts {
		b.addAlerts()
	}
	if len(o.OldCRDs) > 0 {
		client := &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: b.Namespace, Name: b.Name}}
		return b, b.addExpansions(o.OldCRDs, client)
	}
	flags := "--webhook-service " + strings.Replace(b.Namespace, releaseNamespace, "NAMESPACE", 1) + "/" + b.Name
	if o.AcceptOldWrites {
		flags = "--accept-old-writes " + flags
	}
	b.Notes = append(b.Notes, fmt.Sprintf("once it runs, point the CRDs at it: crdshift migrate %s ...", flags))
	return b, nil
}

func (b *Bundle) webhookPod(metricsPort int32) corev1.PodTemplateSpec {
	pod := b.pod("serve", "--namespace", b.Namespace)
	probe := func(path string, period, failures int32) *corev1.Probe {
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromString(portName), Scheme: corev1.URISchemeHTTPS}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: failures}
	}
	c := &pod.Spec.Containers[0]
	c.Args = append(c.Args, "--listen="+b.listen(c), "--metrics-listen="+podAddress(metricsPort), "--shutdown-delay=10s")
	c.Ports = append(c.Ports, corev1.ContainerPort{Name: metricsPortName, ContainerPort: metricsPort})
	c.ReadinessProbe, c.LivenessProbe = probe("/readyz", 2, 5), probe("/healthz", 10, 6)
	// The delay, and then the minute that a review may take.
	pod.Spec.TerminationGracePeriodSeconds = new(int64(75))
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
		LabelSelector: &metav1.LabelSelector{MatchLabels: b.selector()},
	}}
	return pod
}

// keepCertificate ships the Secret empty, as RBAC cannot hold a create to one name.
func (b *Bundle) keepCertificate(pod *corev1.PodSpec, crds, configurations []string) {
	secret := certs.SecretName(b.Name)
	var injection []rbacv1.PolicyRule
	allow := func(group, resource string, names []string, verbs ...string) {
		if len(names) > 0 {
			injection = append(injection, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: names, Verbs: verbs})
		}
	}
	allow(apiextensionsv1.GroupName, "customresourcedefinitions", crds, "get", "watch", "patch")
	allow(admissionv1.GroupName, "mutatingwebhookconfigurations", configurations, "list", "watch", "update")
	b.addAccount(map[string][]rbacv1.PolicyRule{
		metav1.NamespaceAll: injection,
		b.Namespace:         {{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{secret}, Verbs: []string{"get", "update"}}},
	})
	b.add(&corev1.Secret{ObjectMeta: b.meta(b.Namespace, secret)})
	pod.Containers[0].Args = append(pod.Containers[0].Args, "--service="+b.Name)
}

func (b *Bundle) mountCertificate(pod *corev1.PodSpec, secret string) {
	b.addAccount(nil)
	pod.AutomountServiceAccountToken = new(false)
	dir := addVolume(pod, "tls", corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}})
	pod.Containers[0].Args = append(pod.Containers[0].Args, "--cert-dir="+dir)
}
