package oldwrite

import (
	"slices"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// awaitsMigration is true if a stored object, which may be nil, has a field that a step moves. Its CRD
// may have no place for the new one yet, and the migration will see to it.
func (c *Converter) awaitsMigration(stored *jsontree.Node) bool {
	var moving []objpath.Path
	for _, f := range c.shapes.Fields {
		if f.Moved && f.Into == "" {
			stored.Each(f.Path, func(path objpath.Path, _ *jsontree.Node) { moving = append(moving, path.Join()) })
		}
	}
	if len(moving) == 0 {
		return false
	}
	result, err := engine.Run(c.shapes.Hops, stored.Bytes(), partial) // a move with a when may leave a new field of the same name
	if err != nil {
		return true
	}
	after, _ := jsontree.Parse(result.Object) // the engine wrote it
	return slices.ContainsFunc(moving, func(path objpath.Path) bool { return after.Find(path) == nil })
}

// convertMigrating is for a write to such an object. The migrator writes the status last, so all else may be in the new shape.
func (c *Converter) convertMigrating(r Request) (*Reply, error) {
	sent := r.Object
	r.Object, r.Stored = r.Object.Clone(), r.Stored.Clone()
	r.Object.Delete("status")
	r.Stored.Delete("status")
	if r.Subresource != "" || c.awaitsMigration(r.Stored) {
		return nil, nil
	}
	reply, err := c.Convert(r)
	if reply != nil {
		copyField(reply.Object, sent, "status")
	}
	return reply, err
}
