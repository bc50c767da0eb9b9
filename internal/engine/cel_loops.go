package engine

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/interpreter"
)

// linearLoops keeps the time of a comprehension in line with its length.
//
// cel-go's cost tracker has a stack of the values that it has seen, which it
// searches on each read of a variable, and from which only a call takes its
// arguments. Nothing takes a loop's condition and step, so the stack grows with
// every turn, and 10,000 elements take 100 times as long to search as 1,000.
func linearLoops(tree ast.Expr) cel.ProgramOption {
	conditions := map[int64]bool{}
	ast.PreOrderVisit(tree, ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.ComprehensionKind {
			conditions[e.AsComprehension().LoopCondition().ID()] = true
		}
	}))
	return cel.CustomDecoratorV2(func(i interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		if conditions[i.ID()] {
			return &loopCondition{i, []interpreter.InterpretableV2{i}}, nil
		}
		return i, nil
	})
}

// loopCondition poses as a call whose argument is its own value from the turn
// before. The tracker then drops that, and all that the turn left above it.
type loopCondition struct {
	interpreter.InterpretableV2
	args []interpreter.InterpretableV2
}

func (*loopCondition) Function() string                      { return "loop condition" }
func (*loopCondition) OverloadID() string                    { return "loop_condition" }
func (c *loopCondition) Args() []interpreter.InterpretableV2 { return c.args }
