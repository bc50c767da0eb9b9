package engine

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/library"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// The API server's own environment cannot be extended to allow literals of mixed
// types, so its libraries are listed here. Versions are fixed, so that an
// expression keeps its meaning in later releases.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("self", cel.DynType), cel.Variable("object", cel.DynType), cel.Variable("params", cel.DynType),
		cel.DefaultUTCTimeZone(true), cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(cel.OptionalTypesVersion(2)),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		library.URLs(), library.Regex(), library.Lists(library.ListsVersion(1)), library.Quantity(), library.IP(), library.CIDR(),
		library.Format(), library.SemverLib(library.SemverVersion(1)),
		ext.Strings(ext.StringsVersion(2)), ext.Sets(), ext.Lists(ext.ListsVersion(3)), ext.TwoVarComprehensions(),
		ext.Bindings(), ext.Encoders(ext.EncodersVersion(0)), ext.Math(), cel.Lib(jsonFunctions{}),
		boundedFunction("replace", checkReplace), boundedFunction("join", checkJoin), boundedFunction("format", checkArguments), boundedFunction("flatten", checkArguments),
	)
})

// errAbsent is the cause of an expression's failure where it read an absent field.
var errAbsent = errors.New("CEL read an absent field")

// expression is compiled CEL.
type expression struct {
	program cel.Program
	output  *cel.Type
	reads   []read
	tree    ast.Expr
	params  *jsontree.Node
}

func (a argument) expression() (*expression, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(a.node.Value)
	if issues.Err() != nil {
		first, hint := issues.Errors()[0], ""
		if strings.Contains(first.Message, "undeclared reference") {
			hint = `; fields are read from self or object, and a string needs quotes of its own, as in "'text'"`
		}
		return nil, a.errorf("CEL, at %d:%d of the expression: %s%s", first.Location.Line(), first.Location.Column()+1,
			strings.TrimSuffix(first.Message, " (in container '')"), hint)
	}
	tree := checked.NativeRep().Expr()
	if err := a.checkParams(tree); err != nil {
		return nil, err
	}
	program, err := env.Program(checked, linearLoops(tree), cel.EvalOptions(cel.OptOptimize), cel.CostLimit(celconfig.PerCallLimit),
		cel.CostTracking(&library.CostEstimator{}), cel.CostTrackerOptions(interpreter.PresenceTestHasCost(false)))
	if err != nil {
		return nil, a.errorf("CEL: %w", err)
	}
	return &expression{program, checked.OutputType(), findReads(tree), tree, a.params}, nil
}

// condition is expression for one that has to give a boolean.
func (a argument) condition() (*expression, error) {
	e, err := a.expression()
	if err == nil && !e.output.IsAssignableType(cel.BoolType) {
		return nil, a.errorf("CEL gives %s, and a boolean is needed", e.output)
	}
	return e, err
}

// scope gives an expression its variables.
type scope struct {
	self, object, params *jsontree.Node
	adapter
}

func (s *scope) ResolveName(name string) (any, bool) {
	switch name {
	case "self":
		return s.toCEL(s.self), true
	case "object":
		return s.toCEL(s.object), true
	case "params":
		return s.toCEL(s.params.Clone()), true // reading opens a node, and this one is shared
	}
	return nil, false
}

func (*scope) Parent() interpreter.Activation { return nil }

func (e *expression) eval(r *run, self *jsontree.Node) (ref.Val, error) {
	r.scope.self, r.scope.object, r.scope.params = self, r.root, e.params
	value, details, err := e.program.Eval(&r.scope)
	if cost := details.ActualCost(); cost != nil {
		r.cost += *cost
	}
	switch {
	case r.cost > celconfig.RuntimeCELCostBudget:
		return nil, fmt.Errorf("CEL went past its cost limit of %d for one object", celconfig.RuntimeCELCostBudget)
	case err == nil:
		return value, nil
	case strings.Contains(err.Error(), "cost limit exceeded"):
		return nil, fmt.Errorf("CEL went past its cost limit of %d for one expression", celconfig.PerCallLimit)
	}
	// cel-go has no type for this error.
	if key, ok := strings.CutPrefix(err.Error(), "no such key: "); ok {
		return nil, fmt.Errorf("%w, %s: guard the step with when or at, or read it with .?", errAbsent, key)
	}
	return nil, fmt.Errorf("CEL: %w", err)
}

func (e *expression) holds(r *run, self *jsontree.Node) (bool, error) {
	value, err := e.eval(r, self)
	if err != nil {
		return false, err
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("CEL gave %s, and a boolean is needed", value.Type().TypeName())
	}
	return bool(holds), nil
}

// value returns a tree of its own, or nil for optional.none().
func (e *expression) value(r *run, self *jsontree.Node) (*jsontree.Node, error) {
	value, err := e.eval(r, self)
	if err != nil {
		return nil, err
	}
	return fromCEL(value)
}
