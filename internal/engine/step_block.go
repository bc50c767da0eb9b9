package engine

import (
	"fmt"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// maxBlockDepth bounds how deep blocks nest while they run, recursion included.
const maxBlockDepth = 200

// block is a list of steps: a Migration's own, an inline one or a named one.
type block struct {
	name  string
	steps []*step
}

// runBlock runs a block as written, or its inverses in reverse order.
type runBlock struct {
	*block
	inverting bool
}

func compileSteps(a argument, steps []v1alpha1.Step) (action, action, error) {
	b := &block{}
	return runBlock{b, false}, runBlock{b, true}, a.compileInto(b, steps)
}

func compileUse(a argument, name string) (action, action, error) {
	b := a.blocks[name]
	switch owners := a.shared[name]; {
	case b != nil:
	case len(owners) == 0:
		return nil, nil, a.errorf("no loaded Migration has a block %q in spec.blocks", name)
	case len(owners) > 1:
		return nil, nil, a.errorf("the block %q is defined both at %s and at %s: rename one", name, owners[0].migration.Position, owners[1].migration.Position)
	default:
		b = owners[0].blocks[name]
	}
	return runBlock{b, false}, runBlock{b, true}, nil
}

// nth returns the step that runs in place i.
func (b runBlock) nth(i int) *step {
	if b.inverting {
		return b.steps[len(b.steps)-1-i]
	}
	return b.steps[i]
}

func (b runBlock) apply(r *run, self *jsontree.Node) error {
	if r.depth++; r.depth > maxBlockDepth {
		return fmt.Errorf("blocks nest more than %d deep: a block that uses itself needs an at that goes down", maxBlockDepth)
	}
	for i := 0; i < len(b.steps) && self.Tag != gone; i++ {
		s := b.nth(i)
		if a := s.pick(r.backward, b.inverting); a != nil {
			if err := r.step(s, a, self); err != nil {
				return err
			}
		}
	}
	r.depth--
	return nil
}

func (b runBlock) effects() []Effect {
	return []Effect{{Action: "steps", Input: Ignores, Output: Steps, Text: b.name}}
}

func (runBlock) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
