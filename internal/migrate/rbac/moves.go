package rbac

import (
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Move is that of one resource's objects to another.
type Move struct{ Source, Destination schema.GroupResource }

// MovesOf returns those that lead to the CRDs, with no cluster to ask. Where only the group changes,
// it takes the plural to stay.
func MovesOf(n Needs) (moves []Move, unknown error) {
	for _, m := range n.Migrations.Moves() {
		for _, last := range slices.Backward(n.Migrations.MovesFrom(m.GroupKind)) {
			destination := crd.Find(n.CRDs, last.Destination)
			if destination == nil {
				continue
			}
			plural := n.plural(m.GroupKind)
			if plural == "" && m.GroupKind.Kind == last.Destination.Kind {
				plural = destination.Spec.Names.Plural
			}
			if plural == "" {
				unknown = errors.Join(unknown, fmt.Errorf("%s: the permission to move a %s needs its plural: pass --plural %[2]s=PLURAL, as kubectl api-resources names it", m.Position, m.GroupKind))
			}
			moves = append(moves, Move{schema.GroupResource{Group: m.GroupKind.Group, Resource: plural}, schema.ParseGroupResource(destination.Name)})
			break
		}
	}
	return moves, unknown
}

func moveRules(n Needs) (rules []Rule) {
	for _, m := range n.Moves {
		source, name := m.Source, m.Source.String()
		originals, copies := []string{"get", "list", "update"}, []string{"create"}
		if n.DeleteMoved {
			originals = append(originals, "delete")
		}
		if n.Rollback {
			originals, copies = append(originals, "create"), append(copies, "delete")
			rules = append(rules, rule("", source.Group, source.Resource+"/status", nil, "update"), rule("", source.Group, source.Resource+"/finalizers", nil, "update"))
		}
		rules = append(rules,
			rule("", apiextensionsv1.GroupName, "customresourcedefinitions", []string{name}, "get", "patch"),
			rule("", source.Group, source.Resource, nil, originals...),
			rule("", m.Destination.Group, m.Destination.Resource, nil, copies...),
			// Where the cluster enforces permissions on owner references, one with blockOwnerDeletion needs this.
			rule("", m.Destination.Group, m.Destination.Resource+"/finalizers", nil, "update"),
			rule(n.Namespace, "coordination.k8s.io", "leases", []string{marks.LeaseName(name)}, "get", "update", "delete"))
	}
	if len(n.Moves) > 0 && slices.ContainsFunc(n.Migrations.Moves(), setsNamespace) {
		rules = append(rules, rule("", "", "namespaces", nil, "get"))
	}
	return rules
}

func setsNamespace(m *engine.Migration) bool {
	return slices.ContainsFunc(engine.Hop{Migration: m}.Effects(), func(e engine.Effect) bool {
		written := e.Writes()
		return len(written) > 0 && !e.Deletes() && written[len(written)-1].String() == "metadata.namespace"
	})
}
