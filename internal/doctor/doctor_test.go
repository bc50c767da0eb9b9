package doctor_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/crdshift/crdshift/internal/doctor"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// These tests need only CRDs and their objects. Those with the tag e2e have webhooks, RBAC and Helm, and run the cures.

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) objects() dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: s.expand("GROUP"), Version: "v1", Resource: "widgets"}
	return dynamic.NewForConfigOrDie(s.cluster.Config).Resource(resource).Namespace(s.expand("NS"))
}

// put applies the manifest of a Widget, or of its status.
func (s *site) put(name, manifest string, subresource ...string) {
	s.Helper()
	_, err := s.objects().Patch(s.Context(), name, types.ApplyPatchType, []byte(s.expand(manifest)), metav1.PatchOptions{FieldManager: "git"}, subresource...)
	s.check(err)
}

// force applies a CRD over the installed one, as an upgrade with no migration does.
func (s *site) force(manifest string) {
	s.Helper()
	crds := apiextensionsclient.NewForConfigOrDie(s.cluster.Config).CustomResourceDefinitions()
	_, err := crds.Patch(s.Context(), s.expand("widgets.GROUP"), types.ApplyPatchType, []byte(s.expand(manifest)), metav1.PatchOptions{FieldManager: "helm", Force: new(true)})
	s.check(err)
}

// options are for this site's CRD. release is what --crd and -m would read.
func (s *site) options(release ...string) doctor.Options {
	s.Helper()
	o := doctor.Options{Names: []string{s.expand("widgets.GROUP")}, Namespace: s.expand("NS"), MaxObjects: 20}
	docs, err := input.Parse("release.yaml", []byte(s.expand(strings.Join(release, "\n"))))
	s.check(err)
	o.Coming, err = crd.FromDocuments(docs)
	s.check(err)
	o.ComingPaths = []string{"crds/"}
	if slices.ContainsFunc(docs, engine.IsMigration) {
		o.Migrations, err = engine.Load(docs, engine.LoadOptions{})
		s.check(err)
		o.MigrationPaths = []string{"migrations/"}
	}
	return o
}

// reports waits until the findings are these, as "CODE (SEVERITY): OBJECT", and in this order.
func (s *site) reports(o doctor.Options, want ...string) (report *doctor.Report) {
	s.Helper()
	testcluster.Eventually(s, func() (err error) {
		if report, err = doctor.Run(s.Context(), s.cluster.Config, o); err != nil {
			return err
		}
		var got []string
		for _, f := range report.Findings {
			got = append(got, fmt.Sprintf("%s (%s): %s", f.Code, f.Severity, f.Object))
		}
		if strings.Join(got, "\n") != s.expand(strings.Join(want, "\n")) {
			return fmt.Errorf("want %q, and got:\n%s", want, printed(*report))
		}
		return nil
	})
	return report
}

func (s *site) says(report *doctor.Report, texts ...string) {
	s.Helper()
	for _, text := range texts {
		if !strings.Contains(printed(*report), s.expand(text)) {
			s.Errorf("%q is not in:\n%s", text, printed(*report))
		}
	}
}

const theCRD = "CustomResourceDefinition widgets.GROUP"

func TestACRDThatDiffersOnlyInDescriptionsIsNotStale(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, sized)))
	s.put("a", widget("name: a", "size: 1"))
	report := s.reports(s.options(widgets(version("v1", stored, "properties: {size: {type: integer, description: How many.}}"))))
	if report.CRDs != 1 || report.Objects != 1 {
		t.Errorf("it has examined %d CRDs and %d objects", report.CRDs, report.Objects)
	}
}

func TestAStaleCRDComesBeforeTheObjectsThatTheReleaseRejects(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, "required: [connector], properties: {connector: {type: string}}")))
	s.put("a", widget("name: a", "connector: x"))
	coming := widgets(version("v1", stored, "required: [size], "+sized))
	s.says(s.reports(s.options(coming), "StaleCRD (error): "+theCRD, "InvalidObject (warning): Widget NS/a"),
		"spec.connector: writes that leave it out fail", "spec.size: writes lose it", "spec.size: Required value")

	migrations := migration("{remove: spec.connector}, {default: {path: spec.size, value: 1}}")
	s.says(s.reports(s.options(coming, migrations), "StaleCRD (error): "+theCRD), "crdshift migrate -m migrations/ --crd crds/")
}

