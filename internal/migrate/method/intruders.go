package method

import (
	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/journal"
)

// Intruders returns the CRDs that may have stood in place of a run's bridge since its last
// change to the CRD. Under them a write prunes an object. mark may be nil.
func Intruders(record *journal.Record, mark *marks.Run, live *definition) []*definition {
	old, target := record.Old, record.Target
	if old == nil || live.Generation == old.Generation {
		return nil
	}
	isOld, isTarget := bridge.SameSchemas(live, old), bridge.SameSchemas(live, target)
	if !isOld && !isTarget && IsBridge(live) {
		return nil
	}
	left := old.Generation + 1 // where the mark does not say, the run has at least put its bridge in
	if mark != nil && mark.Generation != 0 {
		left = mark.Generation
	}
	// Under the target of a finished run, whatever is pruned was meant to be.
	targetIsDue := mark != nil && mark.State == marks.Finished
	var found []*definition
	if !isTarget || !targetIsDue {
		found = append(found, live)
	}
	// Of several changes only the last can be seen.
	if live.Generation > left+1 && !isOld {
		found = append(found, old)
	}
	if live.Generation > left+1 && !isTarget && !targetIsDue {
		found = append(found, target)
	}
	return found
}

// IsBridge reports whether a CRD looks like one under which both shapes are valid.
func IsBridge(c *definition) bool {
	v := crd.Version(c, crd.StorageVersion(c))
	return v.Schema != nil && v.Schema.OpenAPIV3Schema != nil && v.Schema.OpenAPIV3Schema.XPreserveUnknownFields != nil
}
