//go:build e2e

package doctor_test

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// hazards returns what plan is told of the CRDs at path. It asks as the upgrade Job
// does, which may list the Secrets of its own namespace and no more.
func (s *site) hazards(path string) ([]hazard.Hazard, error) {
	s.Helper()
	targets, err := crd.Load(s.expand(path))
	if err != nil {
		s.Fatal(err)
	}
	var upgrades []hazard.Upgrade
	for _, target := range targets {
		live, err := apiextensionsclient.NewForConfigOrDie(s.cluster.Config).ApiextensionsV1().CustomResourceDefinitions().Get(s.Context(), target.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			live = nil
		} else if err != nil {
			s.Fatal(err)
		}
		upgrades = append(upgrades, hazard.Upgrade{Live: live, Target: target})
	}
	s.jobRole.Do(func() {
		s.apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: job}, rules: [{apiGroups: [''], resources: [secrets], verbs: [list]}]}",
			"{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: job}, roleRef: {kind: Role, name: job}, subjects: [{kind: User, name: job}]}")
	})
	config := rest.CopyConfig(s.cluster.Config)
	config.Impersonate.UserName = "job"
	cluster, err := hazard.NewCluster(config, s.expand("NS"))
	if err != nil {
		s.Fatal(err)
	}
	hazards, unchecked := cluster.Of(s.Context(), upgrades)
	if len(unchecked) > 0 {
		return nil, fmt.Errorf("unchecked: %v", unchecked)
	}
	return hazards, nil
}

// foresees waits until plan is told of just one hazard, whose cause has this text.
func (s *site) foresees(path string, code hazard.Code, text string) (found hazard.Hazard) {
	s.Helper()
	testcluster.Eventually(s, func() error {
		hazards, err := s.hazards(path)
		if err != nil {
			return err
		}
		if len(hazards) != 1 || hazards[0].Code != code || !strings.Contains(hazards[0].Cause, s.expand(text)) {
			return fmt.Errorf("want %s with %q, got %+v", code, text, hazards)
		}
		found = hazards[0]
		return nil
	})
	return found
}

func (s *site) foreseesNothing(path string) {
	s.Helper()
	testcluster.Eventually(s, func() error {
		hazards, err := s.hazards(path)
		if len(hazards) > 0 {
			return fmt.Errorf("want no hazard, got %+v", hazards)
		}
		return err
	})
}

var plainCRD = widgets(version("v1", stored, sized))

func (s *site) chart(name string, files map[string]string) {
	s.write(name+"/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	for path, text := range files {
		s.write(name+"/"+path, text)
	}
}

// installChart makes the release app, with the CRD in one of its directories, and a Widget.
func (s *site) installChart(dir string) {
	s.chart("one", map[string]string{dir + "/crd.yaml": plainCRD})
	s.sh("helm install app DIR/one -n NS; kubectl wait crd/widgets.GROUP --for=condition=Established")
	testcluster.Eventually(s, func() error { return s.cluster.Shell(s, s.expand("kubectl get widgets.GROUP")).Run() })
	s.apply(widget("name: a", "size: 1"))
}

func (s *site) keptItsWidget() {
	s.Helper()
	if deleted := s.sh("kubectl get -n NS crd/widgets.GROUP widgets.GROUP/a -o jsonpath={..deletionTimestamp}"); deleted != "" {
		s.Errorf("deleted at %s", deleted)
	}
}

func TestNamesThatClash(t *testing.T) {
	s := parallelSite(t)
	old := strings.Replace(plainCRD, "plural: widgets", "plural: widgets, shortNames: [w, wdgt]", 1)
	renamed := strings.NewReplacer("widgets", "gadgets", "Widget", "Gadget", "w, ", "").Replace(old)
	s.write("both.yaml", old+"\n"+renamed)
	s.foresees("DIR/both.yaml", hazard.NotEstablished, "the name wdgt is taken by CRD widgets.GROUP")

	s.install(old)
	s.write("new.yaml", renamed)
	if h := s.foresees("DIR/new.yaml", hazard.NotEstablished, "the name wdgt is taken by CRD widgets.GROUP"); !h.Blocks {
		t.Error("migrate cannot finish with a CRD that is not served")
	}
	s.change(renamed)
	s.cure(s.finds("gadgets.GROUP", hazard.NotEstablished, "(error)", "ShortNamesConflict"))
	s.sh("kubectl wait crd/gadgets.GROUP --for=condition=Established")
	s.healthy("--crd DIR/new.yaml")

	s.write("new.yaml", old)
	if h := s.foresees("DIR/new.yaml", hazard.NotEstablished, "keeps its earlier names"); h.Blocks {
		t.Error("a CRD that is served stays so")
	}
}

