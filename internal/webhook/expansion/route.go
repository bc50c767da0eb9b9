package expansion

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Route is what a webhook has to know of the CRD that calls it. It is in the path of the call,
// /admit/FIRST/LAST/DEFAULT..., since the two are of different releases while one rolls out.
type Route struct {
	// First and Last are the digests of the span's ends.
	First, Last string
	Defaults    Defaults
}

// NewRoute returns the route for a version. schema may be nil.
func NewRoute(span Span, shapes *Shapes, schema *crd.Schema) Route {
	r := Route{First: span.First.Digest, Last: span.Last.Digest}
	if schema != nil {
		r.Defaults.add(nil, schema.Structural(), shapes.destinations())
		r.Defaults.addSiblings(shapes, schema)
	}
	slices.Sort(r.Defaults)
	r.Defaults = slices.Compact(r.Defaults)
	return r
}

// ParseRoute reads what Path has written. ok is false for the path /admit alone.
func ParseRoute(path string) (r Route, ok bool) {
	_, rest, _ := strings.Cut(path, marks.AdmitPath+"/")
	if parts := strings.Split(rest, "/"); len(parts) >= 2 {
		return Route{First: parts[0], Last: parts[1], Defaults: parts[2:]}, true
	}
	return r, false
}

// Path returns that of the call.
func (r Route) Path() string {
	return strings.Join(append([]string{marks.AdmitPath, r.First, r.Last}, r.Defaults...), "/")
}

// Defaults holds a digest of the name and the value of each default in or beside a field that
// the steps fill. The API server has put these in before it calls the webhook, where they look like the writer's own.
type Defaults []string

func (d *Defaults) add(path objpath.Path, node *structuralschema.Structural, filled []objpath.Path) {
	isNear := func(p objpath.Path) bool { return p.Overlaps(path) || len(path) > 2 && p.Under(path[:len(path)-1]) }
	if node == nil || !slices.ContainsFunc(filled, isNear) {
		return
	}
	if node.Default.Object != nil && len(path) > 0 {
		value, _ := jsontree.FromAny(node.Default.Object) // it was JSON before
		d.addValue(path[len(path)-1].Name, value)
	}
	for name := range node.Properties {
		d.add(path.Join(objpath.Key(name)), crd.Child(node, objpath.Key(name)), filled)
	}
	d.add(path.Join(every), crd.Child(node, every), filled)
}

func (d *Defaults) addValue(name string, value *jsontree.Node) {
	if !value.Is(jsontree.Object) {
		*d = append(*d, digest(name, value))
		return
	}
	*d = append(*d, digest(name, jsontree.NewObject()))
	for _, m := range value.Members() {
		d.addValue(m.Key, m.Value)
	}
}

// addSiblings adds the names that the new schema has beside a child into which its parent moves.
// No default is null, so that stands for such a name.
func (d *Defaults) addSiblings(shapes *Shapes, schema *crd.Schema) {
	for _, f := range shapes.Fields {
		if node, _ := schema.At(f.Path); f.Into != "" && node != nil {
			for name := range node.Properties {
				*d = append(*d, digest(name, null))
			}
		}
	}
}

var null, _ = jsontree.Parse([]byte("null"))

// IsSibling reports whether a name is one of those.
func (d Defaults) IsSibling(name string) bool { return slices.Contains(d, digest(name, null)) }

// Has reports whether all of a field's value may have come from defaulting.
func (d Defaults) Has(name string, value *jsontree.Node) bool {
	if len(d) == 0 || value == nil || value.Is(jsontree.Null) {
		return false
	}
	if !value.Is(jsontree.Object) {
		return slices.Contains(d, digest(name, value))
	}
	isWritten := func(m jsontree.Member) bool { return !d.Has(m.Key, m.Value) }
	return slices.Contains(d, digest(name, jsontree.NewObject())) && !slices.ContainsFunc(value.Members(), isWritten)
}

func digest(name string, value *jsontree.Node) string {
	sum := sha256.Sum256(value.AppendCanonical(jsontree.AppendString(nil, name)))
	return fmt.Sprintf("%x", sum[:4])
}
