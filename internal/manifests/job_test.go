package manifests_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	certutil "k8s.io/client-go/util/cert"

	"github.com/crdshift/crdshift/internal/manifests"
	"github.com/crdshift/crdshift/internal/migrate/rbac"
)

func jobPod(b *manifests.Bundle) corev1.PodTemplateSpec {
	return objectsOf[*batchv1.Job](b)[0].Spec.Template
}

// emitting returns options whose Migration emits one object of each "APIVERSION KIND".
func emitting(t *testing.T, kinds ...string) manifests.Options {
	text := "apiVersion: crdshift.dev/v1alpha1\nkind: Migration\nmetadata: {name: m}\nspec:\n  group: example.com\n  kind: Widget\n  from: v1\n  to: v1\n  steps:\n"
	for _, kind := range kinds {
		apiVersion, kind, _ := strings.Cut(kind, " ")
		text += fmt.Sprintf("  - emit: \"{'apiVersion': '%s', 'kind': '%s', 'metadata': {'name': 'a'}}\"\n", apiVersion, kind)
	}
	path := filepath.Join(t.TempDir(), "migration.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return options(path)
}

func TestTheJobHostsAWebhookOnlyIfAsked(t *testing.T) {
	for name, c := range map[string]struct {
		manifests.JobOptions
		hosts bool
	}{
		"--host-webhook":    {manifests.JobOptions{Options: options(), HostWebhook: true}, true},
		"across versions":   {manifests.JobOptions{Options: options()}, false},
		"within a version":  {manifests.JobOptions{Options: emitting(t, "v1 ConfigMap")}, false},
		"no Migration":      {manifests.JobOptions{Options: manifests.Options{Image: "a", CRDs: options().CRDs}}, false},
		"--webhook-service": {manifests.JobOptions{Options: options(), WebhookService: "a/b"}, false},
		"--webhook-url":     {manifests.JobOptions{Options: options(), WebhookURL: "https://127.0.0.1/convert"}, false},
		"--without-webhook": {manifests.JobOptions{Options: options(), WithoutWebhook: true}, false},
	} {
		c.Stop = []string{"none"} // stopping an operator also gets Services
		b := must(manifests.Job(c.JobOptions))
		hasFlag := slices.Contains(jobPod(b).Spec.Containers[0].Args, "--host-webhook=[$(POD_IP)]:9443")
		hasService := len(objectsOf[*corev1.Service](b)) > 0
		mayGetIt := slices.ContainsFunc(objectsOf[*rbacv1.Role](b)[0].Rules, func(r rbacv1.PolicyRule) bool { return r.Resources[0] == "services" })
		if hasFlag != c.hosts || hasService != c.hosts || mayGetIt != c.hosts {
			t.Errorf("%s: flag %t, Service %t, permission %t; want %t", name, hasFlag, hasService, mayGetIt, c.hosts)
		}
	}
}

func TestEachServiceLeadsToItsOwnPodsAndPort(t *testing.T) {
	o := options()
	o.Name, o.Port, o.Labels = "same", 10250, []string{"team=a"}
	job, webhook := must(manifests.Job(manifests.JobOptions{Options: o, HostWebhook: true})), must(manifests.Webhook(manifests.WebhookOptions{Options: o, Replicas: 1}))
	pods := []corev1.PodTemplateSpec{jobPod(job), objectsOf[*appsv1.Deployment](webhook)[0].Spec.Template}
	for i, b := range []*manifests.Bundle{job, webhook} {
		service, c := objectsOf[*corev1.Service](b)[0].Spec, pods[i].Spec.Containers[0]
		selector := labels.SelectorFromSet(service.Selector)
		if !selector.Matches(labels.Set(pods[i].Labels)) || selector.Matches(labels.Set(pods[1-i].Labels)) || service.Selector["team"] != "" {
			t.Errorf("%s: the selector is %s", c.Args[0], selector)
		}
		listens := slices.ContainsFunc(c.Args, func(arg string) bool { return strings.HasSuffix(arg, "=[$(POD_IP)]:10250") })
		if !listens || c.Ports[0].ContainerPort != 10250 || service.Ports[0].TargetPort.StrVal != c.Ports[0].Name {
			t.Errorf("%v has the ports %v, and its Service %v", c.Args, c.Ports, service.Ports)
		}
		if service.PublishNotReadyAddresses != (b == job) {
			t.Errorf("%s: only the Job has to be reached when it is not ready", c.Args[0])
		}
	}
}

func TestALastingWebhookIsPassedOnWithoutItsKey(t *testing.T) {
	certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	b := must(manifests.Job(manifests.JobOptions{
		Options: options(), WebhookURL: "https://127.0.0.1/$(HOME)", WebhookCA: slices.Concat(must(key, err), certificate),
	}))
	args := jobPod(b).Spec.Containers[0].Args
	if !slices.Contains(args, "--webhook-url=https://127.0.0.1/$$(HOME)") || !slices.Contains(args, "--webhook-ca=/etc/crdshift/ca/ca.crt") {
		t.Errorf("got %v", args)
	}
	configMaps := objectsOf[*corev1.ConfigMap](b)
	if configMaps[len(configMaps)-1].Data["ca.crt"] != string(certificate) {
		t.Error("the ConfigMap has to hold the certificates, and nothing else")
	}
}

func TestTheJobOptsOutOfMeshesUnlessTheUserOptsIn(t *testing.T) {
	o := options()
	o.Annotations = []string{"linkerd.io/inject=enabled"}
	pod := jobPod(must(manifests.Job(manifests.JobOptions{Options: o})))
	if pod.Labels["sidecar.istio.io/inject"] != "false" || pod.Annotations["consul.hashicorp.com/connect-inject"] != "false" || pod.Annotations["linkerd.io/inject"] != "enabled" {
		t.Errorf("got %v and %v", pod.Labels, pod.Annotations)
	}
}

func TestCustomSettingsReachEveryObjectAndPod(t *testing.T) {
	o := options()
	o.Custom = manifests.Custom{
		Labels: []string{"team=true"}, Annotations: []string{"note=a=b, c"}, NodeSelector: []string{"pool=system"},
		Tolerations: []string{"dedicated=ops:NoSchedule", "spot"}, Requests: []string{"ephemeral-storage=1Mi"}, Limits: []string{"memory=128Mi", "cpu=1"},
	}
	job := must(manifests.Job(manifests.JobOptions{Options: o, Hook: manifests.ArgoCD}))
	webhook := must(manifests.Webhook(manifests.WebhookOptions{Options: o, Replicas: 1}))
	objects := slices.Concat(objectsOf[metav1.Object](job), objectsOf[metav1.Object](webhook))
	for _, pod := range []corev1.PodTemplateSpec{jobPod(job), objectsOf[*appsv1.Deployment](webhook)[0].Spec.Template} {
		objects = append(objects, &pod)
		got := corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations, Resources: &pod.Spec.Containers[0].Resources}
		want := corev1.PodSpec{
			NodeSelector: map[string]string{"kubernetes.io/os": "linux", "pool": "system"},
			Tolerations:  []corev1.Toleration{{Key: "dedicated", Operator: "Equal", Value: "ops", Effect: "NoSchedule"}, {Key: "spot", Operator: "Exists"}},
			Resources: &corev1.ResourceRequirements{
				// The default request for memory is above this limit.
				Requests: corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("128Mi"), "ephemeral-storage": resource.MustParse("1Mi")},
				Limits:   corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("128Mi")},
			},
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		if env := pod.Spec.Containers[0].Env; !slices.Contains(env, corev1.EnvVar{Name: "GOMEMLIMIT", Value: "91750KiB"}) {
			t.Errorf("want a GOMEMLIMIT below the limit, got %v", env)
		}
	}
	for _, object := range objects {
		if object.GetLabels()["team"] != "true" || object.GetAnnotations()["note"] != "a=b, c" {
			t.Errorf("%T has %v and %v", object, object.GetLabels(), object.GetAnnotations())
		}
	}
}

