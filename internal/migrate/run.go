// Package migrate takes CRDs and their objects through the phases that the docs name. This file
// lists them, and each has a file of its own. A rollback is a run whose target is the old CRD.
package migrate

import "context"

// The phases, as progress names them. A rollback applies under the name PhaseRollback.
const (
	PhaseCheck    = "check"
	PhaseBridge   = "bridge"
	PhaseRewrite  = "rewrite"
	PhaseVerify   = "verify"
	PhaseFinish   = "finish"
	PhaseRollback = "rollback"
	PhaseMove     = "move"
	PhaseWait     = "wait"
)

func (m *upgrade) migrate(ctx context.Context) error {
	if err := inOrder(ctx, m.run.AwaitLocks, m.load); err != nil {
		return err
	}
	if m.request.Hook == PostHook {
		return m.afterRelease(ctx)
	}
	return m.checkAndRun(ctx)
}

func (m *upgrade) checkAndRun(ctx context.Context) error {
	if err := inOrder(ctx, m.check, m.lock); err != nil {
		return m.overtakenOr(ctx, err)
	}
	if len(m.active()) == 0 {
		return inOrder(ctx, m.admitOldWrites, m.recordHistories, m.guard)
	}
	if m.defers() {
		return inOrder(ctx, m.begin, m.installForRelease, m.guard)
	}
	return inOrder(ctx,
		m.begin, // record the CRDs, get past the operator's webhooks, stop it
		m.hold,
		m.checkAgain,         // where a bridge shows more
		m.checkWebhookParams, // of one that only a bridge calls
		m.tryConvertedWrites,
		m.retreatIfProblems,
		m.bridge,
		m.apply, // page by page: journal, and write
		m.mendReferences,
		m.finish, // target and confirm
		m.guard,  // and release the hold
		m.mendLateReferences,
		m.moveObjects,
		m.admitOldWrites,
		m.end, // hand the CRDs back
		m.recordHistories,
	)
}

func (r *rollback) undo(ctx context.Context) error {
	return inOrder(ctx,
		r.lock,
		r.saveAllViews,
		r.check,
		r.begin, // mark the CRDs, and get past the operator's webhooks
		r.hold,
		r.checkAgain,
		r.tryConvertedWrites,
		r.retreatIfProblems,
		r.undoMoves,
		r.stopConverting,
		r.bridge,
		r.apply,
		r.mendReferences,
		r.deleteEmitted, // once no object refers to them
		r.finish,
		r.guard,
		r.restoreOwnerReferences,
		r.restoreConfigurations,
		r.end, // start the operator, and hand the CRDs back
	)
}

func inOrder(ctx context.Context, phases ...func(context.Context) error) error {
	for _, phase := range phases {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}
