package managedfields

import (
	"fmt"
	"testing"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

func TestTheOriginOfAValueIsInferredOnlyWhereItIsCertain(t *testing.T) {
	for _, c := range []struct{ name, before, after, path, want string }{
		{"a path that both have", "size: 1", "size: 2", "spec.size", "[spec.size]"},
		{"the one equal value that has gone", "size: 3, min: 1", "replicas: 3, min: 1", "spec.replicas", "[spec.size]"},
		{"of two equal values, the one with the same name", "min: 1, max: 1", "scale: {min: 1, max: 1}, x: 0", "spec.scale.max", "[spec.max]"},
		{"a part of a moved parent", "key: {a: 1, b: 2}, other: {a: 1}", "privateKey: {a: 1, b: 2}", "spec.privateKey.a", "[spec.key.a]"},
		{"neither of two equal values with other names", "min: 1, max: 1", "low: 1, high: 1", "spec.low", "[]"},
		{"not an equal value that stays", "size: 3", "size: 3, replicas: 3", "spec.replicas", "[]"},
		{"not a value that was moved and changed", "timeout: 1m", "seconds: 60", "spec.seconds", "[]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			origin := Infer(widget(t, "spec: {"+c.before+"}"), widget(t, "spec: {"+c.after+"}"))
			if from, _ := origin(objpath.MustParse(c.path)); fmt.Sprint(from) != c.want {
				t.Errorf("%s is from %v, want %s", c.path, from, c.want)
			}
		})
	}
}
