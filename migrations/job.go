package migrations

import (
	"slices"
	"sync"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/ownership"
)

// job is a migration's work on one CRD.
type job struct {
	*installer
	strategy
	m *migration
	// target is the CRD to end with, and version and schema are what it stores.
	target  *definition
	version string
	schema  *crd.Schema
	kind    *engine.Kind // nil if no Migration concerns it
	// old is the CRD before the run, also if that is resumed, or nil if there was none.
	old *definition
	// finished is the mark of an earlier run that finished, if there is one.
	finished *marks.Run
	record   *backup.Record
	index    *backup.Index
	// since is the objects' resourceVersion before the run changed anything.
	since string

	// active is false if there is nothing to do.
	active bool
	// receivesEmits is true if some object's steps emit one of this kind.
	receivesEmits atomic.Bool
	// bridged is true while writes in the new shape are accepted.
	bridged bool
	// altered is true once the run has done more to an object than store it again.
	altered atomic.Bool
	// expected is the number of objects that the check saw. first is one of them, and
	// sample one that needs a write.
	expected      int
	first, sample *jsontree.Node
	// preview is what the check found at the old version, before a webhook converts it.
	preview *tally
	// rejection is the API server's objection to the target, if it has one.
	rejection error
	// staleOwners counts the owner references that name a version which is going.
	staleOwners int

	tally      *tally
	valid      validResults
	translator func() (*ownership.Translator, error)
	mu         sync.Mutex
	states     map[backup.Key]state
}

func newJob(m *migration, given *definition) *job {
	target := &definition{Spec: *given.Spec.DeepCopy()}
	target.APIVersion, target.Kind = apiextensionsv1.SchemeGroupVersion.String(), "CustomResourceDefinition"
	target.Name, target.Labels, target.Annotations = given.Name, given.Labels, map[string]string{}
	for key, value := range given.Annotations { // a CRD saved from a cluster has these
		if key != marks.RunAnnotation && key != marks.LockAnnotation && key != lastApplied {
			target.Annotations[key] = value
		}
	}
	j := &job{
		installer: m.newInstaller(target.Name), m: m, target: target, version: crd.StorageVersion(target),
		kind: m.set.Kind(crd.GroupKind(target)), tally: newTally(), states: map[backup.Key]state{},
	}
	if len(target.Spec.Versions) > 1 && j.serviceConversion() != nil {
		target.Spec.Conversion = j.serviceConversion()
	}
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&target.Spec)
	if hasWebhook(target.Spec) && target.Spec.Conversion.Webhook.ClientConfig.Service != nil {
		apiextensionsv1.SetDefaults_ServiceReference(target.Spec.Conversion.Webhook.ClientConfig.Service)
	}
	j.schema = m.schemas.Get(crd.GroupKind(target).WithVersion(j.version))
	j.translator = sync.OnceValues(func() (*ownership.Translator, error) { return ownership.NewTranslator(j.schema) })
	return j
}

// serviceConversion returns the conversion that Options.WebhookService asks for, or nil.
// With Migrations, it is only for the kinds that they convert across versions.
func (j *job) serviceConversion() *apiextensionsv1.CustomResourceConversion {
	across := func(m *engine.Migration) bool { return !m.Within() }
	if j.m.WebhookService == nil || j.m.set != nil && (j.kind == nil || !slices.ContainsFunc(j.kind.Migrations, across)) {
		return nil
	}
	service := j.m.WebhookService.DeepCopy()
	if apiextensionsv1.SetDefaults_ServiceReference(service); service.Path == nil {
		service.Path = new("/convert")
	}
	return &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ClientConfig: &apiextensionsv1.WebhookClientConfig{Service: service}, ConversionReviewVersions: []string{"v1"},
		},
	}
}

// resume takes in a part of the backup of the run that is being resumed.
func (j *job) resume(part *backup.Part) {
	if j.index == nil {
		j.index = backup.NewIndex(j.m.backup, j.name)
	}
	if part.Record != nil {
		j.record, j.old, j.since, j.loose = part.Record, part.Record.Old, part.Record.Since, part.Record.Loose
	}
	j.index.Note(part)
	alters := func(e backup.Entry) bool { return e.After != nil || len(e.Emits) > 0 || j.hasStaleOwners(e.Before) }
	if len(part.Owned) > 0 || slices.ContainsFunc(part.Objects, alters) {
		j.altered.Store(true)
	}
}

// isMarked reports whether the CRD may carry this run's mark.
func (j *job) isMarked() bool {
	return j.mark != nil && j.m.backup != nil && j.mark.ID == j.m.backup.ID
}

// endpoint is where the run reads and writes objects once the bridge stands.
func (j *job) endpoint() endpoint { return newEndpoint(j.client, j.live, j.version) }

// finalSpec is the target's, with the caBundle that was injected before a private bridge shed it.
func (j *job) finalSpec() crdSpec {
	if j.old == nil || hasWebhook(j.live.Spec) {
		return j.target.Spec
	}
	return withCA(j.target.Spec, j.old.Spec)
}
