package crddiff

import (
	"maps"
	"slices"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/objpath"
)

// reshape returns the step that turns one type into another, with paths from
// the value itself, or nil if there is none. Its Text is what could go wrong.
func reshape(old, next *props) *engine.Effect {
	from, to := typeName(old), typeName(next)
	scalars := []string{"string", "integer", "number", "boolean"}
	about := words(old.Description + " " + next.Description)
	oldInner, nextInner := child(old, every), child(next, every)
	switch {
	case slices.Contains(scalars, from) && slices.Contains(scalars, to):
		return castBetween(old, next, about)
	case to == "array" && nextInner != nil && from == "object" && oldInner != nil && nextInner.Type == "object":
		return entries("mapToList", next, oldInner)
	case from == "array" && oldInner != nil && to == "object" && nextInner != nil && oldInner.Type == "object":
		return entries("listToMap", old, nextInner)
	case to == "array" && nextInner != nil && typeName(nextInner) == from:
		return &engine.Effect{Action: "wrap"}
	case from == "array" && oldInner != nil && typeName(oldInner) == to:
		return &engine.Effect{Action: "unwrap", Text: "unwrap keeps only the first element: accept that, or require a list of one"}
	case from == "string" && to == "object" && (about["yaml"] || about["json"]):
		return &engine.Effect{Action: "cast", CastFrom: v1alpha1.TypeYAML, CastTo: v1alpha1.TypeObject, Text: "check that the text is YAML or JSON of the new shape"}
	case slices.Contains(scalars, from) && to == "object":
		if name := soleField(next, from); name != "" {
			return &engine.Effect{Action: "move", To: objpath.Of(name)}
		}
	case from == "object" && slices.Contains(scalars, to):
		if name := soleField(old, to); name != "" && len(old.Properties) == 1 {
			return &engine.Effect{Action: "move", Path: objpath.Of(name)}
		}
	}
	return nil
}

func castBetween(old, next *props, about set) *engine.Effect {
	e := &engine.Effect{Action: "cast", CastFrom: v1alpha1.Type(old.Type), CastTo: v1alpha1.Type(next.Type)}
	isTime := old.Format == "duration" || next.Format == "duration" || about["duration"] || about["second"] || about["millisecond"]
	unit := v1alpha1.TypeSeconds
	if about["millisecond"] {
		unit = v1alpha1.TypeMilliseconds
	}
	switch {
	case isTime && old.Type == "integer" && next.Type == "string":
		e.CastFrom, e.CastTo, e.Text = unit, v1alpha1.TypeDuration, "check that the unit is "+string(unit)
	case isTime && old.Type == "string" && next.Type == "integer":
		e.CastFrom, e.CastTo, e.Text = v1alpha1.TypeDuration, unit, "check that the unit is "+string(unit)
	case old.Type != "string" && next.Type != "string" && (old.Type == "boolean" || next.Type == "boolean"):
		return nil
	case next.Type != "string" && len(old.Enum) == 0 && old.Pattern == "":
		e.Text = "the cast fails on a value that is no " + next.Type + ": map, remove or require such values first"
	}
	return e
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

func entries(action string, list, mapValue *props) *engine.Effect {
	element := child(list, every)
	for _, key := range append(slices.Clone(list.XListMapKeys), "name", "key") {
		if element.Properties[key].Type != "string" {
			continue
		}
		others := without(slices.Sorted(maps.Keys(element.Properties)), []string{key})
		if len(others) == 1 && element.Properties[others[0]].Type == mapValue.Type && child(mapValue, objpath.Key(others[0])) == nil {
			return &engine.Effect{Action: action, KeyField: key, ValueField: others[0]}
		}
		if mapValue.Type == "object" {
			return &engine.Effect{Action: action, KeyField: key}
		}
	}
	return nil
}
