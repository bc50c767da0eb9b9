package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/phrase"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

func (e *exam) checkStoredVersions(k *kind, live *apiextensionsv1.CustomResourceDefinition) {
	target := live
	if k.coming != nil {
		target = k.coming
	}
	for _, version := range live.Status.StoredVersions {
		fate, _ := k.upgrade().Fate(version)
		if v := crd.Version(live, version); fate == "" && v != nil && v.Deprecated {
			fate = version + ", which is deprecated"
		}
		if fate != "" && version != crd.StorageVersion(target) {
			e.add(Finding{
				Code: StaleVersion, Severity: Warning, Object: k.object(),
				Cause:    "objects may still be stored as " + fate + "; the API server refuses a CRD without it",
				Evidence: []string{fmt.Sprintf("status.storedVersions is %v", live.Status.StoredVersions)},
				Cure:     e.migrateCommand(k),
			})
		}
	}
}

func (s *scan) countManagedVersions(o *object) {
	var seen []string
	for _, entry := range o.managed {
		if version := versionOf(entry.APIVersion); !slices.Contains(seen, version) {
			seen = append(seen, version)
			count(s.managed, version, fmt.Sprintf("%s (manager %s)", o, entry.Manager))
		}
	}
}

func (s *scan) checkManagedVersions() {
	for _, version := range slices.Sorted(maps.Keys(s.managed)) {
		// Unserved is not enough: the API server converts to any version that the CRD lists.
		gone := crd.Version(s.live, version) == nil
		cause := "managedFields name " + version + ", which has left the CRD, so server-side apply fails on these objects"
		if !gone {
			if s.kind.coming == nil || crd.Version(s.kind.coming, version) != nil {
				continue
			}
			cause = "managedFields name " + version + ", which the coming CRD lacks, so server-side apply will fail on these objects"
		}
		s.add(Finding{
			Code: StaleVersion, Severity: errorIf(gone), Object: s.kind.object(),
			Cause: cause, Evidence: []string{s.managed[version].String()}, Cure: s.migrateCommand(s.kind),
		})
	}
}

func (e *exam) countOwners(kind string, o metav1.Object) {
	for _, owner := range o.GetOwnerReferences() {
		count(e.owners, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind), phrase.Object(kind, o.GetNamespace(), o.GetName()))
	}
}

func (e *exam) checkOwnerReferences(ctx context.Context) {
	if e.report.CRDs == 0 {
		return
	}
	for _, d := range commonDependents {
		e.skip(e.eachMetadata(ctx, d.resource, metav1.NamespaceAll, func(o *metav1.PartialObjectMetadata) { e.countOwners(d.kind, o) }), StaleVersion)
	}
	for _, k := range e.kinds {
		var versions []string
		for gvk := range e.owners {
			if gvk.GroupKind() == k.GroupKind && len(k.served) > 0 {
				versions = append(versions, gvk.Version)
			}
		}
		slices.Sort(versions)
		for _, version := range versions {
			if fate, gone := k.upgrade().Fate(version); fate != "" {
				e.add(Finding{
					Code: StaleVersion, Severity: errorIf(gone), Object: k.object(),
					Cause:    "owner references name " + fate + "; the garbage collector cannot follow such a reference",
					Evidence: []string{e.owners[k.WithVersion(version)].String()},
					Cure:     e.migrateCommand(k, "--fix-owner-references"),
				})
			}
		}
	}
}
