package migrations_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/conversion/webhook"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	testcluster.Main(m)
}

type definition = apiextensionsv1.CustomResourceDefinition

const oldSchema = `
spec:
  type: object
  properties:
    size: {type: integer}
    hint: {type: string}
    note: {type: string}
    legacy: {type: boolean, default: true}
    ports:
      type: array
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [name]
      items: {type: object, required: [name], properties: {name: {type: string}, port: {type: integer}}}
status:
  type: object
  required: [connectors]
  properties: {ready: {type: integer}, connectors: {type: integer}, phase: {type: string}}`

const newSchema = `
spec:
  type: object
  required: [replicas]
  properties:
    replicas: {type: integer, maximum: 100}
    note: {type: string}
    ports:
      type: array
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [name]
      items: {type: object, required: [name], properties: {name: {type: string}, number: {type: integer}}}
status:
  type: object
  properties: {available: {type: integer}, hint: {type: string}, phase: {type: string}}`

// The move from spec to status is one that the object alone cannot resume.
const steps = `
- move: {from: spec.size, to: spec.replicas}
- move: {from: spec.hint, to: status.hint}
- at: spec.ports[*]
  move: {from: port, to: number}
- remove: spec.legacy
- move: {from: status.ready, to: status.available}
- remove: status.connectors`

const (
	oldSpec    = "{size: 3, hint: h, note: keep, ports: [{name: http, port: 80}]}"
	oldStatus  = "{ready: 2, connectors: 0, phase: Up}"
	oldContent = "{spec: {legacy: true, size: 3, hint: h, note: keep, ports: [{name: http, port: 80}]}, status: " + oldStatus + "}"
	newSpec    = "{replicas: 3, note: keep, ports: [{name: http, number: 80}]}"
	newContent = "{spec: " + newSpec + ", status: {available: 2, hint: h, phase: Up}}"
	namespace  = "default"

	includesAnnotation = "crdshift.dev/includes"
)

// world is one test's own API group, with the kind Widget, on a real API server.
type world struct {
	testing.TB
	cluster *testcluster.Cluster
	group   string
	// config is what the migrator uses. The test's own requests go straight to the server.
	config  *rest.Config
	options migrations.Options
	// noHold keeps the runs from seeing the API of admission policies.
	noHold bool
	// texts are the Migrations behind options.Converter.
	texts []string
}

var worlds atomic.Int64

func newWorld(t *testing.T) *world {
	t.Parallel()
	return newWorldOn(t, testcluster.Shared(t))
}

func newWorldOn(tb testing.TB, cluster *testcluster.Cluster) *world {
	w := &world{TB: tb, cluster: cluster, config: cluster.Config, group: fmt.Sprintf("g%04d.example.com", worlds.Add(1))}
	w.options = migrations.Options{Settle: -1, Namespace: "backups-" + w.group[:5]}
	// Looking everywhere for dependents would mean reading every other world too.
	w.options.OwnedResources = []schema.GroupResource{{Group: w.group, Resource: "widgets"}}
	if cluster.Namespace(tb, w.options.Namespace); !cluster.Full {
		w.options.BackupDir = tb.TempDir()
	}
	// Each CRD that stays makes the server slower to take up the next.
	tb.Cleanup(func() { _ = w.crds().Delete(context.Background(), w.name(), metav1.DeleteOptions{}) })
	return w
}

// newWorldWithNoHold is for what a run does on Kubernetes 1.29, or with no permission for a hold.
func newWorldWithNoHold(t *testing.T) *world {
	w := newWorld(t)
	w.withNoHold()
	return w
}

func (w *world) withNoHold() {
	w.noHold = true
	w.direct()
}

// direct ends an interception.
func (w *world) direct() {
	if w.config = w.cluster.Config; w.noHold {
		w.intercept(call.forward)
	}
}

// holds reports whether the runs have a hold.
func (w *world) holds() bool { return w.cluster.Full && w.cluster.Minor >= 30 && !w.noHold }

