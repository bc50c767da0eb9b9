package engine

import (
	"math"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// jsonFunctions has json.encode and json.decode. cel-go's own encoder rounds large integers, and varies its white space.
type jsonFunctions struct{}

const encodeOverload, decodeOverload = "json_encode", "json_decode"

func (jsonFunctions) CompileOptions() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Function("json.encode", cel.Overload(encodeOverload, []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(encodeJSON))),
		cel.Function("json.decode", cel.Overload(decodeOverload, []*cel.Type{cel.StringType}, cel.OptionalType(cel.DynType), cel.UnaryBinding(decodeJSON))),
	}
}

func (jsonFunctions) ProgramOptions() []cel.ProgramOption {
	costOf := func(text ref.Val) *uint64 {
		return new(1 + uint64(math.Ceil(float64(len(textOf(text)))*common.StringTraversalCostFactor)))
	}
	return []cel.ProgramOption{cel.CostTrackerOptions(
		interpreter.OverloadCostTracker(encodeOverload, func(_ []ref.Val, result ref.Val) *uint64 { return costOf(result) }),
		interpreter.OverloadCostTracker(decodeOverload, func(args []ref.Val, _ ref.Val) *uint64 { return costOf(args[0]) }),
	)}
}

func encodeJSON(value ref.Val) ref.Val {
	n, err := fromCEL(value)
	if err != nil {
		return types.WrapErr(err)
	}
	if n == nil {
		n = jsontree.NewNull()
	}
	return types.String(n.AppendCanonical(nil))
}

func decodeJSON(text ref.Val) ref.Val {
	n, err := jsontree.Parse([]byte(textOf(text)))
	if err != nil {
		return types.OptionalNone
	}
	return types.OptionalOf(new(adapter).toCEL(n))
}
