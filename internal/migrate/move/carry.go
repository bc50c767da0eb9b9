package move

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// maxRounds bounds how often the originals are looked at again while others keep editing them.
const maxRounds = 4

// collectorMemory outlasts the 30 s for which the garbage collector remembers the scope of a CRD that has been
// replaced. Until then it looks for an owner in the wrong place, finds none, and deletes the dependent.
const collectorMemory = 40 * time.Second

// Carry makes the copies, owners before their dependents, until a fresh pass finds each like its
// original. Then it points the originals' dependents at them.
func (s *Set) Carry(ctx context.Context) error {
	for round := 1; ; round++ {
		v, err := s.newSurvey(ctx, func(*Move, *pairPlan) error { return nil })
		if err == nil {
			err = s.checkOwners(ctx, v)
		}
		if err != nil || s.Failed() {
			return err
		}
		news := slices.DeleteFunc(slices.Collect(maps.Values(v.pairs)), func(p *pair) bool { return !p.isNews })
		if round > maxRounds && len(news) > 0 {
			for _, p := range news {
				p.fail(problem.New(problem.OldWriter, "someone keeps editing or creating originals").WithCure("stop that, with --stop if it is the old operator, and run again"))
			}
			return nil
		}
		if round == 1 && slices.ContainsFunc(news, func(p *pair) bool { return p.returns }) {
			if err := kube.Sleep(ctx, collectorMemory); err != nil {
				return err
			}
		}
		if err := s.carryAll(ctx, v); err != nil || s.Failed() {
			return err
		}
		if len(news) == 0 {
			found, err := s.search(ctx, originalKind)
			if err != nil {
				return err
			}
			return s.adopt(ctx, found.found, v.ownersFor)
		}
	}
}

func (s *Set) carryAll(ctx context.Context, v *survey) error {
	done, total := map[*Move]*atomic.Int64{}, map[*Move]int{}
	for _, p := range v.pairs {
		if p.hasWork {
			done[p.move], total[p.move] = new(atomic.Int64), total[p.move]+1
		}
	}
	for _, generation := range v.generations() {
		for _, m := range s.Moves {
			isDue := func(uid string) bool { return generation[uid] && v.pairs[uid].move == m && v.pairs[uid].hasWork }
			if !slices.ContainsFunc(slices.Collect(maps.Keys(generation)), isDue) {
				continue
			}
			err := m.originals().List(ctx, func(page kube.Page) error {
				due := slices.DeleteFunc(page.Items, func(original *jsontree.Node) bool { return !isDue(uidOf(original)) })
				err := s.carryPage(ctx, v, m, due)
				s.Progress(m.Source.Name, int(done[m].Add(int64(len(due)))), total[m])
				return err
			})
			if err != nil {
				return err
			}
		}
		// A dependent's copy is not to be made while its owner has none.
		if s.Failed() {
			return nil
		}
	}
	for m, count := range done {
		s.Progress(m.Source.Name, int(count.Load()), int(count.Load())) // originals may have gone since the survey
	}
	return nil
}

// work is a plan for the objects as they are now, with what it is about to emit.
type work struct {
	*pairPlan
	// live is the copy, or nil.
	live  *jsontree.Node
	emits []journal.Emitted
}

// newWork reads the copy. Where the survey has seen none, isNew saves that: the create will tell.
func (s *Set) newWork(ctx context.Context, m *Move, original *jsontree.Node, isNew bool) (w *work, err error) {
	w = new(work)
	w.pairPlan, err = m.newPlan(original, s.RunID(), func(name string) (_ *sighting, err error) {
		if !isNew {
			if w.live, err = m.copies().Named(ctx, name); err != nil {
				return nil, err
			}
		}
		return sight(w.live)
	})
	if err == nil {
		w.emits, err = s.emitsOf(ctx, m, w.pairPlan)
	}
	return w, err
}

// carryPage backs up some originals in one part, and then writes them.
func (s *Set) carryPage(ctx context.Context, v *survey, m *Move, originals []*jsontree.Node) error {
	if err := m.unchanged(ctx); err != nil {
		return err
	}
	works := make([]*work, len(originals))
	err := each(s, indexes(originals), func(i int) error {
		isNew := v.pairs[uidOf(originals[i])].copyUID == "" && cr.Annotation(originals[i], marks.MovedToAnnotation) == nil
		w, err := s.newWork(ctx, m, originals[i], isNew)
		if err == nil {
			works[i] = w
		}
		return m.fail(cr.Name(originals[i]), originals[i], err)
	})
	works = slices.DeleteFunc(works, func(w *work) bool { return w == nil })
	if err != nil {
		return err
	}
	var entries []*journal.Entry
	for _, w := range works {
		entries = append(entries, w.entry())
	}
	if err := m.Backup.Add(ctx, entries...); err != nil {
		return err
	}
	return each(s, works, func(first *work) error {
		w := first
		return m.fail(cr.Name(first.original), first.original, untilSettled(ctx, func(isFirst bool) (err error) {
			if !isFirst {
				if w, err = s.renew(ctx, m, first.original); w == nil {
					return err
				}
				if err := m.Backup.Add(ctx, w.entry()); err != nil {
					return err
				}
			}
			_, err = s.carry(ctx, v, m, w)
			return err
		}))
	})
}

func indexes[T any](items []T) (all []int) {
	for i := range items {
		all = append(all, i)
	}
	return all
}

func (m *Move) unchanged(ctx context.Context) error {
	if err := m.Source.Unchanged(ctx); err != nil {
		return err
	}
	return m.Destination.Unchanged(ctx)
}

// entry is the original as it is now. A rollback needs the latest, and all that was emitted.
func (w *work) entry() *journal.Entry {
	return &journal.Entry{Before: w.original, Emits: w.emits, Later: true}
}

// renew returns nil if the original is gone.
func (s *Set) renew(ctx context.Context, m *Move, known *jsontree.Node) (*work, error) {
	original, err := m.originals().Get(ctx, known)
	if original == nil {
		return nil, err
	}
	w, err := s.newWork(ctx, m, original, false)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// carry makes one object's writes, and returns the original. Its mark comes last, and shows by its
// resourceVersion that the copy was made of what it holds.
func (s *Set) carry(ctx context.Context, v *survey, m *Move, w *work) (*jsontree.Node, error) {
	for _, e := range w.emits {
		isNew, err := s.Emitter.Emit(ctx, e, journal.History{}, &m.Notes)
		if err != nil {
			return nil, err
		}
		if isNew {
			m.Tally.add(func(c *Counts) { c.Emitted++ })
		}
	}
	if w.writesCopy() {
		copied, err := m.writeCopy(ctx, w, v.copiesOf(ownerUIDs(w.original)).Apply(w.original))
		if err != nil {
			return nil, err
		}
		v.noteCopy(w.original, copied)
	}
	if m.describe(w.pairPlan); !m.writesMark(w.pairPlan) {
		return w.original, nil
	}
	return m.originals().Update(ctx, annotated(w.original, marks.MovedToAnnotation, m.markFor(w.pairPlan).String()))
}