// remarks returns the warnings that do not depend on the cluster's release.
func remarks(report *migrations.Report) []migrations.Problem {
	return slices.DeleteFunc(slices.Clone(report.Warnings), func(p migrations.Problem) bool { return p.Code == migrations.CodeNotHeld })
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) parse(text string, into any) {
	w.Helper()
	w.must(yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "GROUP", w.group)), into))
}

func (w *world) name() string { return "widgets." + w.group }

// crd takes pairs of a version and its schema. The first version is the stored one.
func (w *world) crd(pairs ...string) *definition {
	w.Helper()
	c := new(definition)
	w.parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.GROUP},
spec: {group: GROUP, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: []}}`, c)
	for pair := range slices.Chunk(pairs, 2) {
		root := &apiextensionsv1.JSONSchemaProps{Type: "object"}
		w.parse(pair[1], &root.Properties)
		c.Spec.Versions = append(c.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: pair[0], Served: true, Storage: len(c.Spec.Versions) == 0,
			Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
		})
	}
	return c
}

// asKind gives a CRD of Widgets another kind.
func (w *world) asKind(kind string, c *definition) *definition {
	c.Spec.Names = apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: strings.ToLower(kind) + "s"}
	c.Name = c.Spec.Names.Plural + "." + w.group
	w.Cleanup(func() { _ = w.crds().Delete(context.Background(), c.Name, metav1.DeleteOptions{}) })
	return c
}

func (w *world) crds() crdclient.CustomResourceDefinitionInterface {
	return crdclient.NewForConfigOrDie(w.cluster.Config).CustomResourceDefinitions()
}

func (w *world) liveCRD() *definition {
	w.Helper()
	c, err := w.crds().Get(w.Context(), w.name(), metav1.GetOptions{})
	w.must(err)
	return c
}

// applyCRD does as Helm 4 does.
func (w *world) applyCRD(c *definition) error {
	data, err := json.Marshal(map[string]any{"apiVersion": c.APIVersion, "kind": c.Kind, "metadata": metav1.ObjectMeta{Name: c.Name, Labels: c.Labels, Annotations: c.Annotations}, "spec": c.Spec})
	if err == nil {
		_, err = w.crds().Patch(w.Context(), c.Name, types.ApplyPatchType, data, metav1.PatchOptions{FieldManager: "helm"})
	}
	return err
}

func (w *world) install(c *definition) {
	w.Helper()
	w.must(w.applyCRD(c))
	testcluster.Eventually(w, func() error {
		resource := schema.GroupVersionResource{Group: c.Spec.Group, Version: c.Spec.Versions[0].Name, Resource: c.Spec.Names.Plural}
		_, err := dynamic.NewForConfigOrDie(w.cluster.Config).Resource(resource).List(w.Context(), metav1.ListOptions{})
		return err
	})
}

// replaceCRD applies a CRD behind the migrator's back, and waits until it is in force.
func (w *world) replaceCRD(servedNow string, c *definition) {
	w.Helper()
	closed := w.watchUntilClosed(servedNow)
	w.must(w.applyCRD(c))
	await(w, "the end of the watch", closed)
}

func (w *world) watchUntilClosed(version string) <-chan []*unstructured.Unstructured {
	w.Helper()
	list, err := w.widgets(version).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	watch, err := w.widgets(version).Watch(w.Context(), metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
	w.must(err)
	closed := make(chan []*unstructured.Unstructured, 1)
	go func() {
		var seen []*unstructured.Unstructured
		for event := range watch.ResultChan() {
			if object, ok := event.Object.(*unstructured.Unstructured); ok {
				seen = append(seen, object)
			}
		}
		closed <- seen
	}()
	return closed
}

// migration adds a Migration to the options.
func (w *world) migration(from, to, steps string) {
	w.Helper()
	w.namedMigration("m", from, to, steps)
}

func (w *world) namedMigration(name, from, to, steps string) {
	w.Helper()
	w.texts = append(w.texts, strings.ReplaceAll(fmt.Sprintf(
		"apiVersion: crdshift.dev/v1alpha1\nkind: Migration\nmetadata: {name: %s}\nspec:\n  group: GROUP\n  kind: Widget\n  from: %s\n  to: %s\n  steps:\n  %s\n",
		name, from, to, strings.ReplaceAll(strings.TrimSpace(steps), "\n", "\n  ")), "GROUP", w.group))
	w.loadMigrations()
}

func (w *world) loadMigrations() {
	w.Helper()
	var err error
	w.options.Converter, err = conversion.Load(fstest.MapFS{"m.yaml": {Data: []byte(strings.Join(w.texts, "---\n"))}})
	w.must(err)
}

// reshaping returns the CRDs of testdata/reshaping, the new one at a version, and adds the Migration.
func (w *world) reshaping(version string) (old, next *definition) {
	w.Helper()
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join("../testdata/reshaping", name))
		w.must(err)
		return strings.ReplaceAll(string(data), "example.com", "GROUP")
	}
	w.parse(read("old-crd.yaml"), &old)
	w.parse(read("new-crd.yaml"), &next)
	next.Spec.Versions[0].Name = version
	_, steps, _ := strings.Cut(read("migration.yaml"), "steps:")
	w.migration("v1", version, strings.ReplaceAll(steps, "\n  ", "\n"))
	return old, next
}

// withoutDefault returns that old CRD as it was before spec.tier had one, so that objects do not store it.
func withoutDefault(old *definition) *definition {
	earlier := old.DeepCopy()
	earlier.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["tier"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	return earlier
}

// serve starts a webhook for the Migrations so far, and returns a function that points a CRD at it.
func (w *world) serve() (*httptest.Server, func(*definition) *definition) {
	w.Helper()
	handler, err := webhook.NewHandler(w.options.Converter, webhook.Options{})
	w.must(err)
	server := httptest.NewTLSServer(handler)
	w.Cleanup(server.Close)
	return server, func(c *definition) *definition {
		c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig: &apiextensionsv1.WebhookClientConfig{
				URL: new(server.URL + "/convert"), CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
		}}
		return c
	}
}

// hostPorts lie below those that the kernel hands out, since a run frees its port between two processes.
var hostPorts = struct {
	first int
	used  atomic.Int32
}{first: 10000 + rand.IntN(20000)}

// host lets the runs from now on host their webhook, at an address that no earlier one had.
func (w *world) host() {
	for {
		w.options.HostWebhook = fmt.Sprint("127.0.0.1:", hostPorts.first+int(hostPorts.used.Add(1)))
		if listener, err := net.Listen("tcp", w.options.HostWebhook); err == nil {
			w.check(listener.Close())
			return
		}
	}
}

func (w *world) resource(version, plural string) dynamic.NamespaceableResourceInterface {
	return dynamic.NewForConfigOrDie(w.cluster.Config).Resource(schema.GroupVersionResource{Group: w.group, Version: version, Resource: plural})
}

func (w *world) widgets(version string) dynamic.ResourceInterface {
	return w.resource(version, "widgets").Namespace(namespace)
}

func (w *world) object(version, name, content string) *unstructured.Unstructured {
	w.Helper()
	object := new(unstructured.Unstructured)
	w.parse(fmt.Sprintf("{apiVersion: GROUP/%s, kind: Widget, metadata: {name: %s}, %s}", version, name, content), object)
	return object
}

// apply is a server-side apply of a spec by the manager "owner".
func (w *world) apply(version, name, spec string) error {
	_, err := w.widgets(version).Apply(w.Context(), name, w.object(version, name, "spec: "+spec), metav1.ApplyOptions{FieldManager: "owner"})
	return err
}

// patch is a merge patch, of the status if that is what it starts with.
func (w *world) patch(manager, version, name, patch string) error {
	data, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(patch, "GROUP", w.group)))
	if err != nil {
		return err
	}
	var subresources []string
	if strings.HasPrefix(patch, "status:") {
		subresources = []string{"status"}
	}
	_, err = w.widgets(version).Patch(w.Context(), name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: manager}, subresources...)
	return err
}

// populate creates objects in the old shape.
func (w *world) populate(version string, names ...string) {
	w.Helper()
	for _, name := range names {
		w.must(w.apply(version, name, oldSpec))
		w.must(w.patch("operator", version, name, "status: "+oldStatus))
	}
}

func (w *world) get(version, name string) *unstructured.Unstructured {
	w.Helper()
	object, err := w.widgets(version).Get(w.Context(), name, metav1.GetOptions{})
	w.must(err)
	return object
}

// stored returns what etcd holds, without what differs from one world to the next.
func (w *world) stored(plural string, ignored ...string) map[string]map[string]any {
	w.Helper()
	raw, err := w.cluster.Stored(w.group, plural)
	w.must(err)
	for key, data := range raw {
		raw[key] = bytes.ReplaceAll(data, []byte(w.group), []byte("GROUP"))
	}
	return comparableObjects(w, raw, ignored...)
}

// comparableObjects decodes what etcd holds, without times, UIDs and some more of the metadata.
func comparableObjects(tb testing.TB, raw map[string][]byte, ignored ...string) map[string]map[string]any {
	objects := map[string]map[string]any{}
	for key, data := range raw {
		var object map[string]any
		if err := json.Unmarshal(data, &object); err != nil {
			tb.Fatal(err)
		}
		metadata := object["metadata"].(map[string]any)
		for _, field := range append(ignored, "uid", "creationTimestamp") {
			delete(metadata, field)
		}
		if entries, ok := metadata["managedFields"].([]any); ok {
			for _, entry := range entries {
				delete(entry.(map[string]any), "time")
			}
			slices.SortFunc(entries, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
		objects[strings.TrimPrefix(key, namespace+"/")] = object
	}
	return objects
}

// raw returns etcd's very bytes.
func (w *world) raw() map[string]string {
	w.Helper()
	stored, err := w.cluster.Stored(w.group, "widgets")
	w.must(err)
	texts := map[string]string{}
	for key, data := range stored {
		texts[key] = string(data)
	}
	return texts
}

func equal[T any](tb testing.TB, what string, want, got T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// wantStored compares an object in etcd, but for its metadata.
func (w *world) wantStored(name, version, content string) {
	w.Helper()
	var want map[string]any
	w.must(yaml.Unmarshal([]byte(content), &want))
	want["apiVersion"], want["kind"] = "GROUP/"+version, "Widget"
	got := w.stored("widgets")[name]
	delete(got, "metadata")
	equal(w, name+" in etcd", want, got)
}

// owners returns, by manager and version, the fields that are owned.
func (w *world) owners(name string) map[string]string {
	owners := map[string]string{}
	entries, _ := w.stored("widgets")[name]["metadata"].(map[string]any)["managedFields"].([]any)
	for _, e := range entries {
		entry := e.(map[string]any)
		fields, err := json.Marshal(entry["fieldsV1"])
		w.must(err)
		owners[fmt.Sprint(entry["manager"], " ", entry["apiVersion"])] = strings.NewReplacer(`"`, "", `\`, "", "f:", "", ":{}", "").Replace(string(fields))
	}
	return owners
}

