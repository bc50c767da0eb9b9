package manifests

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// pod returns a template that meets the restricted Pod Security level. It names
// no user, so that OpenShift can choose one; the image's own is not root.
func (b *Bundle) pod(args ...string) corev1.PodTemplateSpec {
	spec := corev1.PodSpec{
		ServiceAccountName: b.Name,
		NodeSelector:       labels.Merge(labels.Set{corev1.LabelOSStable: "linux"}, b.custom.nodeSelector),
		Tolerations:        b.custom.tolerations,
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name:      "crdshift",
			Image:     b.Image,
			Args:      args,
			Resources: b.custom.resources,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				ReadOnlyRootFilesystem:   new(true),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}},
	}
	if target := b.memoryTarget(); target != "" {
		spec.Containers[0].Env = []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: target}}
	}
	for _, name := range b.PullSecrets {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	return corev1.PodTemplateSpec{ObjectMeta: b.meta("", ""), Spec: spec}
}

// addAccount adds the service account and its rules, by namespace: "" is the whole cluster.
func (b *Bundle) addAccount(rules map[string][]rbacv1.PolicyRule) {
	b.add(&corev1.ServiceAccount{ObjectMeta: b.meta(b.Namespace, b.Name)})
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		meta := b.meta(namespace, b.Name)
		if namespace != metav1.NamespaceAll && namespace != b.Namespace {
			meta.Name += "-stop" // under Helm the two may turn out to be one namespace
		}
		b.addRole(meta, rules[namespace])
	}
}

// addRole binds rules to the service account, in the namespace of meta or with none in the whole cluster.
func (b *Bundle) addRole(meta metav1.ObjectMeta, rules []rbacv1.PolicyRule) {
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: b.Namespace, Name: b.Name}}
	role := func(kind string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: meta.Name}
	}
	if meta.Namespace == metav1.NamespaceAll {
		b.add(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role("ClusterRole")})
	} else {
		b.add(&rbacv1.Role{ObjectMeta: meta, Rules: rules}, &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role("Role")})
	}
}

// literal returns an argument that the kubelet passes on as it is. That would expand $(NAME), and reads $$ as $.
func literal(argument string) string { return strings.ReplaceAll(argument, "$", "$$") }
