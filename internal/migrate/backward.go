package migrate

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/plan"
	"github.com/crdshift/crdshift/internal/migrate/webhookconfig"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// backward is the direction of a rollback.
type backward struct {
	facts    method.RollbackFacts
	index    *journal.Index
	finished bool
	// emitted holds the names of the objects of this kind that the run has created.
	emitted map[string]bool
	// inverse is nil if the run's Migrations are not known.
	inverse *plan.Inverse
	force   bool
	// since is the objects' resourceVersion before an earlier rollback changed any, if one has.
	since *string
	// emitting and owning are the numbers of the parts with emitted and with owned objects.
	emitting, owning []int
	// admission is the CRD's webhook configuration for old writes. The check loads it.
	admission *webhookconfig.Configuration
}

// read takes in a part of the backup.
func (b *backward) read(part *journal.Part) {
	if part.Record != nil {
		b.facts.Record = part.Record
	}
	if len(part.Owned) > 0 {
		b.owning = append(b.owning, part.Number)
	}
	b.noteEmits(part)
	b.facts.HasEntries = b.facts.HasEntries || len(part.Objects) > 0
}

func (b *backward) noteEmits(part *journal.Part) {
	if slices.ContainsFunc(part.Objects, func(e journal.Entry) bool { return len(e.Emits) > 0 }) {
		b.emitting = append(b.emitting, part.Number)
	}
}

func (b *backward) decide(seen method.Observations) (method.Strategy, error) {
	b.facts.Observations = seen
	return method.DecideRollback(b.facts), nil
}

func (b *backward) planner(s method.Strategy, run plan.Run) plan.Planner {
	return plan.Backward{Strategy: s, Facts: b.facts, Run: run, Emitted: b.emitted, Inverse: b.inverse, Force: b.force, Finished: b.finished, Since: b.since}
}

// prepare compiles what it takes to go back from a CRD that stands. given may be nil.
func (b *backward) prepare(live *definition, given *engine.Set, release *version.Version) (err error) {
	record := b.facts.Record
	upgraded := record.Target
	if b.finished && isLater(live, record) {
		upgraded = live // whatever it has added has to find a way back too
	}
	b.facts.Live, b.facts.Upgraded = live, upgraded
	if b.facts.UpgradedSchema, err = crd.NewSchema(upgraded, crd.StorageVersion(record.Target)); err != nil || record.Old == nil {
		return err
	}
	if b.facts.OldSchemas, err = crd.NewSchemas([]*definition{record.Old}); err != nil {
		return err
	}
	b.facts.OldSchemas.ValidateAs(release)
	if b.inverse = inverseOf(record, given); b.inverse != nil {
		stored := crd.GroupKind(record.Old).WithVersion(crd.StorageVersion(record.Old))
		b.inverse.Old = plan.NewTarget(b.facts.OldSchemas.Get(stored), b.facts.OldSchemas)
		b.facts.Hops, b.facts.HopsAreKnown = b.inverse.Hops(record)
		b.inverse.New, err = crd.NewSchemas([]*definition{upgraded})
	}
	return err
}

// onlyAdds reports whether a CRD that has come after a finished run has a place for all that the run's has.
func (b *backward) onlyAdds(live *definition) bool {
	target := b.facts.Record.Target
	left, err := crd.NewSchema(target, crd.StorageVersion(target))
	if err != nil || !b.finished || !isLater(live, b.facts.Record) {
		return false
	}
	return !slices.ContainsFunc(coverage.Steps(nil).Gaps(left, b.facts.UpgradedSchema), func(gap coverage.Gap) bool { return gap.Kind == coverage.Pruned })
}

// isLater reports whether someone has applied another CRD than the run's two, and than a bridge.
func isLater(live *definition, record *journal.Record) bool {
	isKnown := bridge.SameSchemas(live, record.Target) || record.Old != nil && bridge.SameSchemas(live, record.Old)
	return !isKnown && crd.Version(live, crd.StorageVersion(record.Target)) != nil && !method.IsBridge(live)
}

// The bridge of a rollback needs no webhook, and the backup has the objects at their old version.
func (b *backward) canDoWithoutWebhook(s method.Strategy) bool { return s.Target != nil }

// A rollback goes by the run's record, and has to work with a backup that takes no more parts.
func (*backward) record(context.Context, method.Strategy, string) error { return nil }
func (*backward) recordOwners(context.Context, []journal.Owned) error   { return nil }
func (*backward) beforeTarget(context.Context) error                    { return nil }

func (b *backward) confirmed(ctx context.Context) error {
	_ = b.index.AddPart(ctx, journal.Part{Kind: journal.KindRestored}) // without it, a resumed rollback is more doubtful
	return nil
}

func (b *backward) label(meta *metav1.ObjectMeta) {
	old, target := b.facts.Record.Old, b.facts.Record.Target
	if old == nil { // the run has created it
		return
	}
	install.RestoreKeys(meta.Labels, old.Labels, labels.Merge(old.Labels, target.Labels))
	install.RestoreKeys(meta.Annotations, old.Annotations, labels.Merge(old.Annotations, target.Annotations))
	restoreInjectors(meta, old)
	// These tell of the schemas, whoever has written them since.
	for _, key := range []string{marks.IncludesAnnotation, marks.ExpandedAnnotation} {
		if value, had := old.Annotations[key]; had {
			metav1.SetMetaDataAnnotation(meta, key, value)
		} else {
			delete(meta.Annotations, key)
		}
	}
}

func (b *backward) isForced() bool { return b.force }

// kind returns the run's Migrations, or nil.
func (b *backward) kind() *engine.Kind {
	if b.inverse == nil {
		return nil
	}
	return b.inverse.Kind
}
