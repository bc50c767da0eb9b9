package engine

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Effect describes a step as it would run, without an object. Its paths start at
// the root. A set step has one Effect for each of its paths.
type Effect struct {
	// Action is the name of the step that would do this going forward: going back,
	// a remove is an add, and a wrap an unwrap. Every block is "steps". It is for messages.
	Action   string
	Input    Input
	Output   Output
	Position Position
	// At is where the step runs. Path is its field, which for move and copy is
	// the source, and for a step with no field is At.
	At, Path objpath.Path
	// To is the destination of move and copy.
	To         objpath.Path
	OnConflict v1alpha1.Conflict
	// Inner holds the fields that a change of shape makes in each element.
	Inner []string
	// Reads holds the paths that its CEL, when included, names below self and object.
	Reads []objpath.Path
	// Conditional is true if the step, or a block around it, has a when.
	Conditional bool
	// Recursive is true for a block that is used inside itself, and for what it holds.
	Recursive bool
	// Value is the literal of default.
	Value *jsontree.Node
	// Table is that of map, by the old value's text. Do not change it.
	Table map[string]*jsontree.Node
	// CastFrom and CastTo are the types of cast.
	CastFrom, CastTo v1alpha1.Type
	// Emitted holds the kinds that the CEL of emit spells out. It is empty where they are computed.
	Emitted []schema.GroupVersionKind
	// Finalizer is the one that a finalizer step takes away. It is empty for every other step.
	Finalizer string
	// Text is the message of require or todo, or the name of a function or block.
	Text string

	// Forgets is true if the step, or a block around it, has stash: false.
	Forgets bool

	step       *step
	action     action
	when       *expression
	expression *expression
	self       objpath.Path // of expression, below At
	invalid    error
}

// Literals returns the strings and integers that the step's CEL spells out, when included.
func (e Effect) Literals() []any { return append(e.when.literals(), e.expression.literals()...) }

// Operands returns those of Reads that the step's value is computed from, which leaves out its when.
func (e Effect) Operands() []objpath.Path { return e.expression.paths(e.At.Join(e.self...)) }

// maxReentries is how often Walk follows blocks into themselves.
const maxReentries = 4

// Walk calls visit for each step in the order in which they run. It goes into a
// block only if visit returns true for it.
func (m *Migration) Walk(backward bool, visit func(Effect) bool) {
	w := walker{backward: backward, visit: visit}
	w.block(runBlock{m.steps, backward}, Effect{})
}

type walker struct {
	backward  bool
	visit     func(Effect) bool
	open      []*block
	reentries int
}

func (w walker) block(b runBlock, outer Effect) {
	w.open = append(slices.Clip(w.open), b.block)
	for i := range b.steps {
		s := b.nth(i)
		a := s.pick(w.backward, b.inverting)
		if a == nil {
			continue
		}
		inner, isBlock := a.(runBlock)
		next := w
		if isBlock && slices.Contains(w.open, inner.block) {
			next.reentries++
		}
		for _, e := range a.effects() {
			e.Position, e.At = s.position, outer.At.Join(s.at...)
			e.Conditional, e.Recursive = outer.Conditional || s.when != nil, next.reentries > 0
			e.Path = e.At.Join(e.Path...)
			if e.Output == Carried {
				e.To = e.At.Join(e.To...)
			}
			e.Reads = append(s.when.paths(e.At), e.expression.paths(e.At.Join(e.self...))...)
			e.step, e.action, e.when, e.Forgets = s, a, s.when, outer.Forgets || s.forgets
			if w.visit(e) && isBlock && next.reentries <= maxReentries {
				next.block(inner, e)
			}
		}
	}
}

// maxSteps bounds a Migration once each use is replaced by its block.
const maxSteps = 50_000

// check finds the mistakes that show only once blocks are in their places.
func (m *Migration) check() (err error) {
	for _, backward := range []bool{false, true} {
		count := 0
		m.Walk(backward, func(e Effect) bool {
			switch count++; {
			case err != nil, backward && m.IsMove(): // only a rollback goes that way, and tests what it gets
			case count > maxSteps:
				err = m.Position.errorf("the Migration has more than %d steps once its blocks are expanded", maxSteps)
			case e.Finalizer != "":
				err = e.checkFinalizer(m)
			case e.invalid != nil:
				err = e.Position.errorf("%w", e.invalid)
			default:
				err = e.checkWrites(m.IsMove())
			}
			return err == nil && !e.Recursive
		})
	}
	return err
}

func (e Effect) checkWrites(renames bool) error {
	for _, path := range e.Writes() {
		// A function at the root is checked each time that it has run.
		if !writable(path) && (e.Output != Opaque || len(path) > 0) && (!renames || !IsName(path)) {
			return e.Position.errorf("%s cannot be written: a step leaves apiVersion, kind and the stash alone, and of metadata writes only labels and annotations; a move also the name and the namespace", path)
		}
	}
	return nil
}

// AllEffects returns those of both directions.
func (m *Migration) AllEffects() []Effect {
	return append(Hop{Migration: m}.Effects(), Hop{Migration: m, Backward: true}.Effects()...)
}