func TestAnEmittedKindsPluralIsNeverGuessed(t *testing.T) {
	o := emitting(t, "zoo.example.com/v1 Goose", "v1 Endpoints")
	rules, err := rbac.Rules(rbac.Needs{CRDs: o.CRDs, Migrations: o.Migrations})
	if err == nil || !strings.Contains(err.Error(), "--plural Goose.zoo.example.com=PLURAL") {
		t.Errorf("got %v, want the flag to pass", err)
	}
	if text := fmt.Sprint(rules); strings.Contains(text, "zoo") || !strings.Contains(text, "endpoints") || !strings.Contains(text, "leases") {
		t.Errorf("want all the other rules, got %s", text)
	}
	b := must(manifests.Job(manifests.JobOptions{Options: o, Plurals: []string{"Goose.zoo.example.com=geese"}}))
	if !slices.ContainsFunc(objectsOf[*rbacv1.ClusterRole](b)[0].Rules, func(r rbacv1.PolicyRule) bool {
		return r.APIGroups[0] == "zoo.example.com" && r.Resources[0] == "geese" && slices.Contains(r.Verbs, "create")
	}) {
		t.Error("the Job may not create geese")
	}
}

func TestAVersionThatGoesNeedsTheOwnedResources(t *testing.T) {
	going := options()
	going.CRDs[0].Spec.Versions[0].Served = false
	if _, err := manifests.Job(manifests.JobOptions{Options: going}); err == nil || !strings.Contains(err.Error(), "does not serve v1") {
		t.Errorf("got %v, want a refusal", err)
	}
	for resource, roles := range map[string]int{"none": 1, "pods": 2} {
		b := must(manifests.Job(manifests.JobOptions{Options: going, OwnedResources: []string{resource}}))
		if got := len(objectsOf[*rbacv1.ClusterRole](b)); got != roles {
			t.Errorf("with %s: %d ClusterRoles, want %d", resource, got, roles)
		}
	}
}

func TestAnyJobCanGoBackAndFitsAnyNamespace(t *testing.T) {
	o := options()
	o.Name, o.Namespace = "upgrade", "system"
	for _, hook := range []string{"", manifests.ArgoCD} {
		c := jobPod(must(manifests.Job(manifests.JobOptions{Options: o, Hook: hook}))).Spec.Containers[0]
		if !slices.Contains(c.Args, "--allow-rollback") || !slices.Contains(c.Args, "--installation=upgrade") {
			t.Errorf("it cannot go back: %v", c.Args)
		}
		if strings.Contains(strings.Join(c.Args, " "), "system") {
			t.Errorf("kustomize would leave the namespace in %v", c.Args)
		}
		if c.Resources.Limits.Memory().IsZero() || c.Resources.Limits.Cpu().IsZero() {
			t.Errorf("a quota would refuse the limits %v", c.Resources.Limits)
		}
	}
}
