package test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/test/generate"
)

// generatorOptions points the generator at the fields that the steps read or
// write and at those where the schemas differ, with the values that the steps know.
func (t *trial) generatorOptions() generate.Options {
	var opts generate.Options
	for _, s := range t.samples {
		opts.Samples = append(opts.Samples, s.object)
	}
	for _, gap := range t.gaps {
		opts.Hints = append(opts.Hints, generate.Hint{Path: gap.From})
	}
	for i, e := range t.steps {
		hint := func(path objpath.Path, values []any, only, written bool) {
			origins, _ := t.steps[:i].Origins(path)
			for _, origin := range origins {
				if written && !t.declares(origin) {
					continue
				}
				opts.Hints = append(opts.Hints, generate.Hint{Path: origin, Values: values, Only: only && t.isUnbounded(origin)})
			}
		}
		values, only := t.likelyValues(e, t.steps[i+1:])
		hint(e.Path, values, only, e.Assigns())
		hint(e.To, nil, false, true)
		literals := e.Literals()
		for _, read := range e.Reads {
			hint(read, literals, false, false)
		}
		for _, literal := range literals {
			if word, ok := literal.(string); ok && !slices.Contains(opts.Words, word) {
				opts.Words = append(opts.Words, word)
			}
		}
		if origins, _ := t.steps[:i].Origins(e.Path); only && !t.newShape && slices.ContainsFunc(origins, t.isUnbounded) && isText(values[0]) {
			t.add(Finding{
				Severity: Warning, Code: "UncheckedText", key: e.Position.String(), path: e.Path, group: "cast",
				Cause: fmt.Sprintf("the cast at %s fails unless %s holds well-formed %s, which the schema does not demand; generated objects have only such text", e.Position, e.Path, e.CastFrom),
				Cure:  "`crdshift plan` finds the stored objects that hold anything else",
			})
		}
	}
	return opts
}

// declares reports whether the source's schema has a field. One that a step
// writes is not made up where unknown fields are merely kept.
func (t *trial) declares(path objpath.Path) bool {
	node, _ := t.source.At(path)
	return node != nil || len(path) > 0 && path[0] == objpath.Key("metadata")
}

func isText(value any) bool {
	_, ok := value.(string)
	return ok
}

// isUnbounded reports whether the source's schema allows any text, or a number of any size, at path.
func (t *trial) isUnbounded(path objpath.Path) bool {
	node, _ := t.source.At(path)
	limits := crd.Limits(node)
	return node != nil && limits.Maximum == nil && limits.Pattern == "" && len(limits.Enum) == 0
}

// likelyValues returns values that a step is meant for. only is true where the
// operator could not read any other, though no schema says so: text in a syntax
// of its own, or a time span of centuries.
func (t *trial) likelyValues(e engine.Effect, later coverage.Steps) (values []any, only bool) {
	for _, text := range slices.Sorted(maps.Keys(e.Table)) {
		values = append(values, text)
		if n, err := jsontree.Parse([]byte(text)); err == nil && !n.IsContainer() {
			values = append(values, n.Any())
		}
	}
	switch e.CastFrom {
	case v1alpha1.TypeDuration:
		return []any{"0s", "30s", "90s", "5m", "1h30m0s", "1500ms"}, true
	case v1alpha1.TypeSeconds, v1alpha1.TypeMilliseconds:
		return []any{int64(0), int64(1), int64(90), int64(1500), int64(86_400_000)}, true
	case v1alpha1.TypeYAML, v1alpha1.TypeJSON:
		return t.documents(e, later.Trace(e.Path)), true
	case v1alpha1.TypeString:
		if e.CastTo == v1alpha1.TypeBoolean {
			return []any{"true", "false"}, false
		}
		return []any{"0", "1", "42", "007"}, false
	}
	return values, false
}

// documents returns texts for a cast from YAML or JSON: values that the target schema allows where the result goes.
func (t *trial) documents(e engine.Effect, fate coverage.Fate) []any {
	const count = 20
	var texts []any
	g := generate.New(t.target, generate.Options{Hints: []generate.Hint{{Path: fate.Path}}})
	for n := range count {
		obj, valid := g.With(t.seed, n, fate.Path, nil)
		if !valid {
			continue
		}
		toTree(obj).Walk(func(path objpath.Path, value *jsontree.Node) bool {
			switch {
			case len(path) < len(fate.Path) || !path.Under(fate.Path) || !value.IsContainer():
			case e.CastFrom == v1alpha1.TypeYAML:
				texts = append(texts, toYAML(value))
			default:
				texts = append(texts, string(value.Bytes()))
			}
			return len(path) < len(fate.Path) && fate.Path.Under(path)
		})
	}
	if len(texts) == 0 {
		return []any{"{}"}
	}
	return texts
}
