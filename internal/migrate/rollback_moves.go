package migrate

import (
	"cmp"
	"context"

	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/move"
)

// readMove takes in a part of the backup.
func (r *rollback) readMove(part *journal.Part) {
	if part.Move != nil {
		r.ages[r.addMove(r.run.CRD(part.CRD), r.run.CRD(part.Move.Destination))] = part.Move.Included
	}
}

// movesToUndo leaves out those whose destination is gone, as after a killed rollback, which had undone them by then.
func (r *rollback) movesToUndo() (*move.Back, error) {
	moves := r.moves
	moves.Moves = nil
	for _, mv := range r.moves.Moves {
		destination := mv.Destination.Live()
		if destination == nil || destination.DeletionTimestamp != nil {
			continue
		}
		set, _ := migrationsOf(r.backwards[r.named(mv.Source.Name)].facts.Record, r.request.Migrations) // without them, only an edited copy has no way back
		if err := mv.Route(set, r.ages[mv], destination); err != nil {
			return nil, err
		}
		moves.Moves = append(moves.Moves, mv)
	}
	return &move.Back{Set: &moves, Force: r.step.force}, nil
}

func (r *rollback) checkMoves(ctx context.Context) error {
	back, err := r.movesToUndo()
	if err != nil {
		return err
	}
	return back.Check(ctx)
}

// undoMoves comes before any CRD goes back, since the moves came after all had been upgraded.
func (r *rollback) undoMoves(ctx context.Context) error {
	back, err := r.movesToUndo()
	if err != nil || len(back.Moves) == 0 {
		return err
	}
	for _, mv := range back.Moves {
		mv.Begin()
	}
	return cmp.Or(back.Undo(ctx), r.problems())
}
