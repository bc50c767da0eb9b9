package hazard

import "fmt"

// ChangesIdentity reports whether a CRD, which may be nil, would get another scope or kind. The API server allows neither.
func ChangesIdentity(live, target *definition) bool {
	return live != nil && target != nil && (live.Spec.Scope != target.Spec.Scope || live.Spec.Names.Kind != target.Spec.Names.Kind)
}

func scopeChanged(u Upgrade) []Hazard {
	if !ChangesIdentity(u.Live, u.Target) {
		return nil
	}
	change := fmt.Sprintf("the scope changes from %s to %s", u.Live.Spec.Scope, u.Target.Spec.Scope)
	if u.Live.Spec.Scope == u.Target.Spec.Scope {
		change = fmt.Sprintf("the kind changes from %s to %s", u.Live.Spec.Names.Kind, u.Target.Spec.Names.Kind)
	}
	h := Hazard{Code: ScopeChanged, CRD: u.Target.Name, Blocks: true, Cause: change + ", which Kubernetes allows only by deleting the CRD, with all its objects and their dependents"}
	h.Evidence = []string{"the new CRD has the installed one's name"}
	return []Hazard{h.withCure(fmt.Sprintf("Go by way of another group, with the operator stopped: "+
		"(1) put the Migration's steps in a move with toGroup: interim.%s, and run migrate --delete-moved with the new CRD renamed into that group; "+
		"(2) delete the CRD %s, which is empty by then; (3) run migrate --delete-moved with the new CRD, and a move back that has no steps; "+
		"(4) delete the interim CRD. The manual's page on moves has the commands.", u.Target.Spec.Group, u.Live.Name), "")}
}
