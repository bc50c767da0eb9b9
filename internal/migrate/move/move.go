// Package move takes objects to another group, kind or scope, and back. An object that moves is
// an original, and the one that is made of it is its copy. Each has a marks.Link to the other.
//
// check.go, carry.go and remove.go are the phases of a move, and back.go is its rollback. No phase
// remembers anything that the objects do not show, so each can be killed and run again.
package move

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/objects"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

type definition = apiextensionsv1.CustomResourceDefinition

// Move is that of one CRD's objects.
type Move struct {
	Source, Destination *install.CRD
	// Backup holds the originals.
	Backup *journal.Index
	// Notes hold its problems and warnings, and Tally its predictions or, once it has begun, what it has done.
	Notes problem.List
	Tally *Tally

	way
}

// way is how a Move converts.
type way struct {
	// journey is nil in a rollback that lacks the Migrations.
	journey *engine.Journey
	// from and to are the versions at which originals and copies are read.
	from, to             string
	fromSchema, toSchema *crd.Schema
	translator           *managedfields.Translator
}

// Route settles the way from the source as it stands, whose objects have reached an age, to a destination. set may be nil.
func (m *Move) Route(set *engine.Set, included int, destination *definition) (err error) {
	source := m.Source.Live()
	w := way{from: crd.ServedVersion(source), to: crd.ServedVersion(destination)}
	// Only a webhook makes another version than the stored one show all.
	if moves := set.MovesFrom(crd.GroupKind(source)); len(moves) > 0 && bridge.HasWebhook(source.Spec) && bridge.Serves(source, moves[0].From) {
		w.from = moves[0].From
	}
	if w.journey = history.Journey(set, crd.GroupKind(source).WithVersion(w.from), included, []*definition{destination}); w.journey != nil {
		w.to = w.journey.To.Version
	}
	if w.fromSchema, err = crd.NewSchema(source, w.from); err != nil {
		return err
	}
	if w.toSchema, err = crd.NewSchema(destination, w.to); err != nil {
		return err
	}
	w.translator, err = managedfields.NewTranslator(w.toSchema)
	m.way = w
	return err
}

// Begin puts the check's predictions aside, so that the Tally has only what is done.
func (m *Move) Begin() { m.Tally = NewTally() }

// Versions returns the one that the originals are read at, and the one that the copies are written at.
func (m *Move) Versions() (from, to string) { return m.from, m.to }

// Emits reports whether a step spells out that it emits a kind.
func (m *Move) Emits(kind schema.GroupKind) bool {
	return slices.ContainsFunc(coverage.Of(m.journey.Hops), func(e engine.Effect) bool {
		return slices.ContainsFunc(e.Emitted, func(gvk schema.GroupVersionKind) bool { return gvk.GroupKind() == kind })
	})
}

func (m *Move) originals() objects.Mover { return m.Source.Endpoint(m.from).Mover() }

// copies are at another version while the destination is still to be upgraded.
func (m *Move) copies() objects.Mover {
	if live := m.Destination.Live(); !bridge.Serves(live, m.to) {
		return m.Destination.Endpoint(crd.ServedVersion(live)).Mover()
	}
	return m.Destination.Endpoint(m.to).Mover()
}

// fail records what an error holds against one object. It returns other errors, which end the run.
func (m *Move) fail(name string, object *jsontree.Node, err error) error {
	err = objects.Refusal(err, object)
	faults := problem.In(err)
	for _, f := range faults {
		m.Notes.Fail(f, name)
	}
	if faults == nil {
		return err
	}
	m.Tally.count(name, failed)
	return nil
}

// Set is the moves of one run, whose objects may own each other.
type Set struct {
	Moves  []*Move
	Client *kube.Client
	// RunID is that of the run's backup.
	RunID       func() string
	Dependents  func() objects.Dependents
	Emitter     *objects.Emitter
	Concurrency int
	Progress    func(crd string, done, total int)
	// Notes hold what concerns no single move.
	Notes *problem.List
}

// Failed reports whether any move has a problem.
func (s *Set) Failed() bool {
	return slices.ContainsFunc(s.Moves, func(m *Move) bool { return m.Notes.Failed() })
}

func each[T any](s *Set, items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(s.Concurrency)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

// attempts bounds how often an object is read anew because others keep writing it.
const attempts = 20

// untilSettled repeats the work on an object while others get in between. try has to read it anew each time after the first.
func untilSettled(ctx context.Context, try func(isFirst bool) error) error {
	for i := range attempts {
		err := try(i == 0)
		isGone := apierrors.IsNotFound(err) && !kube.IsNamespaceGone(err)
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !isGone || ctx.Err() != nil {
			return err
		}
	}
	return problem.New(problem.WriteFailed, "others wrote it first %d times in a row", attempts).WithCure("run again, with --stop for its operator")
}
