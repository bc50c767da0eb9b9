package diff

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser"
	apiservercel "k8s.io/apiserver/pkg/cel"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// truth is what the old schema alone tells of a condition.
type truth int8

const (
	never   truth = -1
	depends truth = 0
	always  truth = 1
)

func truthOf(b bool) truth {
	if b {
		return always
	}
	return never
}

// prover evaluates a new rule for all the objects of the old schema at once. It knows that those lack the
// new fields, keep to the old enums, and meet the old rules. Whatever it does not understand depends on the object.
type prover struct {
	field
	// variables holds the field that self, and each variable of a loop, stands for.
	variables map[string]objpath.Path
	oldRules  []string
	// present holds the fields that a has() has found. Reading a field that may be absent fails the rule.
	present []objpath.Path
}

// holdsForOldObjects reports whether a rule of the new field is true of everything that the old schema allows.
func (f field) holdsForOldObjects(rule string) bool {
	p := prover{field: f, variables: map[string]objpath.Path{"self": f.path}, present: []objpath.Path{f.path}}
	// The rule comes on one line, where a comment would hide the rest of it.
	if strings.Contains(rule, "//") || !slices.Equal(f.path, f.fate.Path) || p.isChangedBySteps(f.path) {
		return false
	}
	for _, old := range f.old.XValidations {
		// A default that is new may break an old rule, and one on oldSelf says nothing of a new object.
		if parsed := parseRule(old.Rule); parsed != nil && !strings.Contains(old.Rule, "oldSelf") && !gainsDefault(f.old, f.next) {
			p.oldRules = append(p.oldRules, textOf(parsed))
		}
	}
	parsed := parseRule(rule)
	return parsed != nil && p.truth(parsed) == always
}

func gainsDefault(old, next *props) bool {
	return next.Default != nil && (old == nil || text(old.Default) != text(next.Default)) ||
		slices.ContainsFunc(segments(next), func(s objpath.Segment) bool { return gainsDefault(crd.ChildNode(old, s), crd.ChildNode(next, s)) })
}

// parseRule leaves macros such as has and all as calls. It returns nil for what is not CEL.
func parseRule(rule string) ast.Expr {
	p, err := parser.NewParser(parser.EnableOptionalSyntax(true))
	if err != nil {
		return nil
	}
	parsed, errs := p.Parse(common.NewTextSource(rule))
	if len(errs.GetErrors()) > 0 {
		return nil
	}
	return parsed.Expr()
}

func textOf(e ast.Expr) string {
	text, _ := parser.Unparse(e, ast.NewSourceInfo(nil)) // with an error it is empty, which is no rule
	return text
}

func (p prover) isChangedBySteps(path objpath.Path) bool {
	return slices.ContainsFunc(p.steps.Steps, func(e engine.Effect) bool { return slices.ContainsFunc(e.Writes(), path.Overlaps) })
}

func (p prover) truth(e ast.Expr) truth {
	if text := textOf(e); text != "" && slices.Contains(p.oldRules, text) {
		return always
	}
	if literal, ok := e.AsLiteral().(types.Bool); ok {
		return truthOf(bool(literal))
	}
	call := e.AsCall()
	switch name, args := call.FunctionName(), call.Args(); {
	case name == operators.LogicalNot:
		return -p.truth(args[0])
	case name == operators.LogicalAnd:
		return min(p.truth(args[0]), p.given(args[0], true).truth(args[1]))
	case name == operators.LogicalOr:
		return max(p.truth(args[0]), p.given(args[0], false).truth(args[1]))
	case name == operators.Conditional:
		return p.choice(args[0], args[1], args[2])
	case name == operators.Has:
		return p.presence(p.askedFor(e))
	case name == operators.All && p.ofElements(call) == always:
		return always
	case (name == operators.Exists || name == operators.ExistsOne) && p.ofElements(call) == never:
		return never
	case name == operators.In:
		return p.among(args[0], args[1].AsList().Elements())
	case name == operators.Equals:
		return p.equality(args[0], args[1])
	case name == operators.NotEquals:
		return -p.equality(args[0], args[1])
	case name == operators.LessEquals || name == operators.Less:
		if limit, ok := args[1].AsLiteral().(types.Int); ok && p.countsNothing(args[0]) {
			return truthOf(limit > 0 || limit == 0 && name == operators.LessEquals)
		}
	}
	return depends
}

func (p prover) choice(condition, then, otherwise ast.Expr) truth {
	switch p.truth(condition) {
	case always:
		return p.truth(then)
	case never:
		return p.truth(otherwise)
	}
	// Any condition but a has() may fail.
	asked := p.askedFor(condition)
	if result := p.given(condition, true).truth(then); asked != nil && result == p.truth(otherwise) {
		return result
	}
	return depends
}

