package migrate

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// The garbage collector asks for an owner at the version that a reference names, and takes a
// 404 to mean that the owner is gone. So no version may go while a reference still names it.

// losesAVersion reports whether a version that clients could use is not served after the run.
func (u *crdUpgrade) losesAVersion() bool {
	return u.active && u.strategy.Method != method.Create && u.mayHaveObjects() && len(u.strategy.Leaving()) > 0
}

func (p *pipeline) dependents() objects.Dependents {
	d := objects.Dependents{Client: p.run.Client, Resources: p.request.OwnedResources, Own: map[string]*definition{}}
	for _, u := range p.upgrades {
		d.Own[u.crd.Name] = u.crd.Live()
	}
	return d
}

func (u *crdUpgrade) kind() schema.GroupKind { return crd.GroupKind(u.strategy.Target) }

func (p *pipeline) findDependents(ctx context.Context, owners []*crdUpgrade) (objects.Found, error) {
	if len(owners) == 0 {
		return objects.Found{}, nil
	}
	var kinds []schema.GroupKind
	for _, u := range owners {
		kinds = append(kinds, u.kind())
	}
	return p.dependents().Find(ctx, kinds)
}

// refuseUnseenDependents fails if this user may not look for them. It warns of other gaps in the search.
func (u *crdUpgrade) refuseUnseenDependents(found objects.Found) {
	forbidden := found.Forbidden()
	if len(forbidden) == 0 || !u.losesAVersion() {
		u.warnOfUnseenDependents(found)
		return
	}
	u.notes.Fail(problem.New(problem.OwnersUnchecked, "this user may not list %s, and the garbage collector can delete a dependent whose owner reference names %s once that is not served",
		problem.SomeOf(forbidden), strings.Join(u.strategy.Leaving(), " or ")).
		WithCure("name what these objects own with --owned-resource, as in statefulsets.apps, and let the user get, list and patch that; or pass --owned-resource none"))
}

// warnOfUnseenDependents is for a search that may have missed some.
func (u *crdUpgrade) warnOfUnseenDependents(found objects.Found) {
	if unseen := found.Unseen(); len(unseen) > 0 && u.losesAVersion() {
		u.notes.Warn(problem.New(problem.StaleVersion, "owner references cannot be looked for in %s, and the garbage collector can delete a dependent whose reference names %s once that is not served",
			problem.SomeOf(unseen), strings.Join(u.strategy.Leaving(), " or ")).
			WithCure("if these objects own others, run as a user who may list and patch those, and name them with --owned-resource, with --fix-owner-references"))
	}
}

// collectorTime is for a garbage collector that has read a reference just before it was mended, and has yet to ask for the owner.
const collectorTime = 3 * time.Second

// mendReferences comes while both versions are served.
func (p *pipeline) mendReferences(ctx context.Context) error {
	owners := only(p.active(), (*crdUpgrade).losesAVersion)
	found, err := p.mendOwnerReferences(ctx, owners)
	if err := cmp.Or(err, p.problems()); err != nil {
		return err
	}
	if slices.ContainsFunc(owners, func(u *crdUpgrade) bool { return len(u.stale(found)) > 0 }) {
		p.progress.wait("the garbage collector to see the new owner references")
		return kube.Sleep(ctx, collectorTime)
	}
	return nil
}

// stale returns the dependents with references that the target does not serve.
func (u *crdUpgrade) stale(found objects.Found) (stale []objects.Dependent) {
	for _, d := range found.ByOwner[u.kind()] {
		if d, isStale := d.Stale(u.strategy.Target); isStale {
			stale = append(stale, d)
		}
	}
	return stale
}

// mended returns a dependent's references at the target's version.
func (u *crdUpgrade) mended(d objects.Dependent) journal.Owned {
	owned := journal.Owned{Path: d.Path, UID: d.UID, APIVersions: map[string]string{}}
	for owner := range d.APIVersions {
		owned.APIVersions[owner] = u.kind().WithVersion(crd.ServedVersion(u.strategy.Target)).GroupVersion().String()
	}
	return owned
}

// mendOwnerReferences points those to some kinds at their targets' versions, and returns its search.
func (p *pipeline) mendOwnerReferences(ctx context.Context, owners []*crdUpgrade) (objects.Found, error) {
	found, err := p.findDependents(ctx, owners)
	if err != nil {
		return found, err
	}
	for _, u := range owners {
		stale := u.stale(found)
		var earlier []journal.Owned
		for _, d := range stale {
			earlier = append(earlier, d.Owned)
		}
		if err := u.direction.recordOwners(ctx, earlier); err != nil {
			return found, err
		}
		if err := kube.Together(stale, func(d objects.Dependent) error { return p.repoint(ctx, u, u.mended(d), d.Name) }); err != nil {
			return found, err
		}
	}
	return found, nil
}

func (p *pipeline) repoint(ctx context.Context, owner *crdUpgrade, o journal.Owned, name string) error {
	err := p.dependents().Repoint(ctx, o)
	if !kube.Refused(err) {
		return err
	}
	owner.notes.Fail(problem.New(problem.WriteFailed, "an owner reference cannot be changed: %v", err).WithCure("settle that and run again"), name)
	return nil
}
