package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/phrase"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

var (
	objectCodes = []Code{ConversionFailing, HiddenData, OldManifest, StaleVersion, InvalidObject, StuckTerminating, NotReconciled}
	crdCodes    = append([]Code{UnfinishedMigration, StaleCRD, Forbidden}, objectCodes...)
)

// kind is what is kept of an examined CRD. The schemas, which are large, are not.
type kind struct {
	schema.GroupKind
	name, plural string
	namespaced   bool
	hasStatus    bool
	// served has the stored version first.
	served []string
	coming *apiextensionsv1.CustomResourceDefinition
	// installed is the live CRD without its schemas, or nil.
	installed *apiextensionsv1.CustomResourceDefinition
	status    statusSigns
	// sample is one of its objects, if it has any, for dry runs.
	sample *target
}

func newKind(c, coming *apiextensionsv1.CustomResourceDefinition) *kind {
	k := &kind{
		GroupKind: crd.GroupKind(c), name: c.Name, plural: c.Spec.Names.Plural,
		namespaced: c.Spec.Scope != apiextensionsv1.ClusterScoped,
		coming:     coming,
	}
	for _, v := range c.Spec.Versions {
		k.hasStatus = k.hasStatus || hasStatus(&v)
		if v.Served && v.Storage {
			k.served = slices.Insert(k.served, 0, v.Name)
		} else if v.Served {
			k.served = append(k.served, v.Name)
		}
	}
	return k
}

func hasStatus(v *apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return v.Subresources != nil && v.Subresources.Status != nil
}

func withoutSchemas(c *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinition {
	slim := *c
	slim.ManagedFields, slim.Annotations, slim.Spec.Versions = nil, maps.Clone(c.Annotations), slices.Clone(c.Spec.Versions)
	delete(slim.Annotations, lastapplied.Key)
	for i := range slim.Spec.Versions {
		slim.Spec.Versions[i].Schema = nil
	}
	return &slim
}

func (k *kind) upgrade() hazard.Upgrade { return hazard.Upgrade{Live: k.installed, Target: k.coming} }

func (k *kind) object() string { return phrase.Object("CustomResourceDefinition", "", k.name) }

func (k *kind) resource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.plural}
}

// examineCRD makes the checks that need a CRD's schemas. It fails only on a
// name that is neither installed nor coming, which is a slip of the user's.
func (e *exam) examineCRD(ctx context.Context, name string) error {
	var coming *apiextensionsv1.CustomResourceDefinition
	if i := slices.IndexFunc(e.Coming, func(c *apiextensionsv1.CustomResourceDefinition) bool { return c.Name == name }); i >= 0 {
		coming = e.Coming[i]
	}
	live, err := e.client.CRDs.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && coming != nil:
		k := newKind(coming, coming)
		k.served = nil
		e.kinds = append(e.kinds, k)
		e.checkComing(nil, coming)
		e.add(Finding{
			Code: StaleCRD, Severity: Error, Object: k.object(),
			Cause:    "the release ships this CRD, and it is not installed",
			Evidence: []string{fmt.Sprintf("every request for a %s fails with 404", k.Kind)},
			Cure:     e.migrateCommand(k),
		})
		return nil
	case apierrors.IsNotFound(err) && len(e.Names) > 0:
		return fmt.Errorf("there is no CRD %s: give its full name, as `kubectl get crd` prints it", name)
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		e.skip(err, crdCodes...)
		return nil
	}
	k := newKind(live, coming)
	k.installed = withoutSchemas(live)
	e.kinds = append(e.kinds, k)
	e.report.CRDs++
	// A bridge differs from the release's CRD by design.
	if bridged := e.checkRun(ctx, k, live); !bridged && coming != nil {
		if !hazard.ChangesIdentity(live, coming) { // that is a hazard, and says more
			e.checkStaleCRD(ctx, k, live)
		}
		e.checkComing(live, coming)
		e.checkConcerned(ctx, live, coming)
	}
	e.checkStoredVersions(k, live)
	e.examineObjects(ctx, k, live)
	return nil
}
