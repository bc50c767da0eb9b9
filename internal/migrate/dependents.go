package migrate

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// The garbage collector asks for an owner at the version that a reference names, and takes a
// 404 to mean that the owner is gone. So no version may go while a reference still names it.

// losesAVersion reports whether a version that clients could use is not served after the run.
func (u *crdUpgrade) losesAVersion() bool {
	return u.active && u.strategy.Method != method.Create && u.mayHaveObjects() && len(u.strategy.Leaving()) > 0
}

// mayStrandDependents reports whether the run has a reason to look for them. Objects that
// cannot be read yet may still turn out to need an outage.
func (u *crdUpgrade) mayStrandDependents() bool {
	mayHaveOutage := u.strategy.Method == method.Private || u.seen.Unreadable()
	return u.losesAVersion() || u.active && mayHaveOutage && u.mayHaveObjects()
}

func (p *pipeline) dependents() objects.Dependents {
	d := objects.Dependents{Client: p.run.Client, Resources: p.ownedResources, Own: map[string]*definition{}}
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

// observeDependents takes in what a search has shown, and warns if that may have missed some.
func (u *crdUpgrade) observeDependents(found objects.Found) error {
	dependents, unseen := method.NoDependents, found.Unseen()
	if len(found.ByOwner[u.kind()]) > 0 {
		dependents = method.HasDependents
	} else if len(unseen) > 0 {
		dependents = method.UnknownDependents
	}
	if err := u.observe(func(seen *method.Observations) { seen.Dependents = dependents }); err != nil || len(unseen) == 0 {
		return err
	}
	const cure = "if these objects own others, run as a user who may list and patch those, and name them with --owned-resource"
	if isUnserved(u) {
		u.notes.Warn(problem.New(problem.OwnersUnchecked, "dependents cannot be looked for in %s, and the garbage collector can delete one during the outage", problem.SomeOf(unseen)).
			WithCure(cure + "; or pass --host-webhook"))
	}
	if u.losesAVersion() {
		u.notes.Warn(problem.New(problem.StaleVersion, "owner references cannot be looked for in %s, and the garbage collector can delete a dependent whose reference names %s once that is not served",
			problem.SomeOf(unseen), strings.Join(u.strategy.Leaving(), " or ")).WithCure(cure + ", with --fix-owner-references"))
	}
	return nil
}

// checkOutage reports whether the run may go on, which it may not into an outage with dependents.
func (u *crdUpgrade) checkOutage(dependents ...objects.Dependent) bool {
	if !u.strategy.StrandsDependents {
		return true
	}
	var names []string
	for _, d := range dependents {
		names = append(names, d.Name)
	}
	u.notes.Fail(problem.New(problem.HasDependents, "its objects own others, which the garbage collector could delete while the kind is not served").
		WithCure("pass --host-webhook, so that there is no outage unless a step emits; or --stop with its operator, so that the kind can stay readable"), names...)
	return false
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
		stale := slices.DeleteFunc(u.stale(found), p.hasToWait)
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

// hasToWait is true for a dependent that a rollback has put back in one of several stored
// versions. Until the finish, one more write would store it in another.
func (p *pipeline) hasToWait(d objects.Dependent) bool {
	u := p.named(objects.Resource(d.Owned))
	return u != nil && len(u.strategy.StorageOrder) > 1 && u.crd.State() != install.Target
}

func (p *pipeline) repoint(ctx context.Context, owner *crdUpgrade, o journal.Owned, name string) error {
	err := p.dependents().Repoint(ctx, o)
	if !kube.Refused(err) {
		return err
	}
	owner.notes.Fail(problem.New(problem.WriteFailed, "an owner reference cannot be changed: %v", err).WithCure("settle that and run again"), name)
	return nil
}
