package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/phrase"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// scan is one pass over the objects of a CRD.
type scan struct {
	*exam
	kind *kind
	live *apiextensionsv1.CustomResourceDefinition
	// The schemas, by version.
	liveSchemas, comingSchemas map[string]*crd.Schema
	schemaChanged              time.Time

	found map[Code]int
	// managed counts the objects whose managedFields name each version.
	managed map[string]*tally
	objects int
}

// object is a listed object, with its managedFields decoded once.
type object struct {
	*unstructured.Unstructured
	target
	version string
	managed []metav1.ManagedFieldsEntry
}

// target is the address of an object.
type target struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

func (o *object) String() string { return phrase.Object(o.GetKind(), o.namespace, o.name) }

func (e *exam) examineObjects(ctx context.Context, k *kind, live *apiextensionsv1.CustomResourceDefinition) {
	s := &scan{
		exam: e, kind: k, live: live,
		liveSchemas: e.schemas(live), comingSchemas: e.schemas(k.coming),
		schemaChanged: schemaChanged(live),
		found:         map[Code]int{}, managed: map[string]*tally{},
	}
	failures := map[string]error{}
	for _, version := range k.served {
		resource := k.resource().WithVersion(version)
		// Objects are examined at the first version that gives any. The
		// others are listed to see whether a webhook converts them all.
		visit := func(u *unstructured.Unstructured) {
			s.examine(ctx, &object{u, target{resource, u.GetNamespace(), u.GetName()}, version, u.GetManagedFields()})
		}
		if s.objects > 0 {
			if hazard.ConversionWebhook(live) == nil {
				break
			}
			visit = func(*unstructured.Unstructured) {}
		}
		if err := kube.EachTyped(ctx, e.client.Dynamic.Resource(resource).List, metav1.ListOptions{}, visit); err != nil {
			failures[version] = err
		}
	}
	e.report.Objects += s.objects
	s.checkConversion(ctx, failures)
	s.checkManagedVersions()
	s.checkTerminatingCRD()
	for _, code := range slices.Sorted(maps.Keys(s.found)) {
		if more := s.found[code] - e.MaxObjects; more > 0 {
			e.report.Omitted = append(e.report.Omitted, Omission{Code: code, CRD: k.name, Count: more})
		}
	}
}

func (e *exam) schemas(c *apiextensionsv1.CustomResourceDefinition) map[string]*crd.Schema {
	if c == nil {
		return nil
	}
	schemas := map[string]*crd.Schema{}
	for _, version := range crd.VersionNames(c) {
		s, err := crd.NewSchema(c, version)
		if e.skip(err, InvalidObject, HiddenData); err == nil {
			s.ValidateAs(e.release)
			schemas[version] = s
		}
	}
	return schemas
}

func (s *scan) examine(ctx context.Context, o *object) {
	if s.objects++; s.kind.sample == nil {
		s.kind.sample = new(o.target)
	}
	s.countOwners(o.GetKind(), o)
	s.countManagedVersions(o)
	s.countMentions(o)
	s.checkHidden(o)
	s.checkErased(o)
	s.checkValid(o)
	s.checkTerminating(ctx, o)
	s.checkReconciled(ctx, o)
	s.noteStatus(o)
}

// room counts a finding on an object, and reports whether it is to be listed.
func (s *scan) room(code Code) bool {
	s.found[code]++
	return s.found[code] <= s.MaxObjects
}

// dryRun asks whether the API server would take a JSON patch.
func (e *exam) dryRun(ctx context.Context, t target, patch []shell.Operation, subresource ...string) error {
	text, err := json.Marshal(append([]shell.Operation{}, patch...))
	if err != nil {
		return fmt.Errorf("writing a patch: %w", err)
	}
	_, err = e.client.Dynamic.Resource(t.resource).Namespace(t.namespace).
		Patch(ctx, t.name, types.JSONPatchType, text, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, subresource...)
	return err
}

// lastWrite is the time of the latest change that managedFields show, leaving
// out those to status unless asked.
func (o *object) lastWrite(status bool) time.Time {
	last := o.GetCreationTimestamp().Time
	for _, entry := range o.managed {
		if entry.Time != nil && entry.Time.After(last) && (status || entry.Subresource != "status") {
			last = entry.Time.Time
		}
	}
	return last
}