func (w *world) to(crds ...*definition) *world {
	w.options.CRDs = crds
	return w
}

func (w *world) judge(want migrations.Outcome, report *migrations.Report, err error) *migrations.Report {
	w.Helper()
	if report == nil || report.Outcome != want || (err == nil) != (len(report.Problems) == 0) {
		text, _ := json.Marshal(report)
		w.Fatalf("want outcome %s, got error %v and report\n%s", want, err, text)
	}
	return report
}

func (w *world) migrate(want migrations.Outcome) *migrations.Report {
	w.Helper()
	report, err := migrations.Migrate(w.Context(), w.config, w.options)
	return w.judge(want, report, err)
}

func (w *world) plan(want migrations.Outcome) *migrations.Report {
	w.Helper()
	report, err := migrations.Plan(w.Context(), w.config, w.options)
	return w.judge(want, report, err)
}

func (w *world) rollback(want migrations.Outcome) *migrations.Report {
	w.Helper()
	report, err := migrations.Rollback(w.Context(), w.config, w.name(), w.options)
	return w.judge(want, report, err)
}

// wantProblem looks for one with this code, this text in its cause or cure, and just these objects.
func (w *world) wantProblem(problems []migrations.Problem, code, text string, names ...string) {
	w.Helper()
	for _, p := range problems {
		objects := strings.ReplaceAll(strings.Join(p.Objects, " "), namespace+"/", "")
		if p.Code == code && strings.Contains(p.Cause+"\n"+p.Cure, text) && objects == strings.Join(names, " ") {
			return
		}
	}
	w.Errorf("no %s with %q for %v among\n%+v", code, text, names, problems)
}

