package diff

import (
	"maps"
	"slices"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// reshape returns the step that turns one type into another. If there is none, it does not act.
func reshape(at objpath.Path, old, next *props) draft.Step {
	from, to := typeName(old), typeName(next)
	scalars := []string{"string", "integer", "number", "boolean"}
	about := words(old.Description + " " + next.Description)
	oldInner, nextInner := crd.ChildNode(old, every), crd.ChildNode(next, every)
	switch {
	case slices.Contains(scalars, from) && slices.Contains(scalars, to):
		return castBetween(at, old, next, about)
	case to == "array" && nextInner != nil && from == "object" && oldInner != nil && nextInner.Type == "object":
		return entries("mapToList", at, next, oldInner)
	case from == "array" && oldInner != nil && to == "object" && nextInner != nil && oldInner.Type == "object":
		return entries("listToMap", at, old, nextInner)
	case to == "array" && nextInner != nil && typeName(nextInner) == from:
		return draft.Plain("wrap", at)
	case from == "array" && oldInner != nil && typeName(oldInner) == to:
		return unwrap(at, old)
	case from == "string" && to == "object" && (about["yaml"] || about["json"]):
		return draft.Cast(at, v1alpha1.TypeYAML, v1alpha1.TypeObject).Asking("check that the text is YAML or JSON of the new shape")
	case slices.Contains(scalars, from) && to == "object":
		if name := soleField(next, from); name != "" {
			step := draft.Move(at, at.Join(objpath.Key(name)))
			if len(next.Properties) > 1 {
				step.Question = "a step below takes the value for the new object's " + name + ": confirm that"
			}
			return step
		}
	case from == "object" && slices.Contains(scalars, to):
		if name := soleField(old, to); name != "" && len(old.Properties) == 1 {
			return draft.Move(at.Join(objpath.Key(name)), at)
		}
	}
	return draft.Step{}
}

func unwrap(at objpath.Path, list *props) draft.Step {
	if list.MaxItems != nil && *list.MaxItems <= 1 {
		return draft.Plain("unwrap", at)
	}
	return draft.Plain("unwrap", at).Asking("unwrap keeps only the first element: confirm that, or require a list of one")
}

func castBetween(at objpath.Path, old, next *props, about set) draft.Step {
	isTime := old.Format == "duration" || next.Format == "duration" || about["duration"] || about["second"] || about["millisecond"]
	unit := v1alpha1.TypeSeconds
	if about["millisecond"] {
		unit = v1alpha1.TypeMilliseconds
	}
	plain := draft.Cast(at, v1alpha1.Type(old.Type), v1alpha1.Type(next.Type))
	switch {
	case isTime && old.Type == "integer" && next.Type == "string":
		return draft.Cast(at, unit, v1alpha1.TypeDuration).Asking("check that the unit is " + string(unit))
	case isTime && old.Type == "string" && next.Type == "integer":
		return draft.Cast(at, v1alpha1.TypeDuration, unit).Asking("check that the unit is " + string(unit))
	case old.Type != "string" && next.Type != "string" && (old.Type == "boolean" || next.Type == "boolean"):
		return draft.Step{}
	case next.Type != "string" && len(old.Enum) == 0 && old.Pattern == "":
		return plain.Asking("the cast fails on a value that is no " + next.Type + ": map, remove or require such values first")
	}
	return plain
}

// soleField returns the field of an object that a bare value of this type stands for, or "".
func soleField(object *props, kind string) string {
	names := object.Required
	if len(object.Properties) == 1 {
		names = slices.Collect(maps.Keys(object.Properties))
	} else if len(names) == 0 {
		names = []string{"name"}
	}
	if len(names) != 1 || object.Properties[names[0]].Type != kind {
		return ""
	}
	return names[0]
}

func entries(action string, at objpath.Path, list, mapValue *props) draft.Step {
	element := crd.ChildNode(list, every)
	for _, key := range append(slices.Clone(list.XListMapKeys), "name", "key") {
		if element.Properties[key].Type != "string" {
			continue
		}
		others := without(slices.Sorted(maps.Keys(element.Properties)), []string{key})
		if len(others) == 1 && element.Properties[others[0]].Type == mapValue.Type && crd.ChildNode(mapValue, objpath.Key(others[0])) == nil {
			return draft.With(action, at, "key", key, "value", others[0])
		}
		if mapValue.Type == "object" {
			step := draft.With(action, at, "key", key)
			if !slices.Contains(list.XListMapKeys, key) {
				step.Question = "a step below takes the elements' " + key + " for the map's key: confirm that"
			}
			return step
		}
	}
	return draft.Step{}
}
