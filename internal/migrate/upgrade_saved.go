package migrate

import (
	"context"
	"slices"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// checkSaved is check for a cluster of which only CRDs and objects were saved.
func (m *upgrade) checkSaved(ctx context.Context) error {
	m.notes.Warn(problem.New(problem.Unchecked, "what only the cluster knows").WithCure(
		"run plan there too, for: permissions; the API server's own verdict on the CRDs; admission and conversion webhooks; " +
			"the operator; Helm's releases; dependents and namespaces; emitted objects that exist; data that the saved CRDs hide; and all that was written since"))
	if err := m.compileOldSchemas(); err != nil {
		return err
	}
	for _, u := range only(m.upgrades, isUpgraded) {
		if err := m.checkCRD(ctx, u); err != nil {
			return err
		}
		hazards, err := hazard.Between(m.hazardUpgrade(u))
		if err != nil {
			return err
		}
		// migrate never installs a placeholder, and whether a CA is injected is the cluster's to say.
		m.noteHazards(slices.DeleteFunc(hazards, func(h hazard.Hazard) bool { return h.Code == hazard.PlaceholderCA }))
	}
	if err := inOrder(ctx, m.checkMoves, m.expectEmits); err != nil {
		return err
	}
	m.warn(ctx)
	return m.problems()
}
