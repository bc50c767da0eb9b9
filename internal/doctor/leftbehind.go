package doctor

import (
	"context"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/phrase"
)

// checkLeftBehind finds the objects in a group or a kind that the release gives up: those that a
// move has yet to take, and those that no move is for.
func (e *exam) checkLeftBehind(ctx context.Context, upgrades []hazard.Upgrade) {
	destinationOf := func(source schema.GroupKind) *kind {
		for _, m := range slices.Backward(e.Migrations.MovesFrom(source)) {
			if i := slices.IndexFunc(e.kinds, func(k *kind) bool { return k.GroupKind == m.Destination && k.coming != nil }); i >= 0 {
				return e.kinds[i]
			}
		}
		return nil
	}
	hazards, err := e.cluster.LeftBehind(ctx, upgrades, func(source schema.GroupKind) bool { return destinationOf(source) != nil })
	e.skip(err, hazard.LeftBehind)
	for _, h := range hazards {
		f := findingOf(h)
		f.Evidence = evidenceOf(h.Objects)
		e.add(f)
	}
	for _, m := range e.Migrations.Moves() {
		destination := destinationOf(m.GroupKind)
		if destination == nil {
			continue
		}
		source, err := e.installedCRD(ctx, m.GroupKind)
		if e.skip(err, hazard.LeftBehind); source == nil {
			continue
		}
		unmoved, err := e.cluster.Unmoved(ctx, source)
		if e.skip(err, hazard.LeftBehind); len(unmoved) > 0 {
			e.add(Finding{
				Code: hazard.LeftBehind, Severity: Warning, Object: phrase.Object("CustomResourceDefinition", "", source.Name),
				Cause: fmt.Sprintf("it has objects that have yet to move to %s", destination.name), Evidence: evidenceOf(unmoved), Cure: e.migrateCommand(destination),
			})
		}
	}
}

func evidenceOf(objects []string) []string {
	var t tally
	for _, name := range objects {
		t.add(name)
	}
	return []string{t.String()}
}

// installedCRD returns nil if the cluster serves no such kind.
func (e *exam) installedCRD(ctx context.Context, kind schema.GroupKind) (*apiextensionsv1.CustomResourceDefinition, error) {
	plural, err := e.cluster.PluralOf(ctx, kind)
	if plural == "" {
		return nil, err
	}
	c, err := e.client.CRDs.Get(ctx, plural+"."+kind.Group, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return c, nil
}
