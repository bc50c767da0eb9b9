package migrate

import (
	"fmt"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/operator"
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
	private, staleOwners := s.Method == method.Private, m.staleOwners[u.crd.Name]
	add(m.request.BypassWebhooks, "bypass: exempt this user from the kind's admission webhooks and policies")
	for _, o := range m.toStop {
		add(true, "stop: scale %s to zero", operator.Describe(o.Workload))
	}
	add(private, "bridge: serve a private version; OUTAGE: %s", s.Outage())
	add(s.Hosts(), "host: serve the conversion webhook from this process, until the finish")
	add(!private && s.PermissiveSchema, "bridge: install a CRD under which both shapes are valid")
	add(s.CheckAgain, "check again: under the bridge; if that fails, put the live CRD back")
	add(!private && len(s.OtherVersions) > 0, "switch: store new writes as %s", s.Version)
	add(true, "back up: each page of objects, to %s", m.run.Store())
	add(true, "rewrite: the objects that need it")
	add(staleOwners > 0, "owner references: mend those of %d objects", staleOwners)
	add(true, "verify: with a fresh pass, and watch from there on")
	add(true, "finish: install the new CRD, with %s as its only stored version", s.Version)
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
