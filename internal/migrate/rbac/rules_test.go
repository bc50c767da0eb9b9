package rbac_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/rbac"
)

// upgrade is a run on widgets.example.com in the namespace shop. spec, if any, is that of its Migration.
func upgrade(t *testing.T, spec string) rbac.Needs {
	t.Helper()
	needs := rbac.Needs{Namespace: "shop", CRDs: []*apiextensionsv1.CustomResourceDefinition{{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets.example.com"},
		Spec:       apiextensionsv1.CustomResourceDefinitionSpec{Group: "example.com", Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Widget", Plural: "widgets"}},
	}}}
	if spec == "" {
		return needs
	}
	docs, err := input.Parse("m.yaml", []byte("---\n{apiVersion: crdshift.dev/v1alpha1, kind: Migration, metadata: {name: m}, spec: {from: v1, to: v1, "+spec+"}}"))
	if err == nil {
		needs.Migrations, err = engine.Load(docs, engine.LoadOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return needs
}

func emitting(apiVersion, kind string) string {
	return fmt.Sprintf(`group: example.com, kind: Widget, steps: [{emit: '{"apiVersion": "%s", "kind": %s, "metadata": {"name": "a"}}'}]`, apiVersion, kind)
}

// permissions returns what a run needs, one verb a line, and sorted.
func permissions(t *testing.T, needs rbac.Needs) (lines []string) {
	t.Helper()
	rules, err := rbac.Rules(needs)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rules {
		for _, verb := range r.Verbs {
			p := rbac.Permission{Namespace: r.Namespace, Verb: verb, Group: strings.Join(r.APIGroups, ","), Name: strings.Join(r.ResourceNames, ",")}
			p.Resource, p.Subresource, _ = strings.Cut(strings.Join(r.Resources, ","), "/")
			lines = append(lines, p.String())
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// allowing turns lines such as "get,list pods" into those of permissions.
func allowing(lines ...string) (each []string) {
	for _, line := range lines {
		verbs, rest, _ := strings.Cut(line, " ")
		for verb := range strings.SplitSeq(verbs, ",") {
			each = append(each, verb+" "+rest)
		}
	}
	slices.Sort(each)
	return each
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(others, line) })
}

func TestAPlainRunIsHeldToItsCRDsAndItsNamespace(t *testing.T) {
	want := allowing(
		"get,update,create,patch customresourcedefinitions.apiextensions.k8s.io widgets.example.com",
		"update customresourcedefinitions.apiextensions.k8s.io/status widgets.example.com",
		"get,list,watch,update widgets.example.com",
		"update widgets.example.com/status",
		"get,delete mutatingwebhookconfigurations.admissionregistration.k8s.io crdshift-widgets.example.com",
		"get,create,patch,delete validatingadmissionpolicies.admissionregistration.k8s.io crdshift-hold-widgets.example.com",
		"get,create,patch,delete validatingadmissionpolicybindings.admissionregistration.k8s.io crdshift-hold-widgets.example.com",
		"create events",
		"create leases.coordination.k8s.io in namespace shop",
		"get,update,delete leases.coordination.k8s.io crdshift-widgets.example.com in namespace shop",
		"get,list,create,delete secrets in namespace shop",
	)
	if diff := cmp.Diff(want, permissions(t, upgrade(t, ""))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestABackupInFilesNeedsNoSecrets(t *testing.T) {
	needs := upgrade(t, "")
	needs.BackupDir = true
	saved := without(permissions(t, upgrade(t, "")), permissions(t, needs))
	if diff := cmp.Diff(allowing("get,list,create,delete secrets in namespace shop"), saved); diff != "" {
		t.Errorf("what it does without (-want +got):\n%s", diff)
	}
}

func TestEachOptionAddsOnlyWhatItNeeds(t *testing.T) {
	const moving = "group: example.org, kind: Widget, toGroup: example.com, steps: []"
	move := allowing(
		"get,patch customresourcedefinitions.apiextensions.k8s.io widgets.example.org",
		"get,list,update widgets.example.org",
		"create widgets.example.com",
		"update widgets.example.com/finalizers",
		"get,update,delete leases.coordination.k8s.io crdshift-widgets.example.org in namespace shop")
	for _, c := range []struct {
		name, migration string
		choose          func(*rbac.Needs)
		want            []string
	}{
		{"--stop", "", func(n *rbac.Needs) {
			n.Stop.Named = []marks.Workload{{Namespace: "system", Resource: "deployments", Name: "operator"}}
		}, []string{
			"get deployments.apps operator in namespace system", "get,update deployments.apps/scale operator in namespace system",
			"list pods in namespace system", "get services in namespace system",
		}},
		{"--guard", "", func(n *rbac.Needs) { n.Guard = true }, []string{
			"get,create,patch validatingadmissionpolicies.admissionregistration.k8s.io crdshift-widgets.example.com",
			"get,create,patch validatingadmissionpolicybindings.admissionregistration.k8s.io crdshift-widgets.example.com",
		}},
		{"--accept-old-writes", "", func(n *rbac.Needs) { n.AcceptOldWrites = true }, []string{
			"create,patch mutatingwebhookconfigurations.admissionregistration.k8s.io crdshift-widgets.example.com",
		}},
		{"--owned-resource", "", func(n *rbac.Needs) { n.Owned = []schema.GroupResource{{Group: "apps", Resource: "statefulsets"}} }, []string{
			"get,list,patch statefulsets.apps",
		}},
		{"an emit of a built-in kind", emitting("networking.k8s.io/v1", `"Ingress"`), func(*rbac.Needs) {}, []string{
			"get,create,update ingresses.networking.k8s.io",
		}},
		{"the rollback of an emit", emitting("v1", `"ConfigMap"`), func(n *rbac.Needs) { n.Rollback = true }, []string{
			"get,create,update,delete configmaps", "delete customresourcedefinitions.apiextensions.k8s.io widgets.example.com",
		}},
		{"a move", moving, func(*rbac.Needs) {}, move},
		{"--delete-moved", moving, func(n *rbac.Needs) { n.DeleteMoved = true }, append(move, "delete widgets.example.org")},
		{"a move that sets the namespace", strings.Replace(moving, "[]", `[{set: {metadata.namespace: '"shop"'}}]`, 1), func(*rbac.Needs) {}, slices.Concat(move, []string{"get namespaces"})},
	} {
		t.Run(c.name, func(t *testing.T) {
			needs := upgrade(t, c.migration)
			var err error
			if needs.Moves, err = rbac.MovesOf(needs); err != nil {
				t.Fatal(err)
			}
			c.choose(&needs)
			added := without(permissions(t, needs), permissions(t, upgrade(t, "")))
			if diff := cmp.Diff(allowing(c.want...), added); diff != "" {
				t.Errorf("what it adds (-want +got):\n%s", diff)
			}
		})
	}
}

// A wrong guess would show only in the cluster, as a Job that is refused.
func TestAPluralIsAskedForAndNotGuessed(t *testing.T) {
	emit := upgrade(t, emitting("example.net/v1", `"Mouse"`))
	if rules, err := rbac.Rules(emit); err == nil || !strings.Contains(err.Error(), "--plural Mouse.example.net=PLURAL") || len(rules) == 0 {
		t.Errorf("an emit gives %d rules, and %v", len(rules), err)
	}
	move := upgrade(t, "group: example.net, kind: Mouse, toGroup: example.com, toKind: Widget, steps: []")
	if _, err := rbac.MovesOf(move); err == nil || !strings.Contains(err.Error(), "--plural Mouse.example.net=PLURAL") {
		t.Errorf("a move gives %v", err)
	}

	plurals, err := rbac.ParsePlurals([]string{"Mouse.example.net=mice"})
	if err != nil {
		t.Fatal(err)
	}
	emit.Plurals, move.Plurals = plurals, plurals
	if got := permissions(t, emit); !slices.Contains(got, "create mice.example.net") {
		t.Errorf("with the plural, the emit needs %q", got)
	}
	if moves, err := rbac.MovesOf(move); err != nil || fmt.Sprint(moves) != "[{mice.example.net widgets.example.com}]" {
		t.Errorf("with the plural, the moves are %v, %v", moves, err)
	}
}

func TestAnEmitOfAComputedKindIsRefused(t *testing.T) {
	if _, err := rbac.Rules(upgrade(t, emitting("v1", "self.spec.kind"))); err == nil || !strings.Contains(err.Error(), "write both as plain strings") {
		t.Errorf("got %v", err)
	}
}

func TestAWorkloadIsNamedAsForKubectl(t *testing.T) {
	for text, want := range map[string]marks.Workload{
		"deployment/operator":      {Namespace: "shop", Resource: "deployments", Name: "operator"},
		"Deployment.apps/operator": {Namespace: "shop", Resource: "deployments", Name: "operator"},
		"system/sts/operator":      {Namespace: "system", Resource: "statefulsets", Name: "operator"},
		"operator":                 {},
		"deployment/":              {},
		"/deployment/operator":     {},
		"daemonset/operator":       {},
	} {
		isRefused := want == marks.Workload{}
		if got, err := rbac.ParseStop([]string{text}, "shop"); (err != nil) != isRefused || !isRefused && got.Named[0] != want {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
}
