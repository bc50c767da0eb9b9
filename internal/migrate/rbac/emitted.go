package rbac

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// emittedResources returns what the emit steps create, as far as that is known.
func emittedResources(n Needs) ([]schema.GroupResource, error) {
	var (
		resources []schema.GroupResource
		seen      []schema.GroupKind
		computed  error
		unknown   []error
	)
	visit := func(e engine.Effect) bool {
		if e.Output == engine.Emitted && len(e.Emitted) == 0 {
			computed = fmt.Errorf("%s: emit computes its object's apiVersion or kind, so the permission to create it is not known: write both as plain strings", e.Position)
		}
		for _, gvk := range e.Emitted {
			kind := gvk.GroupKind()
			if slices.Contains(seen, kind) {
				continue
			}
			seen = append(seen, kind)
			if plural := n.plural(kind); plural != "" {
				resources = append(resources, schema.GroupResource{Group: kind.Group, Resource: plural})
			} else {
				unknown = append(unknown, fmt.Errorf("%s: emit creates a %s, and the permission for that needs its plural: pass --plural %[2]s=PLURAL, as kubectl api-resources names it", e.Position, kind))
			}
		}
		return !e.Recursive
	}
	for _, kind := range n.Migrations.Kinds() {
		for _, m := range kind.Migrations {
			m.Walk(false, visit)
			m.Walk(true, visit)
		}
	}
	for _, m := range n.Migrations.Moves() {
		m.Walk(false, visit)
	}
	return resources, errors.Join(append(unknown, computed)...)
}

// plural returns "" for a kind that it does not know. A CRD may choose any
// plural, and a wrong guess would show only in the cluster, as a refused Job.
func (n Needs) plural(kind schema.GroupKind) string {
	if c := crd.Find(n.CRDs, kind); c != nil {
		return c.Spec.Names.Plural
	}
	if plural, ok := builtInPlurals[kind.Group][kind.Kind]; ok {
		return plural
	}
	return n.Plurals[kind]
}

// ParsePlurals reads the arguments of --plural: KIND.GROUP=PLURAL.
func ParsePlurals(texts []string) (map[schema.GroupKind]string, error) {
	plurals := map[schema.GroupKind]string{}
	for _, text := range texts {
		kind, plural, _ := strings.Cut(text, "=")
		if kind == "" || len(validation.IsDNS1035Label(plural)) > 0 {
			return nil, fmt.Errorf("--plural %q: write KIND.GROUP=PLURAL, such as Gateway.gateway.networking.k8s.io=gateways", text)
		}
		plurals[schema.ParseGroupKind(kind)] = plural
	}
	return plurals, nil
}
