package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/object/jsontree"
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

// Serve converts an object in place, as the webhook does: between today's shapes of two
// versions, with the stash, and bearing with partial objects. It is fastest on an object
// whose top two levels are open. schemas may be nil.
func (s *Set) Serve(object *jsontree.Node, apiVersion string, schemas Schemas) (Stats, error) {
	return s.ServeIncluding("", object, apiVersion, schemas)
}

// ServeIncluding is Serve for a CRD whose history ends with the Migration of that name, if there is one.
func (s *Set) ServeIncluding(name string, object *jsontree.Node, apiVersion string, schemas Schemas) (Stats, error) {
	if !object.Is(jsontree.Object) {
		return Stats{}, errors.New("an object to convert is not a JSON object")
	}
	group, from, _ := strings.Cut(object.Get("apiVersion").Text(), "/")
	wantGroup, to, _ := strings.Cut(apiVersion, "/")
	kind := s.Kind(schema.GroupKind{Group: group, Kind: object.Get("kind").Text()})
	switch {
	case group != wantGroup || to == "":
		return Stats{}, failureOf(object, fmt.Errorf("it has group %q, and cannot become %q", group, apiVersion))
	case from == to:
		return Stats{}, nil
	case kind == nil:
		return Stats{}, failureOf(object, fmt.Errorf("no Migration is loaded for this kind in group %q", group))
	}
	hops, err := kind.Conversion(from, to)
	switch last := kind.Named(name); {
	case last == nil && name != "":
		err = fmt.Errorf("its CRD includes the Migration %q, which this webhook does not have: roll out the webhook of that release", name)
	case last != nil && slices.ContainsFunc(kind.Migrations[last.Age():], (*Migration).Within):
		hops, err = kind.Between(Shape{from, last.Age()}, Shape{to, last.Age()})
		schemas = nil // they are today's
	}
	if err != nil {
		return Stats{}, failureOf(object, err)
	}
	c := conversion{mode: served, stashing: true, keepsFinalizers: true, schemas: schemas}
	result, err := c.alongDespiteDefaults(hops, object)
	if err != nil {
		return c.stats, err
	}
	*object = *result
	if probe := object.Get("metadata", "annotations", ProbeAnnotation); probe != nil {
		replace(probe, jsontree.NewString(kind.Migrations[len(kind.Migrations)-1].Digest))
	}
	if probe := object.Get("metadata", "annotations", ParamsAnnotation); probe != nil {
		replace(probe, jsontree.NewString(kind.Params()))
	}
	return c.stats, nil
}

// ProbeAnnotation, on an object in a dry run, asks the webhook for the digest of its last Migration.
const ProbeAnnotation = "crdshift.dev/last-migration"

// Servable returns an error if a webhook cannot run the Migrations across versions.
func (s *Set) Servable() error {
	for _, k := range s.kinds {
		for _, m := range k.Migrations {
			if m.Within() {
				continue
			}
			if at := m.Emits(); at != nil {
				return at.errorf("a webhook cannot create objects, so it cannot run emit: use migrate or convert, or put the step in a Migration within %s", m.From)
			}
		}
	}
	return nil
}

// Emits returns the position of an emit step of m, or nil if it has none.
func (m *Migration) Emits() (at *Position) {
	for _, backward := range []bool{true, false} {
		m.Walk(backward, func(e Effect) bool {
			if e.Output == Emitted {
				at = &e.Position
			}
			return !e.Recursive
		})
	}
	return at
}
