package migrate

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// load reads the whole backup, so that any damage shows before a change is made, and then its CRDs.
func (r *rollback) load(ctx context.Context) error {
	emitted, err := r.readBackup(ctx)
	if err != nil {
		return err
	}
	if err := r.run.AwaitLocks(ctx); err != nil {
		return err
	}
	if err := kube.EachCRD(r.upgrades, func(u *crdUpgrade) error { return u.crd.Load(ctx) }); err != nil {
		return err
	}
	if err := r.loadHolds(ctx); err != nil {
		return err
	}
	for _, u := range r.upgrades {
		if err := r.readMark(u); err != nil {
			return err
		}
	}
	r.underWay = r.resumed
	if r.run.Backup().Has(journal.KindUndone, "") && !r.resumed {
		return nil
	}
	for _, u := range r.upgrades {
		b := r.backwards[u]
		b.emitted = emitted[crd.GroupKind(b.facts.Record.Target)]
		if err := r.gatherFacts(u, b); err != nil {
			return err
		}
		r.inheritOwnedResources(b.facts.Record.Origin)
	}
	return nil
}

// inheritOwnedResources is for an earlier release's Job, which cannot know what the later operator creates.
func (r *rollback) inheritOwnedResources(origin *journal.Origin) {
	if r.request.Installation == "" || origin == nil {
		return
	}
	for _, text := range origin.OwnedResources {
		if resource := schema.ParseGroupResource(text); !slices.Contains(r.request.OwnedResources, resource) {
			r.request.OwnedResources = append(slices.Clip(r.request.OwnedResources), resource)
		}
	}
}

// readBackup returns the names of the objects that the run has emitted, by kind.
func (r *rollback) readBackup(ctx context.Context) (map[schema.GroupKind]map[string]bool, error) {
	emitted := map[schema.GroupKind]map[string]bool{}
	err := r.run.Backup().Each(ctx, func(part *journal.Part) {
		r.readMove(part)
		if mv := r.noteOriginals(part); mv != nil {
			r.backwards[r.named(mv.Source.Name)].noteEmits(part)
			noteEmitted(emitted, part)
		}
		u := r.named(part.CRD)
		if u == nil && part.Record != nil {
			b := &backward{finished: r.run.Backup().Has(journal.KindEnd, ""), force: r.step.force}
			b.index = journal.NewIndex(r.run.Backup(), part.CRD)
			u = r.addCRD(r.run.CRD(part.CRD), b, b.index)
			r.backwards[u] = b
		}
		if u == nil {
			return
		}
		r.backwards[u].read(part)
		u.backup.Note(part)
		noteEmitted(emitted, part)
	})
	return emitted, err
}

func noteEmitted(emitted map[schema.GroupKind]map[string]bool, part *journal.Part) {
	for _, entry := range part.Objects {
		for _, e := range entry.Emits {
			kind := cr.Kind(e.Object).GroupKind()
			if emitted[kind] == nil {
				emitted[kind] = map[string]bool{}
			}
			emitted[kind][cr.Name(e.Object)] = true
		}
	}
}

// readMark takes in what a CRD says of the run.
func (r *rollback) readMark(u *crdUpgrade) error {
	mark, undone := u.crd.Mark(), r.run.Backup()
	switch {
	case mark == nil || mark.ID < undone.ID:
	case mark.ID > undone.ID && !undone.Has(journal.KindUndone, ""):
		return fmt.Errorf("%s was part of run %s, and a later run has changed it since: roll that back first", u.crd.Name, undone.ID)
	case mark.ID > undone.ID:
	case mark.State == marks.Finished && !undone.Has(journal.KindEnd, ""):
		return fmt.Errorf("the backup in %s is damaged: its last parts are missing", undone)
	default:
		r.run.Adopt(mark)
		if mark.State == marks.RollingBack {
			r.resumed, r.backwards[u].since = true, &mark.Since
		}
	}
	return nil
}

func (r *rollback) gatherFacts(u *crdUpgrade, b *backward) error {
	record, live, mark := b.facts.Record, u.crd.Live(), u.crd.Mark()
	old, target := record.Old, record.Target
	b.facts.Live, u.run.Since = live, record.Since
	switch {
	case record.Stays && (live == nil || live.DeletionTimestamp != nil):
		return fmt.Errorf("the originals need their CRD %s, which has been deleted since the run: install it again, and roll back", u.crd.Name)
	case record.Stays: // any CRD of that name will do, if it takes them
		u.active = true
		return nil
	case live == nil && old != nil:
		return fmt.Errorf("CRD %s has been deleted since the run", u.crd.Name)
	case old == nil && (live == nil || live.DeletionTimestamp != nil): // a killed rollback has deleted it
		return nil
	case old == nil && (mark == nil || mark.ID != r.run.Backup().ID) && r.run.Backup().IsOpen():
		return nil // someone else has created it
	case old != nil && old.UID != live.UID:
		return fmt.Errorf("CRD %s has been deleted and created again since the run", u.crd.Name)
	}
	isAsLeft := bridge.SameSchemas(live, target) || old != nil && bridge.SameSchemas(live, old)
	if isOver := mark == nil || mark.State == marks.Finished; b.finished && isOver && !isAsLeft && !r.step.undoesChanges {
		return fmt.Errorf("CRD %s has been changed since the run, and going back would undo that too: if that is meant, pass --run %s", u.crd.Name, r.run.Backup().ID)
	}
	u.active = true
	if err := b.prepare(live, r.request.Migrations, r.run.Release); err != nil || old == nil {
		return err
	}
	b.facts.Replaced = b.hidesData(u)
	if b.facts.Replaced || b.mayHaveHiddenData(u) {
		u.noticeReplacement()
	}
	return nil
}

// hidesData reports whether someone else's CRD is installed, with no place for something that the run's has.
func (b *backward) hidesData(u *crdUpgrade) bool {
	record, live, mark := b.facts.Record, u.crd.Live(), u.crd.Mark()
	if isOver := mark == nil || mark.State == marks.Finished; !b.finished || !isOver {
		// A rollback that was killed before its bridge has noted that CRD, and put its own mark on it.
		return u.crd.WasReplaced(record.Old) || u.backup.State().ReplacedAt == live.Generation
	}
	return !bridge.SameSchemas(live, record.Target) && !b.onlyAdds(live)
}

// mayHaveHiddenData reports whether such a CRD may have come and gone since a finished run. Of several changes only the last can be seen.
func (b *backward) mayHaveHiddenData(u *crdUpgrade) bool {
	live, mark := u.crd.Live(), u.crd.Mark()
	return mark != nil && mark.State == marks.Finished && mark.Generation != 0 && live.Generation > mark.Generation+1 && !bridge.HasWebhook(live.Spec)
}
