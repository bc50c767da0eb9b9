package plan

import (
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// MaxStoredSize is etcd's default limit on a request, less room for the key, for
// encryption, and for the migrator's own entry in managedFields.
const MaxStoredSize = 1536<<10 - 4<<10

// checkSize refuses a change that takes an object past that limit. No dry run shows it, and
// the API server makes an object that is just too large fit by dropping its field owners. One
// that is over the limit already is on an etcd with a higher one.
func (f Forward) checkSize(w Write) *problem.Fault {
	if !w.Rewrites() || w.Owners == nil {
		return nil
	}
	size := len(w.Want.Bytes())
	if size < MaxStoredSize/8 { // managedFields cannot make up the rest
		return nil
	}
	if owners, err := w.Owners(w.Want); err == nil {
		stored := cr.Assemble(w.Want, w.Want, w.Want)
		encoded, _ := owners.Encode() // the write reports it
		stored.Get("metadata").Set("managedFields", encoded)
		size = sizeOf(stored)
	}
	if was := sizeOf(w.Current); size <= MaxStoredSize || size <= was || was > MaxStoredSize+8<<10 {
		return nil
	}
	return problem.New(problem.TooLarge, "with its field owners, the result is over etcd's limit of 1.5 MiB").
		WithCure("make the object smaller, or the steps add less to it")
}

func sizeOf(object *jsontree.Node) int { return len(object.Bytes()) }
