package engine

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/jsontree"
)

// Stats counts what one conversion did with the stash.
type Stats struct {
	// StashBytes is the size of the stash that it wrote.
	StashBytes int
	// Ignored is 1 if the object had a stash that is damaged or another object's.
	Ignored int
	// Outdated counts stashed values that an edit, or the schema, ruled out.
	Outdated int
}

// Serve converts an object in place, as the webhook does: across versions only,
// with the stash, and bearing with partial objects. It is fastest on an object
// whose top two levels are open. schemas may be nil.
func (s *Set) Serve(object *jsontree.Node, apiVersion string, schemas Schemas) (Stats, error) {
	if !object.Is(jsontree.Object) {
		return Stats{}, errors.New("an object to convert is not a JSON object")
	}
	group, from, _ := strings.Cut(object.Get("apiVersion").Text(), "/")
	wantGroup, to, _ := strings.Cut(apiVersion, "/")
	kind := s.Kind(schema.GroupKind{Group: group, Kind: object.Get("kind").Text()})
	switch {
	case group != wantGroup || to == "":
		return Stats{}, fmt.Errorf("%s: it has group %q, and cannot become %q", Describe(object), group, apiVersion)
	case from == to:
		return Stats{}, nil
	case kind == nil:
		return Stats{}, fmt.Errorf("%s: no Migration is loaded for this kind in group %q", Describe(object), group)
	}
	route, err := kind.Route(from, to)
	if err != nil {
		return Stats{}, fmt.Errorf("%s: %w", Describe(object), err)
	}
	c := conversion{mode: served, stashing: true, schemas: schemas}
	result, err := c.along(route, object)
	if err == nil {
		*object = *result
	}
	return c.stats, err
}

// Servable returns an error if a webhook cannot run the Migrations across versions.
func (s *Set) Servable() error {
	across := false
	for _, k := range s.kinds {
		for _, m := range k.Migrations {
			if m.Within() {
				continue
			}
			across = true
			if at := m.Emits(); at != nil {
				return at.errorf("a webhook cannot create objects, so it cannot run emit: use migrate or convert, or put the step in a Migration within %s", m.From)
			}
		}
	}
	if !across {
		return errors.New("every Migration is within one version, for which the API server never calls a webhook: use migrate")
	}
	return nil
}

// Emits returns the position of an emit step of m, or nil if it has none.
func (m *Migration) Emits() (at *Position) {
	for _, backward := range []bool{true, false} {
		m.Walk(backward, func(e Effect) bool {
			if e.Action == "emit" {
				at = &e.Position
			}
			return !e.Recursive
		})
	}
	return at
}
