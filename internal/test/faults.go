package test

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

func (t *trial) prunedFault(from, to objpath.Path) Finding {
	f := Finding{
		Severity: Error, Code: "Pruned", key: to.String(), path: to, aliases: []string{"FieldRemoved"}, group: "field",
		Cause: fmt.Sprintf("%s is not in the target schema, and no step accounts for it: the API server would drop it", to),
		Cure:  fmt.Sprintf("move it, or give it up with `remove: %s` (`add:` for a field that only the newer version has)", to),
	}
	if root := freeFormRoot(t.source, from); root != nil {
		f.path, f.aliases, f.group = t.steps.Trace(root).Path, []string{"UnknownFieldsPruned"}, "free-form"
		f.key, f.Cause = f.path.String(), fmt.Sprintf("%s may hold anything, and the API server would drop what the target schema does not name", root)
		f.Cure = "say in spec.schemas what it holds; `crdshift plan` finds the objects that hold more"
	} else if !slices.Equal(from, to) {
		f.Cause = fmt.Sprintf("the steps take %s to %s, which is not in the target schema: the API server would drop it", from, to)
	}
	return f
}

func enumFault(path objpath.Path, value any, detail string) Finding {
	return Finding{
		Severity: Error, Code: "EnumValue", key: fmt.Sprint(path, " ", value), path: path, aliases: []string{"EnumNarrowed"},
		Cause: fmt.Sprintf("%s: the value %#v has nowhere to go: it %s", path, value, detail),
		Cure:  "map it to a value that the target has, remove the field when it has this value, or refuse it with require",
	}
}

func (t *trial) invalidFault(err *field.Error) Finding {
	path := t.target.FieldOf(err)
	isDeclared := func(gap coverage.Gap) bool {
		return gap.Kind == coverage.EnumValue && gap.To.Overlaps(path) && fmt.Sprint(gap.Value) == fmt.Sprint(err.BadValue)
	}
	if err.Type == field.ErrorTypeNotSupported && slices.ContainsFunc(t.gaps, isDeclared) {
		return enumFault(path, err.BadValue, "is not among the "+err.Detail)
	}
	f := Finding{
		Severity: Error, Code: "Invalid", key: path.String() + " " + string(err.Type), path: path, aliases: t.aliasesOf(err, path),
		Cause: fmt.Sprintf("the result is not valid under the target schema: %.300s", err), Cure: "convert the value, or refuse such objects with a require step",
	}
	if f.group = f.aliases[0]; err.Type == field.ErrorTypeRequired {
		f.Cure = "fill the field with default or move, or refuse such objects with a require step"
	}
	return f
}

// aliasesOf returns the codes that diff would have for a validation error.
func (t *trial) aliasesOf(err *field.Error, path objpath.Path) []string {
	node, _ := t.target.At(path)
	format := crd.Limits(node).Format
	switch says := func(text string) bool { return strings.Contains(err.Detail, text) }; {
	case err.Type == field.ErrorTypeRequired:
		return []string{"RequiredAdded"}
	case format != "" && (says("type "+format) || says("format "+format)):
		return []string{acceptance.Stricter, "FormatChanged"}
	case err.Type == field.ErrorTypeTypeInvalid:
		return []string{"TypeChanged"}
	case err.Type == field.ErrorTypeNotSupported:
		return []string{acceptance.Stricter, "EnumNarrowed"}
	case err.Type == field.ErrorTypeDuplicate:
		return []string{acceptance.Stricter, "ListTypeChanged", "ListKeysChanged"}
	case says("should match"):
		return []string{acceptance.Stricter, "PatternChanged"}
	case err.Type == field.ErrorTypeTooLong || err.Type == field.ErrorTypeTooMany || says("in body should"):
		return []string{acceptance.Stricter, "BoundTightened"}
	}
	return []string{acceptance.Stricter, "RuleAdded", "RuleChanged", "CompositionChanged"}
}
