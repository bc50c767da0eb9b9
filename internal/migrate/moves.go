package migrate

import (
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/move"
)

// addMove starts the work on a move, in either direction.
func (p *pipeline) addMove(source, destination *install.CRD) *move.Move {
	p.moves.Client, p.moves.Concurrency, p.moves.Notes, p.moves.Dependents = p.run.Client, p.run.Concurrency, &p.notes, p.dependents
	p.moves.RunID = func() string { return p.run.Backup().ID }
	p.moves.Progress = func(crd string, done, total int) { p.progress.count(PhaseMove, crd, done, total) }
	mv := &move.Move{Source: source, Destination: destination, Backup: journal.NewIndex(p.run.Backup(), journal.OriginalsOf(source.Name)), Tally: move.NewTally()}
	p.moves.Moves = append(p.moves.Moves, mv)
	return mv
}

// noteOriginals takes in a part of the backup, and returns the move whose originals that has, or nil.
func (p *pipeline) noteOriginals(part *journal.Part) *move.Move {
	for _, mv := range p.moves.Moves {
		if part.CRD == journal.OriginalsOf(mv.Source.Name) {
			mv.Backup.Note(part)
			return mv
		}
	}
	return nil
}

// describeMove adds one to a report.
func (p *pipeline) describeMove(report *Report, mv *move.Move, phases []string) {
	from, to := mv.Versions()
	t := mv.Tally
	c := CRDReport{
		Name: mv.Source.Name, Method: method.Move, MovesTo: mv.Destination.Name, From: []string{from}, To: to, Phases: phases,
		Objects: Counts{Total: t.Total, Changed: t.Changed, Unchanged: t.Unchanged, Failed: t.Failed, Emitted: t.Emitted, Deleted: t.Deleted},
		Dropped: pathCounts(t.Dropped), Hidden: pathCounts(nil), Managers: t.Managers,
	}
	if t.Before != nil {
		c.Sample = (&sample{t.Before, t.After}).diff(p.sampling)
	}
	report.CRDs = append(report.CRDs, c)
	report.add(&mv.Notes, mv.Source.Name)
}
