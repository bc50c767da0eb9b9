package migrate

import (
	"fmt"

	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// phases describes the work on one CRD for people.
func (m *upgrade) phases(u *crdUpgrade) []string {
	s := u.strategy
	if s.Method == method.Create {
		return append([]string{"create: install the CRD"}, m.forwards[u].oldWritesPhase()...)
	}
	phases := []string{"check: every object, through the steps and against the new schema"}
	add := func(when bool, format string, args ...any) {
		if when {
			phases = append(phases, fmt.Sprintf(format, args...))
		}
	}
	staleOwners := m.staleOwners[u.crd.Name]
	add(m.request.BypassWebhooks, "bypass: exempt this user from the kind's admission webhooks and policies")
	add(m.isExempt && !m.request.BypassWebhooks, "bypass: exempt this user from the admission webhooks that the operator serves")
	for _, o := range m.toStop {
		add(true, "stop: scale %s to zero", operator.Describe(o.Workload))
	}
	add(u.hold.isPossible, "hold: refuse others' changes to the CRD's versions%s", orFields(s.Held))
	add(s.Hosts(), "host: serve the conversion webhook from this process, until the finish")
	add(s.PermissiveSchema, "bridge: install a CRD under which both shapes are valid")
	add(s.CheckAgain, "check again: under the bridge; if that fails, put the live CRD back")
	add(len(s.OtherVersions) > 0, "switch: store new writes as %s", s.Version)
	add(true, "journal: each page of objects, to %s", m.run.Store())
	add(true, "apply: write the objects that need it")
	add(staleOwners > 0, "owner references: mend those of %d objects", staleOwners)
	add(true, "target: install the new CRD, with %s as its only stored version", s.Version)
	add(true, "confirm: look at all that others have written meanwhile")
	add(u.guard != nil, "guard: leave a policy that refuses what would lose the migrated values")
	add(u.hold.isPossible, "release: take the hold away")
	return append(phases, m.forwards[u].oldWritesPhase()...)
}

func (f *forward) oldWritesPhase() []string {
	switch o := f.admission; {
	case o.wanted != nil && crd.IsExpanded(f.facts.Target):
		return []string{fmt.Sprintf("expand: keep stubs for the old fields, and send old-shaped writes to the webhook, by the %s", o)}
	case o.found != nil && o.wanted == nil:
		return []string{fmt.Sprintf("contract: take the old shape no longer, and delete the %s", o)}
	case crd.IsExpanded(f.facts.Old) && !crd.IsExpanded(f.facts.Target):
		return []string{"contract: take the stubs for the old fields out"}
	}
	return nil
}