func TestManyObjectsArePagedAndCounted(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, "required: [size], "+sized)))
	objects := map[string][]byte{}
	for i := range 260 {
		object := fmt.Sprintf(`{"apiVersion":"GROUP/v1","kind":"Widget","metadata":{"namespace":"NS","name":"w%03d"},"spec":{}}`, i)
		objects[s.expand(fmt.Sprintf("NS/w%03d", i))] = []byte(s.expand(object))
	}
	s.check(s.cluster.Store(s.expand("GROUP"), "widgets", objects))
	o := s.options()
	o.MaxObjects = 2
	report := s.reports(o, "InvalidObject (error): Widget NS/w000", "InvalidObject (error): Widget NS/w001")
	want := []doctor.Omission{{Code: doctor.InvalidObject, CRD: s.expand("widgets.GROUP"), Count: 258}}
	if report.Objects != 260 || !cmp.Equal(want, report.Omitted) || report.Healthy() {
		t.Errorf("%d objects:\n%s", report.Objects, printed(*report))
	}
}

func TestAFieldThatANewCRDHidesIsNamedWithItsWriter(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, "properties: {old: {type: object, properties: {count: {type: integer}}}}")))
	s.put("a", widget("name: a", "old: {count: 7}"))
	s.force(widgets(version("v1", stored, sized)))
	s.says(s.reports(s.options(), "HiddenData (warning): Widget NS/a"), "spec.old was written by git")
}

func TestAVersionThatTheReleaseDropsIsFoundInStorageAndInManagedFields(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, sized)))
	s.put("a", widget("name: a", "size: 1"))
	s.force(widgets(version("v1", served, sized), version("v2", stored, sized)))
	s.reports(s.options())
	report := s.reports(s.options(widgets(version("v2", stored, sized))), "StaleCRD (warning): "+theCRD, "StaleVersion (warning): "+theCRD, "StaleVersion (warning): "+theCRD,
		"VersionInUse (warning): "+theCRD)
	s.says(report, "stored as v1, which the coming CRD does not serve", "managedFields name v1", "Widget NS/a (manager git)")
}

func TestAStuckDeletionIsTriedWithoutAWrite(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, sized)))
	s.put("a", widget("name: a, finalizers: [example.com/clean-up]", "size: 1"))
	s.check(s.objects().Delete(t.Context(), "a", metav1.DeleteOptions{}))
	before, err := s.cluster.Stored(s.expand("GROUP"), "widgets")
	s.check(err)

	o := s.options()
	s.says(s.reports(o, "StuckTerminating (error): Widget NS/a"), "held by example.com/clean-up", "would accept the finalizer's removal")
	if after, err := s.cluster.Stored(s.expand("GROUP"), "widgets"); err != nil || len(after) != 1 || !cmp.Equal(before, after) {
		t.Errorf("doctor has changed what etcd holds: %v", err)
	}
	o.StuckAfter = time.Hour
	s.reports(o)
}

func TestAStatusThatIsBehindItsSpecIsNotReconciled(t *testing.T) {
	s := parallelSite(t)
	s.install(widgets(version("v1", stored, sized)))
	s.put("a", widget("name: a", "size: 1"))
	s.put("a", "{apiVersion: GROUP/v1, kind: Widget, status: {conditions: [{observedGeneration: 1}]}}", "status")
	s.reports(s.options())
	s.put("a", widget("name: a", "size: 2"))
	s.says(s.reports(s.options(), "NotReconciled (error): Widget NS/a"), "generation is 2 and observedGeneration 1")
}

func TestAnUnfinishedRunIsFinishedIfItsFilesAreKnownAndElseRolledBack(t *testing.T) {
	s := parallelSite(t)
	const mark = `annotations: {crdshift.dev/run: '{"format":1,"id":"20260101-000000000-aaaa","state":"running","namespace":"NS"}'}`
	bridge := widgets(version("v1", stored, "x-kubernetes-preserve-unknown-fields: true"))
	s.install(strings.Replace(bridge, "metadata: {", "metadata: {"+mark+", ", 1))
	s.put("a", widget("name: a", "size: 1"))
	s.says(s.reports(s.options(), "UnfinishedMigration (error): "+theCRD), "crdshift rollback widgets.GROUP")

	release := s.options(widgets(version("v1", stored, sized)), migration("{remove: spec.connector}"))
	s.says(s.reports(release, "UnfinishedMigration (error): "+theCRD), "crdshift migrate -m migrations/ --crd crds/ -n NS")
}

func TestAMisspeltNameOrAnInterruptionGivesNoReport(t *testing.T) {
	s := parallelSite(t)
	if _, err := doctor.Run(t.Context(), s.cluster.Config, s.options()); err == nil || !strings.Contains(err.Error(), s.expand("there is no CRD widgets.GROUP")) {
		t.Errorf("a CRD that is not there gives %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if report, err := doctor.Run(ctx, s.cluster.Config, doctor.Options{}); err == nil {
		t.Errorf("an interruption gives the report %v", report)
	}
}
