package engine

import (
	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Refusal is the cause of a StepError from a require step: its message.
type Refusal string

func (r Refusal) Error() string { return string(r) }

type require struct {
	rule    *expression
	message string
}

func compileRequire(a argument, written *v1alpha1.Require) (action, action, error) {
	rule, err := a.field("rule").condition()
	return require{rule, written.Message}, nil, err
}

func (s require) apply(r *run, self *jsontree.Node) error {
	if r.mode != whole {
		return nil
	}
	holds, err := s.rule.holds(r, self)
	if err == nil && !holds {
		return Refusal(s.message)
	}
	return err
}

func (s require) effects() []Effect {
	return []Effect{{Action: "require", Input: Ignores, Output: Verdict, Text: s.message, expression: s.rule}}
}

func (require) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
