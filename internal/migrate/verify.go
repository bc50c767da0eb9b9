package migrate

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// maxRounds bounds how often the objects are verified while others keep writing the wrong shape.
const maxRounds = 4

// verifyAndFinish goes on until a pass finds nothing in the wrong shape, and a watch sees
// nothing in it from there until the target is in force.
func (u *crdUpgrade) verifyAndFinish(ctx context.Context) error {
	if u.strategy.Method == method.Create {
		return u.finishCreated(ctx)
	}
	if u.stays() {
		return nil
	}
	var culprits map[string]*problem.Fault
	for range maxRounds {
		done, found, err := u.round(ctx)
		if done || err != nil || u.failed() {
			return err
		}
		culprits = found
	}
	for _, name := range slices.Sorted(maps.Keys(culprits)) {
		u.notes.Fail(culprits[name], name)
	}
	if len(culprits) == 0 {
		u.notes.Fail(problem.New(problem.RunFailed, "the objects did not come to rest, or the watch on them kept being cut").WithCure("run again"))
	}
	return nil
}

// round is one try at that. If it is not done, it returns who wrote the wrong shape, by object.
func (u *crdUpgrade) round(ctx context.Context) (done bool, culprits map[string]*problem.Fault, _ error) {
	pass, late := u.newPass(), u.newLateWrites()
	defer late.stop()
	targetStands := u.crd.Has(u.strategy.TargetSpec(u.crd.Live()))
	err := u.runPass(ctx, pass, PhaseVerify, func(resourceVersion string) {
		if !targetStands {
			late.watchFrom(ctx, resourceVersion)
		}
	})
	switch {
	case err != nil || u.failed():
		return false, nil, err
	case pass.wantsBridge.Load():
		return false, pass.oldWrites.culprits(), u.needBridge(ctx)
	case pass.oldWrites.any():
		return false, pass.oldWrites.culprits(), nil
	case late.old.any(), !targetStands && !late.isOpen():
		return false, late.old.culprits(), nil
	}
	done, err = u.finish(ctx, late)
	return done, late.old.culprits(), err
}

// oldWrites collects the objects that were seen in the shape that is being left. It is safe for concurrent use.
type oldWrites struct {
	// since is the objects' resourceVersion before the run.
	since string

	mu     sync.Mutex
	seen   bool
	faults map[string]*problem.Fault
}

// maxOldWrites bounds the objects that are named.
const maxOldWrites = 1000

// add names the writer, unless the object is just as it was before the run.
func (o *oldWrites) add(object *jsontree.Node, blame func() *problem.Fault, wasDone bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.seen {
		o.seen, o.faults = true, map[string]*problem.Fault{}
	}
	if (wasDone || !cr.UntouchedSince(object, o.since)) && len(o.faults) < maxOldWrites {
		o.faults[cr.Name(object)] = blame()
	}
}

func (o *oldWrites) any() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.seen
}

func (o *oldWrites) culprits() map[string]*problem.Fault {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.faults)
}
