package doctor

import (
	"context"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/crd"
)

var (
	objectCodes = []Code{ConversionFailing, HiddenData, StaleVersion, InvalidObject, StuckTerminating, NotReconciled}
	crdCodes    = append([]Code{UnfinishedMigration, StaleCRD, Forbidden}, objectCodes...)
)

// kind is what is kept of an examined CRD. The schemas, which are large, are not.
type kind struct {
	schema.GroupKind
	name, plural string
	namespaced   bool
	hasStatus    bool
	// versions are in the CRD's order; served has the stored one first.
	versions, served []string
	coming           *apiextensionsv1.CustomResourceDefinition
	// sample is one of its objects, if it has any, for dry runs.
	sample *target
}

func newKind(c, coming *apiextensionsv1.CustomResourceDefinition) *kind {
	k := &kind{
		GroupKind: crd.GroupKind(c), name: c.Name, plural: c.Spec.Names.Plural,
		namespaced: c.Spec.Scope != apiextensionsv1.ClusterScoped,
		versions:   crd.VersionNames(c), coming: coming,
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

func (k *kind) object() string { return describe("CustomResourceDefinition", "", k.name) }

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
	live, err := e.crds.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && coming != nil:
		k := newKind(coming, coming)
		k.served = nil
		e.kinds = append(e.kinds, k)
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
	e.kinds = append(e.kinds, k)
	e.report.CRDs++
	// A bridge differs from the release's CRD by design.
	if bridged := e.checkRun(ctx, k, live); !bridged && coming != nil {
		e.checkStaleCRD(k, live)
	}
	e.checkStoredVersions(k, live)
	e.examineObjects(ctx, k, live)
	return nil
}
