package manifests_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/manifests"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const widgets = "../../testdata/across-versions"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func options(migrations ...string) manifests.Options {
	o := manifests.Options{Image: "registry.example.com/crdshift:1", CRDs: must(crd.Load(widgets))}
	if len(migrations) == 0 {
		migrations = []string{widgets}
	}
	for _, path := range migrations {
		o.Documents = append(o.Documents, must(input.Read(path))...)
	}
	o.Migrations = must(engine.Load(o.Documents, engine.LoadOptions{}))
	return o
}

func objectsOf[T any](b *manifests.Bundle) (found []T) {
	for _, d := range must(input.Parse("bundle", must(b.YAML()))) {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode(must(d.JSON()), nil, nil)
		if typed, ok := must(object, err).(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// mounted writes out the ConfigMaps whose names have part in them, as a pod sees them.
func mounted(t *testing.T, b *manifests.Bundle, part string) string {
	dir := t.TempDir()
	for _, c := range objectsOf[*corev1.ConfigMap](b) {
		for name, data := range c.BinaryData {
			if strings.Contains(c.Name, part) {
				if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	return dir
}

func TestWebhookGolden(t *testing.T) {
	// gzip's bytes may differ between Go releases.
	zipped := regexp.MustCompile(`(\.gz|crdshift.dev/files): .*`)
	for name, secret := range map[string]string{"webhook": "", "webhook-cert-secret": "widget-tls"} {
		b := must(manifests.Webhook(manifests.WebhookOptions{Options: options(), Replicas: 2, CertSecret: secret}))
		got, path := zipped.ReplaceAll(must(b.YAML()), []byte("$1: omitted")), "testdata/"+name+".golden.yaml"
		if *update {
			if err := os.WriteFile(path, got, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(string(must(os.ReadFile(path))), string(got)); diff != "" {
			t.Errorf("%s (-want +got; -update rewrites it):\n%s", path, diff)
		}
	}
}

func TestTheWebhookFitsAClosedNetwork(t *testing.T) {
	o := manifests.WebhookOptions{Options: options(), Replicas: 2, NetworkPolicy: true}
	b := must(manifests.Webhook(o))
	policy, pod := objectsOf[*networkingv1.NetworkPolicy](b)[0].Spec, objectsOf[*appsv1.Deployment](b)[0].Spec.Template
	if !must(metav1.LabelSelectorAsSelector(&policy.PodSelector)).Matches(labels.Set(pod.Labels)) || len(policy.Egress) != 1 {
		t.Errorf("the policy misses the pod, or keeps it from its Secret: %v", policy)
	}
	for i, port := range pod.Spec.Containers[0].Ports {
		if policy.Ingress[0].Ports[i].Port.IntVal != port.ContainerPort {
			t.Errorf("the port %s is closed", port.Name)
		}
	}

	o.HostNetwork, o.Port = true, 9500
	if _, err := manifests.Webhook(o); err == nil {
		t.Error("a NetworkPolicy cannot select a pod on the host's network")
	}
	o.NetworkPolicy = false
	d := objectsOf[*appsv1.Deployment](must(manifests.Webhook(o)))[0].Spec
	if !d.Template.Spec.HostNetwork || d.Template.Spec.Containers[0].Ports[1].ContainerPort != 9501 || d.Strategy.RollingUpdate.MaxUnavailable.IntVal != 1 {
		t.Errorf("on the host's network, it has to leave 8080 alone and make room for a new pod: %v", d)
	}
}

func TestTheJobHasOnlyThePermissionsThatItsFlagsNeed(t *testing.T) {
	resources := func(o manifests.JobOptions) (all []string) {
		b := must(manifests.Job(o))
		var rules []rbacv1.PolicyRule
		for _, role := range objectsOf[*rbacv1.ClusterRole](b) {
			rules = append(rules, role.Rules...)
		}
		for _, role := range objectsOf[*rbacv1.Role](b) {
			rules = append(rules, role.Rules...)
		}
		for _, rule := range rules {
			if slices.Contains(slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs), "*") ||
				slices.Contains(rule.APIGroups, "apiextensions.k8s.io") && !slices.Equal(rule.ResourceNames, []string{"widgets.example.com"}) {
				t.Errorf("too wide: %v", rule)
			}
			// Any Job may have to hold and guard its own CRD, and to contract it.
			holds := slices.Equal(rule.ResourceNames, []string{"crdshift-hold-widgets.example.com"})
			contracts := slices.Equal(rule.ResourceNames, []string{"crdshift-widgets.example.com"}) && slices.Equal(rule.Verbs, []string{"get", "delete"})
			guards := slices.Equal(rule.ResourceNames, []string{"crdshift-widgets.example.com"}) && strings.HasPrefix(rule.Resources[0], "validatingadmissionpolic")
			looks := slices.Equal(rule.Verbs, []string{"list"})
			if !holds && !contracts && !guards && !looks {
				all = append(all, rule.Resources...)
			}
		}
		return all
	}
	plain := resources(manifests.JobOptions{Options: options(), Stop: []string{"none"}})
	full := resources(manifests.JobOptions{
		Options: options(), Stop: []string{"ops/deployment/operator"}, BypassWebhooks: true, OwnedResources: []string{"jobs.batch"},
	})
	for _, resource := range []string{"deployments/scale", "mutatingwebhookconfigurations", "mutatingadmissionpolicies", "validatingadmissionpolicies", "jobs"} {
		if slices.Contains(plain, resource) || !slices.Contains(full, resource) {
			t.Errorf("%s has to come with its flag, and only then", resource)
		}
	}
}

func TestEachJobComesAfterItsAccountAndFiles(t *testing.T) {
	var jobs []string
	for _, o := range objectsOf[metav1.Object](must(manifests.Job(manifests.JobOptions{Options: options(), Hook: manifests.ArgoCD}))) {
		got := o.GetAnnotations()["argocd.argoproj.io/hook"] + " " + o.GetAnnotations()["argocd.argoproj.io/sync-wave"]
		if _, isJob := o.(*batchv1.Job); isJob {
			jobs = append(jobs, got)
		} else if got != "PreSync,PostSync -20" {
			t.Errorf("%T runs at %s", o, got)
		}
	}
	if !slices.Equal(jobs, []string{"PreSync -10", "PostSync -10"}) {
		t.Errorf("the Jobs run at %v", jobs)
	}
}

func TestAPlainJobIsNamedAfterItsWork(t *testing.T) {
	name := func(o manifests.Options) string {
		return objectsOf[*batchv1.Job](must(manifests.Job(manifests.JobOptions{Options: o})))[0].Name
	}
	changed := options()
	changed.CRDs[0].Spec.Versions[0].Deprecated = true
	if first, again, other := name(options()), name(options()), name(changed); first != again || first == other {
		t.Errorf("got %s, again %s, and for another CRD %s", first, again, other)
	}
}

func TestLargeCRDsAreSplitAndArriveWhole(t *testing.T) {
	o := options()
	for i := range 11 {
		c, noise := o.CRDs[0].DeepCopy(), make([]byte, 50<<10)
		must(rand.Read(noise))
		c.Name, c.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = fmt.Sprintf("k%d.example.com", 20-i), base64.StdEncoding.EncodeToString(noise)
		o.CRDs = append(o.CRDs, c)
	}
	b := must(manifests.Job(manifests.JobOptions{Options: o}))
	for document := range bytes.SplitSeq(must(b.YAML()), []byte("---\n")) {
		if len(document) > 250<<10 {
			t.Errorf("a client-side apply cannot take %d bytes", len(document))
		}
	}
	if diff := cmp.Diff(o.CRDs, must(crd.Load(mounted(t, b, "-crds-")))); diff != "" {
		t.Errorf("%.1000s", diff)
	}
}

func TestWhatALargeCRDRepeatsTravelsOnce(t *testing.T) {
	noise := make([]byte, 40<<10)
	must(rand.Read(noise))
	// YAML refuses a raw DEL, so with one the CRD has to travel as JSON.
	for odd, shared := range map[string]bool{`*a &b: "c" é \`: true, "\x7f": false} {
		o := options()
		spec := o.CRDs[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
		part := *spec.DeepCopy()
		part.Description = odd + base64.StdEncoding.EncodeToString(noise)
		for i := range 5 {
			spec.Properties[fmt.Sprint("part", i)] = part
		}
		b := must(manifests.Job(manifests.JobOptions{Options: o}))
		if size := len(must(b.YAML())); size < 100<<10 != shared {
			t.Errorf("with %q the bundle has %d bytes", odd, size)
		}
		if diff := cmp.Diff(o.CRDs, must(crd.Load(mounted(t, b, "-crds-")))); diff != "" {
			t.Errorf("%.1000s", diff)
		}
	}
}

func TestMigrationsKeepTheirOrderAndTravelAlone(t *testing.T) {
	var paths []string
	for i := range 12 {
		text := fmt.Sprintf("apiVersion: crdshift.dev/v1alpha1\nkind: Migration\nmetadata: {name: m%d}\nspec: {group: example.com, kind: Widget, from: v1, to: v1}\n", i)
		if i == 3 {
			text += "---\napiVersion: v1\nkind: Secret\nstringData: {password: hunter2}\n"
		}
		paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprintf("größe %d", 20-i)))
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	o := options(paths...)
	arrived := must(input.Read(mounted(t, must(manifests.Job(manifests.JobOptions{Options: o})), "-migrations-")))
	if len(arrived) != 12 || must(engine.Load(arrived, engine.LoadOptions{})).Digest() != o.Migrations.Digest() {
		t.Errorf("%d documents arrived, or not the same in the same order", len(arrived))
	}
}

func TestWhatIsRefused(t *testing.T) {
	for want, change := range map[string]func(*manifests.JobOptions){
		"use helm or argocd":     func(o *manifests.JobOptions) { o.Hook = "flux" },
		"--name":                 func(o *manifests.JobOptions) { o.Name = "Migrate" },
		"--namespace":            func(o *manifests.JobOptions) { o.Namespace = "a.b" },
		"--image":                func(o *manifests.JobOptions) { o.Image = "a b" },
		"--image-value":          func(o *manifests.JobOptions) { o.ImageValue = "image" },
		"--stop":                 func(o *manifests.JobOptions) { o.Stop = []string{"operator"} },
		"or auto":                func(o *manifests.JobOptions) { o.Stop = []string{"deployment/{{ .Release.Name }}"} },
		"needs --owned-resource": func(o *manifests.JobOptions) { o.FixOwnerReferences = true },
		"choose one":             func(o *manifests.JobOptions) { o.WebhookURL, o.WithoutWebhook = "https://127.0.0.1/convert", true },
		"--webhook-url: write":   func(o *manifests.JobOptions) { o.WebhookURL = "http://127.0.0.1/convert" },
		"--webhook-ca goes with": func(o *manifests.JobOptions) { o.WebhookCA = []byte("x") },
		"--webhook-ca: ":         func(o *manifests.JobOptions) { o.WebhookService, o.WebhookCA = "a/b", []byte{} },
		"--port":                 func(o *manifests.JobOptions) { o.Port = 443 },
		"KIND.GROUP=PLURAL":      func(o *manifests.JobOptions) { o.Plurals = []string{"Pool.example.com=*"} },
		"write KEY=VALUE":        func(o *manifests.JobOptions) { o.Annotations = []string{"team"} },
		"--annotation: Invalid":  func(o *manifests.JobOptions) { o.Annotations = []string{"a b=c"} },
		"--hook sets that":       func(o *manifests.JobOptions) { o.Hook, o.Annotations = manifests.Helm, []string{"helm.sh/hook=test"} },
		"--label: Invalid":       func(o *manifests.JobOptions) { o.Labels = []string{"team=a b"} },
		"to select its pods":     func(o *manifests.JobOptions) { o.Labels = []string{"app.kubernetes.io/name=operator"} },
		"--node-selector":        func(o *manifests.JobOptions) { o.NodeSelector = []string{"=a"} },
		"--toleration":           func(o *manifests.JobOptions) { o.Tolerations = []string{"a=b:Never"} },
		"--limits":               func(o *manifests.JobOptions) { o.Limits = []string{"mem=1Gi"} },
		"above its limit":        func(o *manifests.JobOptions) { o.Requests, o.Limits = []string{"cpu=2"}, []string{"cpu=1"} },
		"RESOURCE.GROUP":         func(o *manifests.JobOptions) { o.FixOwnerReferences, o.OwnedResources = true, []string{"*"} },
	} {
		o := manifests.JobOptions{Options: options()}
		change(&o)
		if _, err := manifests.Job(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
