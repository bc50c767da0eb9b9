package move

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Checks say what Check is to assume.
type Checks struct {
	// Deletes is true if the originals are to go, and BypassesWebhooks if admission will not see the real writes.
	Deletes, BypassesWebhooks bool
	// Targets are the run's CRDs as they are to be.
	Targets map[string]*definition
}

// Check finds what would stop the moves, and returns those that have anything to do. Its only writes are dry runs.
func (s *Set) Check(ctx context.Context, c Checks) (busy []*Move, _ error) {
	var samples sync.Map // one plan for each move and namespace
	v, err := s.newSurvey(ctx, func(m *Move, p *pairPlan) error {
		if c.Deletes {
			if err := p.mayBeDeleted(); err != nil {
				return err
			}
			m.Tally.add(func(c *Counts) { c.Deleted++ })
		}
		if p.writesCopy() || m.writesMark(p) || c.Deletes {
			samples.LoadOrStore(sampleKey{m, namespaceIn(cr.Name(p.original)), namespaceIn(p.copyName)}, p)
		}
		emits, err := s.emitsOf(ctx, m, p)
		for _, e := range emits {
			if creates, err := s.Emitter.Try(ctx, e, &m.Notes); err != nil {
				return err
			} else if creates {
				m.Tally.add(func(c *Counts) { c.Emitted++ })
			}
		}
		m.describe(p)
		return err
	})
	if err != nil || len(v.pairs) == 0 {
		return nil, err
	}
	isBusy := map[*Move]bool{}
	var keys []sampleKey
	samples.Range(func(key, _ any) bool {
		keys, isBusy[key.(sampleKey).move] = append(keys, key.(sampleKey)), true
		return true
	})
	err = each(s, keys, func(key sampleKey) error {
		p, _ := samples.Load(key)
		return s.try(ctx, key.move, p.(*pairPlan), c)
	})
	if err != nil {
		return nil, err
	}
	if err := s.checkOwners(ctx, v); err != nil {
		return nil, err
	}
	err = s.checkDependents(ctx, v, isBusy)
	return slices.DeleteFunc(slices.Clone(s.Moves), func(m *Move) bool { return !isBusy[m] }), err
}

type sampleKey struct {
	move     *Move
	from, to string
}

func (s *Set) emitsOf(ctx context.Context, m *Move, p *pairPlan) ([]journal.Emitted, error) {
	isMaking := p.copyName != "" && (p.copy == nil || p.copy.link.Pending || p.carries.spec)
	if !isMaking || len(p.result.Emitted) == 0 {
		return nil, nil
	}
	return s.Emitter.Plan(ctx, p.original, p.result.Emitted, journal.History{}, &m.Notes)
}

// describe counts a plan's work, and says what stays with the original.
func (m *Move) describe(p *pairPlan) {
	name := cr.Name(p.original)
	if !p.writesCopy() && !m.writesMark(p) || !m.Tally.count(name, changed) || p.result == nil {
		return
	}
	dropped, managers := map[string]bool{}, map[string]bool{}
	for _, drop := range p.result.Lost() {
		dropped[drop.Path.Pattern().String()] = true
	}
	entries, _ := managedfields.Of(p.original) // the API server too takes entries that cannot be read for none
	for _, e := range entries {
		if e.Subresource == "" && !strings.HasPrefix(e.Manager, marks.FieldManager) {
			managers[e.Manager] = true
		}
	}
	m.Tally.add(func(c *Counts) {
		for path := range dropped {
			c.Dropped[strings.Clone(path)]++
		}
		for manager := range managers {
			c.Managers[manager]++
		}
		if c.Before == nil || name < cr.Name(c.Before) {
			c.Before, c.After = asNew(p.original), p.want
		}
	})
	if p.copy == nil {
		m.warnOfWhatStays(p.original)
	}
}

func (m *Move) warnOfWhatStays(original *jsontree.Node) {
	warn := func(cause, cure string, names ...string) {
		m.Notes.Warn(problem.New(problem.NotCarried, "%s", cause).WithCure("%s", cure), names...)
	}
	warn("each copy is a new object, with a UID and a creation time of its own", "")
	name, labels := cr.Name(original), original.Get("metadata", "labels")
	if original.Get("metadata", "finalizers").Len() > 0 {
		warn("finalizers stay with the originals", "the new operator adds its own; --delete-moved removes an original without running its finalizers", name)
	}
	if cr.Annotation(original, marks.HelmReleaseAnnotation) != nil {
		warn("Helm's release holds the original, and not the copy", "convert the chart: its next upgrade adopts the copy, and deletes the original, so have --delete-moved come first", name)
	}
	if cr.Annotation(original, "argocd.argoproj.io/tracking-id") != nil || labels.Get("argocd.argoproj.io/instance") != nil || hasManager(original, "argocd-controller") {
		warn("Argo CD's Application holds the original, and not the copy; where it tracks by label, it may prune the copy", "pause its automatic sync until the converted manifest is in Git", name)
	}
}

