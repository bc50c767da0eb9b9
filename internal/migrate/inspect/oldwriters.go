package inspect

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/migrate/webhookconfig"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// OldWriter is explained by migrations.OldWriter.
type OldWriter struct {
	Manager string
	Objects []string
}

// addExpansion tells whether a CRD takes old shapes, and who writes them. The stubs and the configuration need each other.
func (s *Status) addExpansion(ctx context.Context, client *kube.Client, live *definition) {
	configuration, err := webhookconfig.Load(ctx, client, live.Name, live)
	s.Expanded = crd.IsExpanded(live)
	isUnderWay := s.Run != "" && method.IsBridge(live)
	switch {
	case err != nil:
		s.Notes.Warn(problem.New(problem.Unchecked, "%v", err))
	case s.Expanded && configuration.Is(nil):
		s.Notes.Fail(problem.New(problem.AdmissionFailing, "it has stubs for old fields, and there is no %s, so writes in an old shape fail", configuration).
			WithCure("crdshift migrate --accept-old-writes brings that back, and a plain crdshift migrate contracts"))
	case !s.Expanded && !configuration.Is(nil) && !isUnderWay:
		s.Notes.Fail(problem.New(problem.AdmissionFailing, "the %s stands, and a CRD without the stubs for it has been applied, so writes in an old shape are refused or lose their values", configuration).
			WithCure("have the CRD's owner ship what crdshift expand prints; or contract, with a plain crdshift migrate"))
	}
	if !s.Expanded {
		return
	}
	if s.OldWriters, err = oldWriters(ctx, client, live); err != nil {
		s.Notes.Warn(problem.New(problem.Unchecked, "who writes the old shape cannot be told: %v", err))
	}
}

func oldWriters(ctx context.Context, client *kube.Client, live *definition) (all []OldWriter, _ error) {
	objects := map[string][]string{}
	resource := schema.GroupVersionResource{Group: live.Spec.Group, Version: crd.ServedVersion(live), Resource: live.Spec.Names.Plural}
	err := client.List(ctx, kube.Request{Path: kube.Path(resource, "", ""), Accept: kube.MetadataList}, func(page kube.Page) error {
		for _, object := range page.Items {
			for _, w := range managedfields.OldWritersOf(object) {
				objects[strings.Clone(w.Manager)] = append(objects[w.Manager], strings.Clone(cr.Name(object)))
			}
		}
		return nil
	})
	for _, manager := range slices.Sorted(maps.Keys(objects)) {
		all = append(all, OldWriter{manager, slices.Compact(slices.Sorted(slices.Values(objects[manager])))})
	}
	return all, err
}