func hasCode(problems []migrations.Problem, code string) bool {
	return slices.ContainsFunc(problems, func(p migrations.Problem) bool { return p.Code == code })
}

var generationInMark = regexp.MustCompile(`"generation":\d+`)

// snapshot returns a function that checks that the CRD and the objects are as they are now.
func (w *world) snapshot() func() {
	w.Helper()
	describe := func() (*definition, map[string]map[string]any) {
		c := w.liveCRD()
		c.ResourceVersion, c.Generation, c.Status.Conditions, c.Status.ObservedGeneration = "", 0, nil, 0
		if mark, ok := c.Annotations[marks.RunAnnotation]; ok {
			c.Annotations[marks.RunAnnotation] = generationInMark.ReplaceAllString(mark, "")
		}
		c.ManagedFields = slices.DeleteFunc(c.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Subresource != "" })
		for i := range c.ManagedFields {
			c.ManagedFields[i].Time = nil
		}
		return c, w.stored("widgets", "generation")
	}
	crd, objects := describe()
	return func() {
		w.Helper()
		crdNow, objectsNow := describe()
		equal(w, "the CRD", crd, crdNow)
		equal(w, "the objects", objects, objectsNow)
	}
}

// The ways through an upgrade. Each installs the old CRD with objects a and b.
var scenarios = map[string]func(*world){
	"inPlace": func(w *world) {
		w.install(w.crd("v1", oldSchema))
		w.populate("v1", "a", "b")
		w.to(w.crd("v1", newSchema)).migration("v1", "v1", steps)
	},
	"acrossInPlace": func(w *world) {
		w.install(w.crd("v1", oldSchema))
		w.populate("v1", "a", "b")
		w.to(w.crd("v2", newSchema)).migration("v1", "v2", steps)
	},
	"hostedWebhook": func(w *world) {
		w.install(w.crd("v1", oldSchema))
		w.populate("v1", "a", "b")
		w.to(w.crd("v2", newSchema)).migration("v1", "v2", steps)
		w.host()
	},
	"webhook": func(w *world) {
		w.migration("v1", "v2", steps)
		_, withWebhook := w.serve()
		w.install(withWebhook(w.crd("v1", oldSchema, "v2", newSchema)))
		w.populate("v1", "a", "b")
		w.to(w.crd("v2", newSchema))
	},
}

func (w *world) targetVersion() string { return w.options.CRDs[0].Spec.Versions[0].Name }

// wantInDoubt takes a run that has to name just these objects.
func (w *world) wantInDoubt(run func(migrations.Outcome) *migrations.Report, outcome migrations.Outcome, names ...string) *migrations.Report {
	w.Helper()
	report, named := run(outcome), []string{}
	for _, p := range report.Problems {
		equal(w, "the problem", migrations.CodeInDoubt, p.Code)
		for _, object := range p.Objects {
			named = append(named, path.Base(object))
		}
	}
	equal(w, "the objects in doubt", names, slices.Compact(slices.Sorted(slices.Values(named))))
	return report
}