// askedFor returns the field of a has() that cannot fail, and nil for any other expression.
func (p prover) askedFor(e ast.Expr) objpath.Path {
	if call := e.AsCall(); call.FunctionName() == operators.Has && len(call.Args()) == 1 {
		if path := p.pathOf(call.Args()[0]); len(path) > 0 && p.isPresent(path[:len(path)-1]) {
			return path
		}
	}
	return nil
}

// given returns the prover for the objects of which a condition has a value.
func (p prover) given(condition ast.Expr, value bool) prover {
	switch call := condition.AsCall(); {
	case call.FunctionName() == operators.LogicalNot:
		return p.given(call.Args()[0], !value)
	case call.FunctionName() == operators.LogicalAnd && value, call.FunctionName() == operators.LogicalOr && !value:
		return p.given(call.Args()[0], value).given(call.Args()[1], value)
	case value && p.askedFor(condition) != nil:
		p.present = append(slices.Clip(p.present), p.askedFor(condition))
	}
	return p
}

func (p prover) isPresent(path objpath.Path) bool {
	if slices.ContainsFunc(p.present, func(found objpath.Path) bool { return slices.Equal(found, path) }) {
		return true
	}
	if len(path) == 0 || !p.isPresent(path[:len(path)-1]) {
		return false
	}
	parent, old, next := p.from.at(path[:len(path)-1]), p.from.at(path), p.to.at(path)
	if parent == nil || old == nil || next == nil || old.Nullable {
		return false
	}
	return slices.Contains(parent.Required, path[len(path)-1].Name) || old.Default != nil && next.Default != nil
}

// pathOf returns the field that an expression selects, or nil.
func (p prover) pathOf(e ast.Expr) objpath.Path {
	if path, ok := p.variables[e.AsIdent()]; ok {
		return append(objpath.Path{}, path...)
	}
	if e.Kind() != ast.SelectKind {
		return nil
	}
	parent := p.pathOf(e.AsSelect().Operand())
	name, ok := apiservercel.Unescape(e.AsSelect().FieldName())
	if parent == nil || !ok {
		return nil
	}
	return parent.Join(objpath.Key(name))
}

// presence is never for a new field with no default.
func (p prover) presence(path objpath.Path) truth {
	if len(path) == 0 || p.from.at(path) != nil {
		return depends
	}
	if next := p.to.at(path); next == nil || next.Default != nil {
		return depends
	}
	return never
}

// ofElements returns the truth of a loop's condition.
func (p prover) ofElements(loop ast.CallExpr) truth {
	if !loop.IsMemberFunction() || len(loop.Args()) != 2 {
		return depends
	}
	list := p.pathOf(loop.Target())
	if list == nil || !p.isPresent(list) || p.from.at(list) == nil || p.from.at(list).Type != "array" {
		return depends
	}
	p.variables, p.oldRules = maps.Clone(p.variables), nil
	p.variables[loop.Args()[0].AsIdent()] = list.Join(every)
	p.present = append(slices.Clip(p.present), list.Join(every))
	return p.truth(loop.Args()[1])
}

// countsNothing reports whether an expression is the size of a filter that no element passes.
func (p prover) countsNothing(e ast.Expr) bool {
	size := e.AsCall()
	if size.FunctionName() != "size" {
		return false
	}
	list := size.Target()
	if len(size.Args()) == 1 {
		list = size.Args()[0]
	}
	return list.AsCall().FunctionName() == operators.Filter && p.ofElements(list.AsCall()) == never
}

func (p prover) equality(a, b ast.Expr) truth {
	if a.Kind() == ast.LiteralKind {
		a, b = b, a
	}
	if count, ok := b.AsLiteral().(types.Int); ok && p.countsNothing(a) {
		return truthOf(count == 0)
	}
	if left, right := p.truth(a), p.truth(b); left != depends && right != depends {
		return truthOf(left == right)
	}
	return p.among(a, []ast.Expr{b})
}

// among is never for an old enum that has none of some strings.
func (p prover) among(e ast.Expr, literals []ast.Expr) truth {
	path := p.pathOf(e)
	if path == nil || !p.isPresent(path) || len(literals) == 0 {
		return depends
	}
	old, next := p.from.at(path), p.to.at(path)
	if old == nil || next == nil || len(old.Enum) == 0 || gainsDefault(old, next) {
		return depends
	}
	for _, literal := range literals {
		if value, ok := literal.AsLiteral().(types.String); !ok || slices.Contains(p.enumValues(old, false), text(string(value))) {
			return depends
		}
	}
	return never
}
