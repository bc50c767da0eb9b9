package move

import (
	"context"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// pair is what a survey keeps of one original and its copy.
type pair struct {
	move *Move
	name string
	// copyName is "" if it has no copy, and is to get none. copyUID is "" until there is one.
	copyName, copyUID string
	// owners are the original's.
	owners []owner
	// hasWork is true if either needs a write, and isNews if that is for more than a status.
	hasWork, isNews bool
	// returns is true if its copy is to be made in a CRD whose name it has once moved away from.
	returns bool
}

type owner struct {
	uid  string
	kind schema.GroupVersionKind
}

// survey is the state of all originals at one pass, by UID. It is safe for concurrent use.
type survey struct {
	mu    sync.Mutex
	pairs map[string]*pair
}

// newSurvey plans every original, and records the faults. It calls visit, from several goroutines, for the others.
func (s *Set) newSurvey(ctx context.Context, visit func(*Move, *pairPlan) error) (*survey, error) {
	v := &survey{pairs: map[string]*pair{}}
	for _, m := range s.Moves {
		found, err := m.sightAll(ctx)
		if err != nil {
			return nil, m.Destination.Wrap(err)
		}
		find := func(name string) (*sighting, error) { return found[name].sighting, found[name].err }
		err = m.originals().List(ctx, func(page kube.Page) error {
			var group errgroup.Group
			group.SetLimit(runtime.GOMAXPROCS(0))
			for _, original := range page.Items {
				group.Go(func() error {
					p, err := m.newPlan(original, s.RunID(), find)
					if err == nil {
						v.add(m, p)
						err = visit(m, p)
					}
					return m.fail(cr.Name(original), original, err)
				})
			}
			return group.Wait()
		})
		if err != nil {
			return nil, m.Source.Wrap(err)
		}
	}
	v.checkNames()
	return v, nil
}

type sighted struct {
	*sighting
	err error
}

// sightAll returns the destination's objects by name.
func (m *Move) sightAll(ctx context.Context) (map[string]sighted, error) {
	found := map[string]sighted{}
	if m.Destination.Live() == nil {
		return found, nil
	}
	return found, m.copies().List(ctx, func(page kube.Page) error {
		for _, object := range page.Items {
			s, err := sight(object)
			found[cr.Name(object)] = sighted{s, err}
		}
		return nil
	})
}

func (v *survey) add(m *Move, p *pairPlan) {
	entry := &pair{move: m, name: cr.Name(p.original), copyName: p.copyName, hasWork: p.writesCopy() || m.writesMark(p)}
	entry.isNews = entry.hasWork && !m.isOnlyStatus(p)
	if p.copy != nil {
		entry.copyUID = p.copy.uid
	} else if from, _ := linkOf(p.original, marks.MovedFromAnnotation); from != nil { // a damaged one tells nothing
		entry.returns = entry.hasWork && from.CRD == m.Destination.Name
	}
	for _, reference := range p.original.Get("metadata", "ownerReferences").Members() {
		entry.owners = append(entry.owners, owner{strings.Clone(reference.Value.Get("uid").Text()), cr.Kind(reference.Value)})
	}
	m.Tally.count(entry.name, unchanged)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.pairs[uidOf(p.original)] = entry
}

// checkNames finds the originals that would have one copy.
func (v *survey) checkNames() {
	byCopy := map[[2]string][]*pair{}
	for _, p := range v.pairs {
		if key := [2]string{p.move.Destination.Name, p.copyName}; p.copyName != "" {
			byCopy[key] = append(byCopy[key], p)
		}
	}
	for key, pairs := range byCopy {
		if len(pairs) == 1 {
			continue
		}
		for _, p := range pairs {
			p.fail(problem.New(problem.NameTaken, "%d objects would all become %s", len(pairs), key[1]).WithCure("give the move a step that sets metadata.name to one of their own"))
		}
	}
}

func (p *pair) fail(f *problem.Fault) {
	p.move.Notes.Fail(f, p.name)
	p.move.Tally.count(p.name, failed)
}

// generations returns the UIDs of the originals, each owner in an earlier one than its dependents. Those that own each other come last.
func (v *survey) generations() (all []map[string]bool) {
	placed := map[string]bool{}
	for len(placed) < len(v.pairs) {
		next, rest := map[string]bool{}, map[string]bool{}
		for uid, p := range v.pairs {
			waits := false
			for _, o := range p.owners {
				waits = waits || v.pairs[o.uid] != nil && !placed[o.uid]
			}
			switch {
			case placed[uid]:
			case waits:
				rest[uid] = true
			default:
				next[uid] = true
			}
		}
		if len(next) == 0 {
			next = rest
		}
		for uid := range next {
			placed[uid] = true
		}
		all = append(all, next)
	}
	return all
}

func (v *survey) noteCopy(original, copied *jsontree.Node) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if p := v.pairs[uidOf(original)]; p != nil {
		p.copyUID = uidOf(copied)
	}
}

// copiesOf returns the copies so far of some originals.
func (v *survey) copiesOf(uids []string) objects.Owners {
	v.mu.Lock()
	defer v.mu.Unlock()
	owners := objects.Owners{}
	for _, uid := range uids {
		if p := v.pairs[uid]; p != nil && p.copyUID != "" {
			owners[uid] = referenceTo(p.move.toSchema.GroupVersionKind(), p.copyName, p.copyUID)
		}
	}
	return owners
}

func referenceTo(gvk schema.GroupVersionKind, name, uid string) *metav1.OwnerReference {
	return &metav1.OwnerReference{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Name: name[strings.IndexByte(name, '/')+1:], UID: types.UID(uid)}
}

func ownerUIDs(object *jsontree.Node) (uids []string) {
	for _, reference := range object.Get("metadata", "ownerReferences").Members() {
		uids = append(uids, reference.Value.Get("uid").Text())
	}
	return uids
}

// canOwn is the garbage collector's rule. It takes an owner in another namespace for one that is gone.
func canOwn(ownerName, dependentNamespace string) bool {
	return namespaceIn(ownerName) == "" || namespaceIn(ownerName) == dependentNamespace
}