func hasManager(object *jsontree.Node, name string) bool {
	return slices.ContainsFunc(object.Get("metadata", "managedFields").Members(), func(m jsontree.Member) bool { return m.Value.Get("manager").Text() == name })
}

// try makes an object's writes as dry runs, as far as the CRDs that stand take them.
func (s *Set) try(ctx context.Context, m *Move, p *pairPlan, c Checks) error {
	name := cr.Name(p.original)
	judge := func(object *jsontree.Node, err error) error {
		isAdmission := kube.IsDenial(err) || kube.FailedWebhook(err) != ""
		isOutdated := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || kube.Gone(err, object.Get("metadata", "name").Text())
		if isOutdated || isAdmission && c.BypassesWebhooks {
			return nil
		}
		return m.fail(name, object, err)
	}
	_, err := m.originals().DryRun().Update(ctx, annotated(p.original, marks.MovedToAnnotation, m.markFor(p).String()))
	if err == nil && c.Deletes {
		err = m.originals().DryRun().Orphan(ctx, p.original)
	}
	if err := judge(p.original, err); err != nil || p.copyName == "" || p.copy != nil {
		return err
	}
	if live := m.Destination.Live(); live != nil && bridge.SameSchemas(live, c.Targets[live.Name]) && bridge.Serves(live, m.to) {
		if _, err := m.copies().DryRun().Create(ctx, p.want); !kube.IsNamespaceGone(err) {
			return judge(p.want, err)
		}
	}
	return judge(p.want, s.checkNamespace(ctx, m, namespaceIn(p.copyName), namespaceIn(name)))
}

// checkNamespace returns a fault unless a copy can be created there. The original's own has just taken a dry run.
func (s *Set) checkNamespace(ctx context.Context, m *Move, name, own string) error {
	if name == "" {
		return nil
	}
	var namespace corev1.Namespace
	switch err := s.Client.Get(ctx, "/api/v1/namespaces/"+name, &namespace); {
	case kube.Gone(err, name), err == nil && namespace.DeletionTimestamp != nil:
		return problem.New(problem.NamespaceGone, "it would move to the namespace %s, which is not there or is being deleted", name).WithCure("kubectl create namespace %s, and run again", name)
	case kube.Refused(err) && name != own:
		m.Notes.Warn(problem.New(problem.Unchecked, "whether the namespace %s exists cannot be told: %v", name, err))
	case !kube.Refused(err):
		return err
	}
	return nil
}

// checkDependents adds to isBusy the moves with a dependent to mend, and tries that for one of each resource and namespace.
func (s *Set) checkDependents(ctx context.Context, v *survey, isBusy map[*Move]bool) error {
	found, err := s.search(ctx, originalKind)
	if err != nil {
		return err
	}
	samples := map[string]objects.Dependent{}
	for _, d := range found.found {
		for uid := range d.APIVersions {
			p := v.pairs[uid]
			if p == nil || p.copyName == "" || v.pairs[d.UID] != nil {
				continue
			}
			if isBusy[p.move], samples[path.Dir(d.Path)] = true, d; !canOwn(p.copyName, d.Namespace) {
				p.fail(outOfReach(d.Name))
			}
			p.move.Tally.add(func(c *Counts) { c.Dependents++ })
		}
	}
	if len(found.unseen) > 0 && len(isBusy) > 0 {
		s.Notes.Warn(problem.New(problem.OwnersUnchecked, "dependents cannot be looked for in %s: any there stay with the originals, and have no owner once those are deleted", problem.SomeOf(found.unseen)).
			WithCure("if these objects own others, run as a user who may list and patch those, and name them with --owned-resource"))
	}
	writer := s.Dependents()
	return each(s, slices.Collect(maps.Values(samples)), func(d objects.Dependent) error {
		owners := objects.Owners{}
		for uid := range d.APIVersions {
			if p := v.pairs[uid]; p != nil && p.copyName != "" { // there may be no copy yet, nor its kind
				owners[uid] = referenceTo(p.move.fromSchema.GroupVersionKind(), p.name, "00000000"+uid[min(8, len(uid)):])
			}
		}
		return s.noteRefusal(writer.TryAdopt(ctx, d.Owned, owners), d)
	})
}
