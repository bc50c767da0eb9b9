package move

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// search is the dependents of one side of the moves.
type search struct {
	// found holds each once, with its references to any of the kinds.
	found []objects.Dependent
	// unseen names the places that could not be listed. isComplete is true if it has looked everywhere.
	unseen     []string
	isComplete bool
}

func originalKind(m *Move) schema.GroupKind { return m.fromSchema.GroupVersionKind().GroupKind() }
func copyKind(m *Move) schema.GroupKind     { return m.toSchema.GroupVersionKind().GroupKind() }

func (s *Set) search(ctx context.Context, side func(*Move) schema.GroupKind) (search, error) {
	d := s.Dependents()
	isEverywhere := len(d.Resources) == 0
	var kinds []schema.GroupKind
	for _, m := range s.Moves {
		if !slices.Contains(kinds, side(m)) {
			kinds = append(kinds, side(m))
		}
		if !isEverywhere {
			d.Resources = append(slices.Clip(d.Resources), schema.ParseGroupResource(m.Source.Name), schema.ParseGroupResource(m.Destination.Name))
		}
	}
	all, err := d.Find(ctx, kinds)
	byUID := map[string]objects.Dependent{}
	for _, dependents := range all.ByOwner {
		for _, dependent := range dependents {
			maps.Copy(dependent.APIVersions, byUID[dependent.UID].APIVersions)
			byUID[dependent.UID] = dependent
		}
	}
	found := slices.SortedFunc(maps.Values(byUID), func(a, b objects.Dependent) int { return strings.Compare(a.Path, b.Path) })
	return search{found, all.Unseen(), isEverywhere && len(all.Unseen()) == 0}, err
}

// adopt gives each dependent the owners that a function has for it.
func (s *Set) adopt(ctx context.Context, dependents []objects.Dependent, ownersFor func(objects.Dependent) objects.Owners) error {
	writer := s.Dependents()
	return each(s, dependents, func(d objects.Dependent) error {
		owners := ownersFor(d)
		if len(owners) == 0 {
			return nil
		}
		return s.noteRefusal(writer.Adopt(ctx, d.Owned, owners), d)
	})
}

func (s *Set) noteRefusal(err error, d objects.Dependent) error {
	if !kube.Refused(err) {
		return err
	}
	s.Notes.Fail(problem.New(problem.WriteFailed, "an owner reference cannot be changed: %v", err).WithCure("settle that and run again"), d.Name)
	return nil
}

// ownersFor returns the copies that take the place of a dependent's owners. Originals keep theirs.
func (v *survey) ownersFor(d objects.Dependent) objects.Owners {
	if v.pairs[d.UID] != nil {
		return nil
	}
	owners := v.copiesOf(slices.Collect(maps.Keys(d.APIVersions)))
	for uid := range owners {
		if p := v.pairs[uid]; !canOwn(p.copyName, d.Namespace) {
			p.fail(outOfReach(d.Name))
			delete(owners, uid)
		}
	}
	return owners
}

func outOfReach(dependent string) *problem.Fault {
	return problem.New(problem.OwnerOutOfReach, "its copy could not own %s, which would be in another namespace or in none: the garbage collector would delete that", dependent).
		WithCure("move both to one namespace, or remove that owner reference")
}

// checkOwners finds the copies that could not have their originals' owners.
func (s *Set) checkOwners(ctx context.Context, v *survey) error {
	isNamespaced := map[schema.GroupVersionKind]bool{}
	for _, p := range v.pairs {
		if p.copyName == "" || p.copyUID != "" {
			continue
		}
		namespace := namespaceIn(p.copyName)
		for _, o := range p.owners {
			if moved := v.pairs[o.uid]; moved != nil && moved.copyName != "" {
				if !canOwn(moved.copyName, namespace) {
					moved.fail(outOfReach(copyKind(p.move).Kind + " " + p.copyName))
				}
				continue
			}
			if namespace == namespaceIn(p.name) {
				continue
			}
			if _, known := isNamespaced[o.kind]; !known {
				resource, err := s.Client.ResourceFor(ctx, o.kind)
				isNamespaced[o.kind] = err != nil || resource.Namespaced
			}
			if isNamespaced[o.kind] {
				p.fail(problem.New(problem.OwnerOutOfReach, "its copy would not be in the namespace of its owner, a %s, and the garbage collector would delete it", o.kind.Kind).
					WithCure("leave it in its namespace, or remove that owner reference"))
			}
		}
	}
	return context.Cause(ctx)
}
