//go:build e2e

package doctor_test

import (
	"context"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
)

func TestAControllerThatManagesTheCRD(t *testing.T) {
	s := parallelSite(t)
	s.install(plainCRD)
	s.sh("kubectl label crd widgets.GROUP kustomize.toolkit.fluxcd.io/name=crds")
	s.foreseesNothing("DIR/installed.yaml")
	s.write("new.yaml", widgets(version("v1", stored, "properties: {size: {type: integer}, more: {type: string}}")))
	s.foresees("DIR/new.yaml", hazard.CRDManaged, "Flux manages the CRD")
	s.finds("--crd DIR/new.yaml", hazard.CRDManaged, "kustomize.toolkit.fluxcd.io/name")
}

func TestClientsOfARemovedVersion(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, sized), version("v1beta1", served, sized)))
	s.apply(widget("name: a", "size: 1"))
	s.write("new.yaml", widgets(version("v1", stored, sized), version("v1beta1", unserved, sized)))
	s.foreseesNothing("DIR/new.yaml")

	beta := schema.GroupVersionResource{Group: s.expand("GROUP"), Version: "v1beta1", Resource: "widgets"}
	watching, stop := context.WithCancel(t.Context())
	defer stop()
	// The API server ends a watch that comes before its cache is filled, and an informer tries again.
	informer := dynamicinformer.NewFilteredDynamicInformer(dynamic.NewForConfigOrDie(s.cluster.Config), beta, metav1.NamespaceAll, 0, nil, nil)
	go informer.Informer().RunWithContext(watching)
	s.finds("--crd DIR/new.yaml", hazard.VersionInUse, "v1beta1, which 1 client is watching")
	stop()

	s.sh("kubectl label -n NS widgets.v1beta1.GROUP a x=y --field-manager=elder")
	s.finds("--crd DIR/new.yaml", hazard.VersionInUse, "have written: elder")
}

func TestAdmissionThatIsTiedToAVersion(t *testing.T) {
	s := parallelSite(t)
	s.install(plainCRD)
	s.write("beside.yaml", widgets(version("v1", stored, sized), version("v2", served, sized)))
	s.write("instead.yaml", widgets(version("v2", stored, sized)))
	defer s.sh("kubectl delete validatingwebhookconfiguration NS")
	for _, c := range []struct{ version, policy, path, cause string }{
		{"*", "Equivalent", "beside", "will get objects at v2"},
		{"v1", "Exact", "beside", "no write at v2"},
		{"v1", "Equivalent", "instead", "will see no write"},
		{"v1", "Equivalent", "beside", ""},
	} {
		s.apply(strings.NewReplacer("VERSION", c.version, "POLICY", c.policy).Replace(
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}, webhooks: [{
  name: elder.GROUP, sideEffects: None, admissionReviewVersions: [v1], matchPolicy: POLICY, failurePolicy: Ignore, clientConfig: {url: 'https://127.0.0.1:1/'},
  rules: [{apiGroups: [GROUP], apiVersions: ['VERSION'], resources: [widgets], operations: [UPDATE]}]}]}`))
		report := printed(s.doctor("--crd DIR/" + c.path + ".yaml"))
		if found := strings.Contains(report, string(hazard.AdmissionVersion)); found != (c.cause != "") || !strings.Contains(report, c.cause) {
			t.Errorf("%+v:\n%s", c, report)
		}
	}
}

func TestObjectsThatSetADeprecatedField(t *testing.T) {
	s := parallelSite(t)
	const field = "properties: {size: {type: integer, default: 1, description: 'The size. NOTICE'}}"
	s.install(widgets(version("v1", stored, field)))
	s.apply(widget("name: sets", "size: 2"), widget("name: defaults", ""))
	s.write("new.yaml", widgets(version("v1", stored, strings.Replace(field, "NOTICE", "Deprecated: use replicas.", 1))))
	found := s.finds("--crd DIR/new.yaml", hazard.FieldDeprecated, "spec.size: Deprecated: use replicas.", "NS/sets")
	if evidence := strings.Join(found.Evidence, " "); strings.Contains(evidence, "defaults") {
		t.Errorf("it names an object that has only the default: %s", evidence)
	}
}

func TestHelmUpgradesFromAFailedRecordToo(t *testing.T) {
	s := parallelSite(t)
	s.install(plainCRD)
	s.chart("one", map[string]string{"templates/widget.yaml": "---\n" + widget("name: a", "size: 1"), "templates/bad.yaml": "---\n" + widget("name: b", "size: text")})
	s.sh("! helm install app DIR/one -n NS")
	s.write("new.yaml", widgets(version("v2", stored, sized)))
	s.foresees("DIR/new.yaml", hazard.StaleVersion, "release NS/app")
}

func TestHelmCannotAdoptATemplateThatHasNoLabels(t *testing.T) {
	s := parallelSite(t)
	s.installChart("crds")
	s.chart("two", map[string]string{"templates/crd.yaml": plainCRD})
	if plan := s.sh("crdshift plan --crd DIR/two -n NS"); !strings.Contains(plan, string(hazard.HelmCannotAdopt)) {
		t.Errorf("plan says:\n%s", plan)
	}
	s.cure(s.finds("--crd DIR/two", hazard.HelmCannotAdopt))
	s.sh("helm upgrade app DIR/two -n NS")
	s.keptItsWidget()
}

// Kubernetes 1.29 drops selectableFields, and enforces int32 no more than 1.34 does.
func TestWhatTheAPIServerTakesIsNoFinding(t *testing.T) {
	s := parallelSite(t)
	s.write("new.yaml", widgets(version("v1", stored+", selectableFields: [{jsonPath: .spec.size}]", "properties: {size: {type: integer, format: int32, maximum: 3000000000}}")))
	s.install(plainCRD)
	s.apply(widget("name: a", "size: 7"))
	s.sh("crdshift migrate --crd DIR/new.yaml -n NS")
	s.healthy("--crd DIR/new.yaml")
}
