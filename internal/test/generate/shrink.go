package generate

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// shrinkTrials bounds the calls of the predicate in one Shrink.
const shrinkTrials = 1500

// Shrink returns a copy of obj from which no field or element can be taken
// without fails turning false. The object's type and name stay. fails must
// not change or keep its argument.
func Shrink(obj map[string]any, fails func(map[string]any) bool) map[string]any {
	s := shrinker{root: runtime.DeepCopyJSON(obj), fails: fails}
	for s.progress = true; s.progress; {
		s.progress = false
		s.fields(s.root, "apiVersion", "kind", "metadata")
		if meta, ok := s.root["metadata"].(map[string]any); ok {
			s.fields(meta, "name", "namespace")
		}
	}
	return s.root
}

type shrinker struct {
	root     map[string]any
	fails    func(map[string]any) bool
	trials   int
	progress bool
}

// accepts reports whether the edit just made to root keeps the failure.
func (s *shrinker) accepts() bool {
	if s.trials++; s.trials > shrinkTrials || !s.fails(s.root) {
		return false
	}
	s.progress = true
	return true
}

// fields drops whole fields before it looks into any, which makes later trials cheap.
func (s *shrinker) fields(obj map[string]any, except ...string) {
	var kept []string
	for _, name := range slices.Sorted(maps.Keys(obj)) {
		if slices.Contains(except, name) {
			continue
		}
		value := obj[name]
		delete(obj, name)
		if !s.accepts() {
			obj[name] = value
			kept = append(kept, name)
		}
	}
	for _, name := range kept {
		s.value(obj[name], func(v any) { obj[name] = v })
	}
}

func (s *shrinker) value(v any, set func(any)) {
	switch v := v.(type) {
	case map[string]any:
		s.fields(v)
	case []any:
		for i := len(v) - 1; i >= 0; i-- {
			shorter := slices.Delete(slices.Clone(v), i, i+1)
			if set(shorter); s.accepts() {
				v = shorter
			}
		}
		set(v)
		for i := range v {
			s.value(v[i], func(element any) { v[i] = element })
		}
	case string:
		if len(v) > 1 {
			s.simplify(v, "a", set)
		}
	case int64:
		if v != 0 && v != 1 {
			s.simplify(v, int64(1), set)
		}
	}
}

func (s *shrinker) simplify(v, simpler any, set func(any)) {
	if set(simpler); !s.accepts() {
		set(v)
	}
}
