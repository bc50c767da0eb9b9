package migrate

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/hold"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// holdState is one CRD's hold, and how far the run has got with it.
type holdState struct {
	*hold.Hold
	// isPossible is true if the cluster and the user can have one.
	isPossible bool
	// terms are those that this process has installed, or nil. inForce is true once the API servers go by them.
	terms   *hold.Terms
	inForce bool
}

// exitTime bounds what a run that has failed spends on its holds.
const exitTime = 8 * time.Second

// loadHolds looks for those that an earlier process has left.
func (p *pipeline) loadHolds(ctx context.Context) error {
	return kube.EachCRD(p.upgrades, func(u *crdUpgrade) error { return u.hold.Load(ctx) })
}

// checkHolds finds out which CRDs can have one.
func (p *pipeline) checkHolds(ctx context.Context) error {
	return kube.EachCRD(p.active(), func(u *crdUpgrade) error {
		if !u.strategy.NeedsHold() {
			return nil
		}
		err := u.hold.Try(ctx, u.crd.Live(), u.strategy.HoldTerms())
		if u.hold.isPossible = err == nil; !kube.Refused(err) {
			return err
		}
		if len(u.strategy.Held) > 0 && u.mayHaveObjects() {
			u.notes.Warn(notHeld(err))
		}
		return nil
	})
}

func notHeld(refusal error) *problem.Fault {
	why := fmt.Sprintf("the API server refuses its admission policy: %v", refusal)
	if apierrors.IsNotFound(refusal) {
		why = "the cluster has no ValidatingAdmissionPolicy, which came with Kubernetes 1.30"
	}
	return problem.New(problem.NotHeld, "the run cannot keep others from writing the fields that it moves, since %s", why).
		WithCure("stop the operator and pause GitOps syncs; the run names any object that changes under it")
}

// hold installs them, and waits until they are in force.
func (p *pipeline) hold(ctx context.Context) error {
	return kube.EachCRD(p.active(), func(u *crdUpgrade) error { return u.installHold(ctx) })
}

// installHold writes the hold, unless it has the strategy's terms.
func (u *crdUpgrade) installHold(ctx context.Context) error {
	if !u.hold.isPossible {
		return nil
	}
	terms := u.strategy.HoldTerms()
	if u.hold.terms != nil && reflect.DeepEqual(*u.hold.terms, terms) {
		return nil
	}
	u.hold.terms, u.hold.inForce = &terms, false
	if err := u.hold.Install(ctx, u.crd.Live(), terms); err != nil {
		return err
	}
	err := u.hold.Await(ctx)
	u.hold.inForce = err == nil
	return err
}

// holdCreates refuses them for the last pass.
func (u *crdUpgrade) holdCreates(ctx context.Context) error {
	if !u.hold.inForce || !u.hold.terms.HoldsObjects() || !u.hold.terms.Creates {
		return nil
	}
	if err := u.hold.Except(ctx, hold.Exceptions{}); err != nil {
		return err
	}
	u.hold.terms.Creates = false
	return u.hold.Await(ctx)
}

// letCreatesIn is for a target that is in force: it gives a new object the new shape.
func (u *crdUpgrade) letCreatesIn(ctx context.Context) error {
	if !u.hold.inForce || !u.hold.terms.HoldsObjects() {
		return nil
	}
	u.hold.terms.Creates = true
	return u.hold.Except(ctx, hold.Exceptions{Creates: true})
}

func (u *crdUpgrade) releaseHold(ctx context.Context) error {
	u.hold.terms, u.hold.inForce = nil, false
	return u.hold.Release(ctx)
}

// exit follows a run that has ended with cause, and returns that. A hold that stays lets people edit the objects which
// the run has named, and create others.
func (p *pipeline) exit(ctx context.Context, cause error) error {
	held := only(p.upgrades, func(u *crdUpgrade) bool { return u.hold.Stands() && u.strategy.Method != "" })
	if cause == nil || isHeld(cause) || len(held) == 0 || p.run.LostLock() != nil {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), exitTime)
	defer cancel()
	if p.run.Lock(ctx, crdsOf(held)) != nil {
		return cause // another run has the holds now
	}
	_ = kube.EachCRD(held, func(u *crdUpgrade) error {
		// Across versions, the bridge notes a new object's version. Nothing tells the sense of a name that is used again.
		exceptions := hold.Exceptions{Creates: !u.strategy.ReusesNames, Named: p.editable(u)}
		err := u.hold.Except(ctx, exceptions)
		if err == nil {
			err = u.hold.Await(ctx)
		}
		f := problem.New(problem.Held, "the hold stays until the run is finished or rolled back: others cannot change the CRD's versions%s, except in the objects that are named", orFields(u.strategy.Held))
		if err != nil {
			f.Cause += fmt.Sprintf("; it may also refuse creates, and edits of the named objects: %v", err)
		}
		u.notes.Warn(f.WithCure("if neither can be done, lift it with `%s`", marks.LiftCommand(u.crd.Name)))
		return nil
	})
	return cause
}

func orFields(paths []objpath.Path) string {
	if len(paths) == 0 {
		return ""
	}
	return ", or " + problem.SomeOf(journal.PrintPaths(paths))
}

// editable returns the objects of a CRD that the command's report names.
func (p *pipeline) editable(u *crdUpgrade) []string {
	names := slices.Concat(u.named(), p.namedEarlier[u.crd.Name])
	slices.Sort(names)
	return slices.Compact(names)
}

// named returns the objects that have a problem.
func (u *crdUpgrade) named() (names []string) {
	var all problem.List
	all.Include(&u.notes)
	all.Include(&u.predictions.notes)
	if u.results != nil {
		all.Include(&u.results.notes)
	}
	problems, _ := all.Groups("")
	for _, g := range problems {
		names = append(names, g.Objects...)
	}
	return names
}
