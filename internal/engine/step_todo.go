package engine

import (
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type todo string

func compileTodo(a argument, text string) (action, action, error) {
	if !a.options.AllowTodo {
		return nil, nil, a.errorf("a decision is still open: %s; replace this todo with the steps that settle it", text)
	}
	return todo(text), todo(text), nil
}

func (todo) apply(*run, *jsontree.Node) error { return nil }

func (s todo) effects() []Effect {
	return []Effect{{Action: "todo", Input: Ignores, Output: Question, Text: string(s)}}
}

func (todo) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
