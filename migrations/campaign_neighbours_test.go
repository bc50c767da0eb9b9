package migrations_test

import (
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// neighbours are the Sprockets, a second kind in the same runs. Its Migration renames a field and emits a Gadget
// for each object, or it moves the objects to the kind Cog.
type neighbours struct {
	isMove bool
	// sizes holds each one's last acknowledged value, which the steps take from spec.size to spec.replicas.
	sizes map[string]any
	// late names those that were written since the last run began.
	late map[string]bool
}

func (c *campaign) haveNeighbours(seed int) {
	if seed%4 == 3 {
		return
	}
	isMove := c.cluster.Full && (seed%8 == 2 || seed%8 == 5) // its rollback needs the garbage collector
	c.neighbours = &neighbours{isMove: isMove, sizes: map[string]any{}, late: map[string]bool{}}
	c.install(c.asKind("Sprocket", c.crd("v1", withSize)))
	for _, name := range []string{"s1", "s2", "s3"} {
		size := c.fresh(false)
		sprocket := map[string]any{"apiVersion": c.group + "/v1", "kind": "Sprocket", "metadata": map[string]any{"name": name}, "spec": map[string]any{"size": size, "blob": name}}
		if !c.send("creator", http.MethodPost, "", c.sprocketPath(""), sprocket) {
			c.Fatal("a Sprocket was refused")
		}
		c.neighbours.sizes[name] = size
	}
	const rename = "{move: {from: spec.size, to: spec.replicas}}"
	spec := `steps: [{when: has(self.spec.size), emit: "{'apiVersion': '` + c.group +
		`/v1', 'kind': 'Gadget', 'metadata': {'name': self.metadata.name}, 'spec': {'blob': self.spec.blob}}"}, ` + rename + "]"
	kinds := []string{"Sprocket", "Gadget"}
	if c.neighbours.isMove {
		spec, kinds = "toKind: Cog, steps: ["+rename+"]", []string{"Cog"}
	}
	for _, kind := range kinds {
		c.options.CRDs = append(c.options.CRDs, c.asKind(kind, c.crd("v1", withReplicas)))
	}
	c.texts = append(c.texts, fmt.Sprintf(
		"{apiVersion: crdshift.dev/v1alpha1, kind: Migration, metadata: {name: s}, spec: {group: %s, kind: Sprocket, from: v1, to: v1, %s}}\n", c.group, spec))
	c.loadMigrations()
}

func (c *campaign) sprocketPath(name string) string {
	return fmt.Sprintf("/apis/%s/v1/namespaces/%s/sprockets/%s", c.group, namespace, name)
}

// writeNeighbour changes the size of one, in the shape that it has. With no hold, a run would name it, so that is left to the Widgets.
func (c *campaign) writeNeighbour() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.neighbours == nil || !c.neighbours.isMove && !c.holds() {
		return
	}
	name, size := pick(c.clients, slices.Sorted(maps.Keys(c.neighbours.sizes))...), c.fresh(false)
	for _, field := range []string{"size", "replicas"} {
		patch := []any{
			map[string]any{"op": "test", "path": "/spec/" + field, "value": c.neighbours.sizes[name]},
			map[string]any{"op": "replace", "path": "/spec/" + field, "value": size},
		}
		if c.send("patcher", http.MethodPatch, types.JSONPatchType, c.sprocketPath(name), patch) {
			c.neighbours.sizes[name], c.neighbours.late[name] = size, true
			return
		}
	}
}

// wantNeighbours is part of the verdict on a success.
func (c *campaign) wantNeighbours(in shape) {
	n := c.neighbours
	if n == nil {
		return
	}
	sprockets, cogs, gadgets := c.stored("sprockets"), c.stored("cogs"), c.stored("gadgets")
	want := func(what string, object map[string]any, spec map[string]any) {
		c.counts.add("neighbours compared after a success")
		if !reflect.DeepEqual(object["spec"], spec) {
			c.violation("the %s is %v, and its spec should be %v", what, object, spec)
		}
	}
	for name, size := range n.sizes {
		old, next := map[string]any{"size": size, "blob": name}, map[string]any{"replicas": size, "blob": name}
		switch {
		case in == oldShape:
			want("Sprocket", sprockets[name], old)
		case n.isMove:
			// An original stays, with whatever was written after its copy was made.
			if want("Sprocket", sprockets[name], old); !n.late[name] || cogs[name] == nil {
				want("Cog", cogs[name], next)
			}
		default:
			want("Sprocket", sprockets[name], next)
			want("Gadget", gadgets[name], map[string]any{"blob": name})
		}
	}
	if in == oldShape && len(cogs)+len(gadgets) > 0 {
		c.violation("a rollback has left %v %v", cogs, gadgets)
	}
}
