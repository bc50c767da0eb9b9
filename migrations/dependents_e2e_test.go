//go:build e2e

package migrations_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

// addChild makes a ConfigMap with some owners.
func (w *world) addChild(name string, owners ...metav1.OwnerReference) metav1.OwnerReference {
	w.Helper()
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name + "." + w.group, OwnerReferences: owners}}
	child, err := w.kube().CoreV1().ConfigMaps(namespace).Create(w.Context(), child, metav1.CreateOptions{})
	w.check(err)
	return metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: child.Name, UID: child.UID}
}

// children returns the apiVersions of each one's owners.
func (w *world) children() map[string]string {
	w.Helper()
	list, err := w.kube().CoreV1().ConfigMaps(namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	children := map[string]string{}
	for _, child := range list.Items {
		if name, isOurs := strings.CutSuffix(child.Name, "."+w.group); isOurs {
			children[name] = ""
			for _, owner := range child.OwnerReferences {
				children[name] += strings.TrimPrefix(owner.APIVersion, w.group+"/")
			}
		}
	}
	return children
}

// disturbCollector does the two things that have the collector look for an owner: it makes a
// dependent, and takes another's second owner away. It returns once the collector has been at both.
func (w *world) disturbCollector(name string, owner, secondOwner metav1.OwnerReference) {
	w.addChild(name, owner)
	w.check(w.kube().CoreV1().ConfigMaps(namespace).Delete(w.Context(), secondOwner.Name, metav1.DeleteOptions{}))
	w.cluster.AwaitCollector(w, "v1", "ConfigMap")
}

func TestBesideTheGarbageCollector(t *testing.T) {
	t.Parallel()
	cluster := collectedCluster(t)
	ways := map[string]func(*world){
		"inPlace": func(w *world) {
			w.install(w.crd("v1", twoFields))
			w.must(errors.Join(w.apply("v1", "a", "{a: 1}"), w.apply("v1", "b", "{a: 1}")))
			w.to(w.crd("v2", oneField)).migration("v1", "v2", "- remove: spec.a")
		},
		"webhook":       scenarios["webhook"],
		"hostedWebhook": scenarios["hostedWebhook"],
		"acrossInPlace": scenarios["acrossInPlace"],
	}
	// All kinds are there before the collector's next look, which saves waiting for one each.
	for method, setUp := range ways {
		t.Run(method, func(t *testing.T) {
			w := newWorldOn(t, cluster)
			setUp(w)
			t.Parallel()
			w.options.OwnedResources = []schema.GroupResource{{Resource: "configmaps"}}
			a, first, second := w.referenceTo("v1", "a"), w.addChild("first"), w.addChild("second")
			w.addChild("shared", a, first)
			w.addChild("shared-longer", a, second)
			cluster.AwaitCollector(t, a.APIVersion, a.Kind)

			w.before(writing("/widgets/b"), func() { w.disturbCollector("during", a, first) })
			w.migrate(migrations.Migrated)
			w.before(writing("/widgets/b"), func() { w.disturbCollector("during-rollback", a, second) })
			w.rollback(migrations.RolledBack)
			cluster.AwaitCollector(t, a.APIVersion, a.Kind)
			testcluster.Eventually(t, func() error { // until the collector has taken the second owners off
				want := map[string]string{"shared": "v1", "shared-longer": "v1", "during": "v1", "during-rollback": "v1"}
				if got := w.children(); !maps.Equal(got, want) {
					return fmt.Errorf("the children are %v, want %v", got, want)
				}
				return nil
			})
		})
	}
	// The control: this is the loss that the tests above would show.
	t.Run("a version that is not served", func(t *testing.T) {
		w := newWorldOn(t, cluster)
		scenarios["acrossInPlace"](w)
		t.Parallel()
		a, first := w.referenceTo("v1", "a"), w.addChild("first")
		w.addChild("shared", a, first)
		cluster.AwaitCollector(t, a.APIVersion, a.Kind)
		unserved := w.crd("v1", oldSchema)
		unserved.Spec.Versions[0].Served = false
		w.replaceCRD("v1", unserved)
		w.disturbCollector("during", a, first)
		testcluster.Eventually(t, func() error {
			if _, lives := w.children()["shared"]; lives {
				return errors.New("the collector has spared a child whose owner it could not read")
			}
			return nil
		})
	})
}

// runAs has the runs from now on made by a user with these rules, and all rights on CRDs and Widgets.
func (w *world) runAs(rules string) {
	w.Helper()
	var role rbacv1.ClusterRole
	var binding rbacv1.ClusterRoleBinding
	name := fmt.Sprint("user", worlds.Add(1))
	w.parse("{metadata: {name: "+name+"}, rules: [{apiGroups: [GROUP, apiextensions.k8s.io, coordination.k8s.io], resources: ['*'], verbs: ['*']},"+
		"{apiGroups: [''], resources: [secrets], verbs: ['*']}, "+rules+"]}", &role)
	w.parse(strings.ReplaceAll("{metadata: {name: NAME}, roleRef: {kind: ClusterRole, name: NAME}, subjects: [{kind: User, name: NAME}]}", "NAME", name), &binding)
	_, err := w.kube().RbacV1().ClusterRoles().Create(w.Context(), &role, metav1.CreateOptions{})
	w.must(err)
	_, err = w.kube().RbacV1().ClusterRoleBindings().Create(w.Context(), &binding, metav1.CreateOptions{})
	w.must(err)
	w.config = rest.CopyConfig(w.cluster.Config)
	w.config.Impersonate.UserName = name
	testcluster.Eventually(w, func() error {
		return kubernetes.NewForConfigOrDie(w.config).RESTClient().Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", w.name()).Do(w.Context()).Error()
	})
}

func TestPermissionsOnDependents(t *testing.T) {
	t.Parallel()
	cluster, err := testcluster.StartFull("--enable-admission-plugins=OwnerReferencesPermissionEnforcement") // as on OpenShift
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	w := newWorldOn(t, cluster)
	scenarios["hostedWebhook"](w)
	w.addChild("child", w.referenceTo("v1", "a"))
	w.options.OwnedResources = nil

	w.runAs("")
	unchanged := w.snapshot()
	w.wantProblem(w.migrate(migrations.Refused).Problems, migrations.CodeOwnersUnchecked, "this user may not list")
	unchanged()
	w.options.OwnedResources = []schema.GroupResource{{Resource: "none"}}
	w.plan(migrations.Ready)
	w.options.OwnedResources = []schema.GroupResource{{Resource: "configmaps"}}

	w.runAs("{apiGroups: [''], resources: [configmaps], verbs: [get, list, patch]}")
	p := w.plan(migrations.Refused).Problems[0]
	equal(t, "whether it names the permission", true, p.Code == migrations.CodeForbidden && strings.HasSuffix(p.Cure, "also delete"))

	w.runAs("{apiGroups: [''], resources: [configmaps], verbs: [get, list, patch, delete]}")
	w.migrate(migrations.Migrated)
	equal(t, "the children", map[string]string{"child": "v2"}, w.children())

	w.runAs("")
	unchanged = w.snapshot()
	w.wantProblem(w.rollback(migrations.Refused).Problems, migrations.CodeOwnersUnchecked, "this user may not list configmaps")
	unchanged()
}

func TestAMoveWhereOwnerReferencesNeedPermissions(t *testing.T) {
	t.Parallel()
	cluster, err := testcluster.StartFull("--enable-admission-plugins=OwnerReferencesPermissionEnforcement") // as on OpenShift
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	w := newWorldOn(t, cluster)
	w.install(w.crd("v1", oldSchema))
	w.populate("v1", "a")
	owner := w.referenceTo("v1", "a")
	owner.BlockOwnerDeletion = new(true)
	testcluster.Eventually(t, func() error { // until the admission plugin has heard of the kind
		child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "child", OwnerReferences: []metav1.OwnerReference{owner}}}
		_, err := w.kube().CoreV1().ConfigMaps(namespace).Create(t.Context(), child, metav1.CreateOptions{})
		return err
	})
	w.moveToCogs()
	w.options.OwnedResources = []schema.GroupResource{{Resource: "configmaps"}}
	w.runAs("{apiGroups: [''], resources: [configmaps], verbs: [get, list, patch, delete]}")
	w.migrate(migrations.Migrated)
	child, err := w.kube().CoreV1().ConfigMaps(namespace).Get(t.Context(), "child", metav1.GetOptions{})
	w.must(err)
	equal(t, "the owner's kind", "Cog", child.OwnerReferences[0].Kind)
}
