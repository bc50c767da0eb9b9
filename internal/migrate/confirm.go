package migrate

import (
	"context"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// confirm comes once the target is in force on every API server that can be reached. Any other may still prune what the
// run has written, or store an object in the earlier version. So it looks at all that was written since, until it finds
// nothing of that kind. untidy are objects that got a dropped field back at the last moment.
func (u *crdUpgrade) confirm(ctx context.Context, untidy []*jsontree.Node) (done bool, _ error) {
	if err := u.sweep(ctx, untidy); err != nil {
		return false, u.replacedOr(ctx, err)
	}
	isOnlyServer := u.settle == 0 && u.settle.ForOthers(ctx, u.client) == 0
	if isOnlyServer || !u.strategy.NeedsBridge && !u.strategy.ForceWrite {
		return true, nil
	}
	if err := u.letCreatesIn(ctx); err != nil {
		return false, err
	}
	for round := range maxRounds {
		pass := u.newConfirmingPass()
		err := u.runPass(ctx, pass, PhaseVerify, func(string) {})
		if kube.LostVersion(err) != "" {
			u.crd.Recognise(install.Unreadable)
			return false, u.needBridge(ctx)
		}
		if err != nil || !pass.reshaped.Load() {
			return true, err
		}
		if err := kube.Sleep(ctx, u.settle.Time()<<round); err != nil {
			return false, err
		}
	}
	u.notes.Fail(problem.New(problem.RunFailed, "an API server still has the earlier CRD, and keeps pruning what the run has written").
		WithCure("restart that API server, and run again"))
	return false, nil
}

func (u *crdUpgrade) newConfirmingPass() *pass {
	pass := u.newPass()
	pass.planner.confirming, pass.takesNewShape, pass.views = true, true, views{}
	return pass
}

// sweep writes some objects once more. The target hides a dropped field, and any write now takes it out of etcd.
func (u *crdUpgrade) sweep(ctx context.Context, untidy []*jsontree.Node) error {
	pass := u.newConfirmingPass()
	return kube.Together(untidy, func(seen *jsontree.Node) error {
		object, err := pass.endpoint.Get(ctx, seen)
		if object == nil {
			return err
		}
		plans, err := pass.prepare(ctx, kube.Page{Items: []*jsontree.Node{object}})
		if err != nil || len(plans) == 0 {
			return err
		}
		plans[0].Force = true
		return pass.write(ctx, plans[0])
	})
}