func TestHelmWouldDeleteACRDThatLeavesTemplates(t *testing.T) {
	s := parallelSite(t)
	s.installChart("templates")
	s.healthy("--crd DIR/one/templates/crd.yaml")
	s.chart("two", map[string]string{"crds/crd.yaml": plainCRD})
	s.foresees("DIR/two/crds", hazard.HelmDeletesCRD, "release NS/app")
	s.cure(s.finds("--crd DIR/two/crds", hazard.HelmDeletesCRD, "all its objects"))
	s.foreseesNothing("DIR/two/crds")
	s.sh("helm upgrade app DIR/two -n NS")
	s.keptItsWidget()
}

func TestInAHookThePendingRecordDecides(t *testing.T) {
	// With no kubelet, this hook never ends.
	const hook = `---
{apiVersion: batch/v1, kind: Job, metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.com/hook:1}]}}}}`
	t.Parallel()
	for _, tt := range []struct{ from, to, cause string }{
		{"templates", "templates", ""}, {"crds", "crds", ""}, {"templates", "crds", "about to delete"},
	} {
		t.Run(tt.from+" to "+tt.to, func(t *testing.T) {
			s := parallelSite(t)
			s.installChart(tt.from)
			s.chart("two", map[string]string{tt.to + "/crd.yaml": widgets(version("v2", stored, sized)), "templates/hook.yaml": hook})
			upgrade := s.cluster.Shell(t, s.expand("exec helm upgrade app DIR/two -n NS"))
			if err := upgrade.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = upgrade.Wait() })
			testcluster.Eventually(t, func() error { return s.cluster.Shell(t, s.expand("kubectl get -n NS job hook")).Run() })
			if path := "DIR/two/" + tt.to + "/crd.yaml"; tt.cause == "" {
				s.foreseesNothing(path)
			} else {
				s.foresees(path, hazard.HelmDeletesCRD, tt.cause)
			}
		})
	}
}

func TestHelmCannotAdoptACRDThatEntersTemplates(t *testing.T) {
	s := parallelSite(t)
	templated := strings.Replace(plainCRD, "name: widgets.GROUP", "name: widgets.GROUP, labels: {app.kubernetes.io/managed-by: Helm}", 1)
	s.chart("two", map[string]string{"templates/crd.yaml": templated})
	s.foreseesNothing("DIR/two/templates") // with no release, as under Argo CD

	s.installChart("crds")
	if out := s.sh("helm upgrade app DIR/two -n NS 2>&1 || true"); !strings.Contains(out, "invalid ownership metadata") {
		t.Fatalf("Helm has adopted it: %s", out)
	}
	s.foresees("DIR/two/templates", hazard.HelmCannotAdopt, "release NS/app")
	s.cure(s.finds("--crd DIR/two/templates", hazard.HelmCannotAdopt))
	s.foreseesNothing("DIR/two/templates")
	s.sh("helm upgrade app DIR/two -n NS")
	s.keptItsWidget()
}

func TestTwoReleasesOwnOneCRD(t *testing.T) {
	s := parallelSite(t)
	s.installChart("templates")
	s.sh("helm install second DIR/one -n NS --take-ownership")
	s.cure(s.finds(named, hazard.HelmSharedCRD, "NS/app, NS/second"))
	s.chart("two", nil)
	s.sh("helm upgrade second DIR/two -n NS; helm uninstall second -n NS")
	s.healthy(named)
	s.keptItsWidget()
}

func TestDoctorTellsOfADowngradeAndOfAMissingWebhook(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v2", stored, sized)))
	s.write("new.yaml", widgets(version("v1", stored, "properties: {count: {type: integer}}"), version("v2", served, sized)))
	s.finds("--crd DIR/new.yaml", hazard.Downgrade, "from v2 to v1")
	s.finds("--crd DIR/new.yaml", hazard.NoWebhook, "spec.count, spec.size")
}
