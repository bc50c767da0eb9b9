package engine

import (
	"cmp"
	"strings"
	"testing"
)

// Each case goes forward and back without the stash, and then both ways through
// the webhook, which has to lose nothing.
var stepCases = []struct {
	name, steps string
	old, new    string
	back        string // where it is not old
	err         string
}{
	{name: "remove leaves the parent", steps: "- remove: spec.a.b", old: "{a: {b: 1}}", new: "{a: {}}", back: "{a: {}}"},
	{name: "remove in lists and maps", steps: "- remove: spec.a[*].b[*].c", old: "{a: [{b: {k: {c: 1, d: 2}}}, 3]}", new: "{a: [{b: {k: {d: 2}}}, 3]}", back: "{a: [{b: {k: {d: 2}}}, 3]}"},
	{name: "remove the match itself", steps: "- at: spec.a[*]\n  when: self > 1\n  remove: .", old: "{a: [1, 2, 3, 0]}", new: "{a: [1, 0]}", back: "{a: [1, 0]}"},
	{name: "add is dropped going back", steps: "- add: spec.a", old: "{a: 1}", new: "{a: 1}", back: "{}"},
	{name: "move creates and drops parents", steps: "- move: {from: spec.a.b.c, to: spec.x.z}", old: "{a: {b: {c: 9007199254740993}}}", new: "{x: {z: 9007199254740993}}"},
	{name: "move keeps null", steps: "- move: {from: spec.a, to: spec.b}", old: "{a: null}", new: "{b: null}"},
	{name: "move of nothing", steps: "- move: {from: spec.a.b, to: spec.c.d}", old: "{a: {}}", new: "{a: {}}"},
	{name: "move into its own child", steps: "- move: {from: spec.a, to: spec.a.a.b}", old: "{a: {a: 1}}", new: "{a: {a: {b: {a: 1}}}}"},
	{name: "move the match", steps: "- at: spec.a[*]\n  move: {from: ., to: name}", old: "{a: [p, q]}", new: "{a: [{name: p}, {name: q}]}"},
	{name: "move onto siblings", steps: "- move: {from: spec.a.b, to: spec.a}", old: "{a: {b: 1, c: 2}}", err: "spec.a: already holds"},
	{name: "move conflict", steps: "- at: spec.l[*]\n  move: {from: a, to: b}", old: "{l: [{}, {a: 1, b: 2}]}", err: "Widget ns/w: spec.l[1].b: already holds a different value"},
	{name: "move onto the same value", steps: "- move: {from: spec.a, to: spec.b}", old: "{a: 1, b: 1}", new: "{b: 1}", back: "{a: 1}"},
	{name: "move onto an empty object", steps: "- move: {from: spec.a, to: spec.b}", old: "{a: {c: 1}, b: {}}", new: "{b: {c: 1}}", back: "{a: {c: 1}}"},
	{name: "move of an empty object", steps: "- move: {from: spec.a, to: spec.b}", old: "{a: {}, b: {c: 1}}", new: "{b: {c: 1}}", back: "{a: {c: 1}}"},
	{name: "move keep", steps: "- move: {from: spec.a, to: spec.b, onConflict: keep}", old: "{a: 1, b: 2}", new: "{b: 2}", back: "{a: 2}"},
	{name: "move overwrite", steps: "- move: {from: spec.a, to: spec.b, onConflict: overwrite}", old: "{a: 1, b: 2}", new: "{b: 1}", back: "{a: 1}"},
	{name: "move below a scalar", steps: "- move: {from: spec.a, to: spec.b.c}", old: "{a: 1, b: 2}", err: "spec.b is a number"},
	{name: "copy", steps: "- copy: {from: metadata.name, to: spec.b}", old: "{}", new: "{b: w}", back: "{b: w}"},
	{name: "default", steps: "- default:\n    path: spec.l[*].a\n    value: {b: [1]}", old: "{l: [{}, {a: null}]}", new: "{l: [{a: {b: [1]}}, {a: null}]}", back: "{l: [{a: {b: [1]}}, {a: null}]}"},
	{name: "default needs its parent", steps: "- default: {path: spec.a.b, cel: self.spec.absent}", old: "{}", new: "{}"},
	{name: "default null", steps: "- default: {path: spec.a, value: null}", old: "{}", new: "{a: null}", back: "{a: null}"},
	{name: "map", steps: "- map:\n    path: spec.a[*]\n    values: {true: Enabled, 1: one, '2': two, On: 3}", old: "{a: [true, 1, '2', 'On', z, {}]}", new: "{a: [Enabled, one, two, 3, z, {}]}"},
	{name: "map many to one", steps: "- only: forward\n  map: {path: spec.a, values: {p: r, q: r}}", old: "{a: q}", new: "{a: r}", back: "{a: r}"},
	{name: "negate in place", steps: "- negate:\n    from: spec.a[*]", old: "{a: [true, false, null]}", new: "{a: [false, true, null]}"},
	{name: "negate and move", steps: "- negate: {from: spec.off, to: spec.tls.enabled}", old: "{'off': false}", new: "{tls: {enabled: true}}"},
	{name: "negate leaves the new field alone", steps: "- negate: {from: spec.a, to: spec.b}", old: "{a: true, b: true}", err: "already holds a different value"},
	{name: "negate of text", steps: "- negate: {from: spec.a}", old: "{a: 'true'}", err: "spec.a: is a string, not a boolean"},
	{name: "cast to integer", steps: "- cast:\n    path: spec.a[*]\n    from: string\n    to: integer", old: "{a: ['9223372036854775807', '007', 5, null]}", new: "{a: [9223372036854775807, 7, 5, null]}", back: "{a: ['9223372036854775807', '7', '5', null]}"},
	{name: "cast of a word", steps: "- cast: {path: spec.a, from: string, to: integer}", old: "{a: abc}", err: "spec.a: cannot cast from string to integer: the text is not a number (cast at m.yaml:7)"},
	{name: "cast past 64 bits", steps: "- cast: {path: spec.a, from: string, to: integer}", old: "{a: '9223372036854775808'}", err: "64 bits"},
	{name: "cast of a fraction", steps: "- cast: {path: spec.a, from: number, to: integer}", old: "{a: 1.5}", err: "fraction"},
	{name: "cast to number", steps: "- cast: {path: spec.a, from: string, to: number}", old: "{a: '2.70'}", new: "{a: 2.7}", back: "{a: '2.7'}"},
	{name: "cast to boolean", steps: "- cast: {path: spec.a, from: string, to: boolean}", old: "{a: 'true'}", new: "{a: true}"},
	{name: "cast truncates time", steps: "- cast: {path: spec.a, from: duration, to: seconds}", old: "{a: 5m0.9s}", new: "{a: 300}", back: "{a: 5m0s}"},
	{name: "cast to milliseconds", steps: "- cast: {path: spec.a, from: seconds, to: milliseconds}", old: "{a: 90000000000}", new: "{a: 90000000000000}"},
	{name: "cast overflow", steps: "- cast: {path: spec.a, from: seconds, to: duration}", old: "{a: 90000000000}", err: "292 years"},
	{name: "cast yaml", steps: "- cast: {path: spec.a, from: yaml, to: object}", old: `{a: "# c\nb:\nc: [1]\n"}`, new: "{a: {b: null, c: [1]}}", back: `{a: "b: null\nc:\n- 1\n"}`},
	{name: "cast two documents", steps: "- cast: {path: spec.a, from: yaml, to: object}", old: `{a: "b: 1\n---\nc: 2"}`, err: "2 documents"},
	{name: "cast json", steps: "- cast: {path: spec.a, from: json, to: object}", old: `{a: '{"b":1}'}`, new: "{a: {b: 1}}"},
	{name: "wrap", steps: "- wrap: spec.a", old: "{a: {b: 1}}", new: "{a: [{b: 1}]}"},
	{name: "unwrap", steps: "- unwrap: spec.a\n- unwrap: spec.b", old: "{a: [1, 2], b: []}", new: "{a: 1}", back: "{a: [1]}"},
	{name: "mapToList", steps: "- mapToList: {path: spec.a, key: k, value: v}", old: "{a: {q: 1, p: 2}}", new: "{a: [{k: p, v: 2}, {k: q, v: 1}]}"},
	{name: "listToMap", steps: "- listToMap: {path: spec.a, key: name}", old: "{a: [{name: q, v: 1}, {name: p}]}", new: "{a: {p: {}, q: {v: 1}}}", back: "{a: [{name: p}, {name: q, v: 1}]}"},
	{name: "listToMap of twins", steps: "- listToMap: {path: spec.a, key: name}", old: "{a: [{name: q}, {name: q}]}", err: "spec.a[1]: has the same name as element 0"},
	{name: "listToMap would lose a field", steps: "- listToMap: {path: spec.a, key: k, value: v}", old: "{a: [{k: q, v: 1, z: 2}]}", err: "would lose"},
	{name: "filter", steps: "- filter: {path: spec.a, keep: self.name != 'q'}", old: "{a: [{name: p}, {name: q}, {name: r}]}", new: "{a: [{name: p}, {name: r}]}", back: "{a: [{name: p}, {name: r}]}"},
	{name: "filter on an absent field", steps: "- filter: {path: spec.a, keep: self.b}", old: "{a: [{}]}", err: "spec.a[0]: CEL read an absent field, b"},
	{name: "set reads one input", steps: "- at: spec\n  set: {a: self.b, b: self.a, c: optional.none()}", old: "{a: 1, b: {z: 2}, c: 3}", new: "{a: {z: 2}, b: 1}", back: "{a: {z: 2}, b: 1}"},
	{name: "set with the libraries", steps: `- set:
    spec.a: "cel.bind(q, quantity('1Ki'), [q.asInteger(), 'a-b'.split('-'), {'k': self.spec.?absent}, duration('90s'), object.spec == {'a': 1}])"`,
		old: "{a: 1}", new: "{a: [1024, [a, b], {}, 1m30s, true]}", back: "{a: [1024, [a, b], {}, 1m30s, true]}"},
	{name: "set of an absent field", steps: "- set: {spec.a: self.spec.b.c}", old: "{}", err: "spec.a: CEL read an absent field, b"},
	{name: "when is false for an absent field", steps: "- when: self.spec.b.c == 1\n  remove: spec.a", old: "{a: 1}", new: "{a: 1}"},
	{name: "when reports other errors", steps: "- when: self.spec.a + 'x' == ''\n  remove: spec.a", old: "{a: 1}", err: "no such overload"},
	{name: "when is never inverted", steps: "- when: 'true'\n  move: {from: spec.a, to: spec.b}", old: "{a: 1}", new: "{b: 1}", back: "{b: 1}"},
	{name: "only backward runs as written", steps: "- only: backward\n  steps:\n  - move: {from: spec.a, to: spec.b}\n  - when: has(self.spec.b)\n    wrap: spec.b", old: "{a: 1}", new: "{a: 1}", back: "{b: [1]}"},
	{name: "require", steps: "- require: {rule: self.spec.a > 1, message: too small}", old: "{a: 1}", err: "Widget ns/w: too small (require at m.yaml:7)"},
	{name: "call", steps: "- at: spec\n  call: double", old: "{'n': 2}", new: "{'n': 4}"},
	{name: "call that panics", steps: "- at: spec\n  call: double", old: "{}", err: "double panicked"},
	{name: "call that fails", steps: "- call: fail", old: "{}", err: "fail: no"},
	{name: "call on metadata", steps: "- call: rename", old: "{}", err: "changed apiVersion, kind, or metadata"},
	{name: "a block that uses itself", steps: "- at: spec\n  use: tree\nblocks:\n  tree:\n  - move: {from: a, to: b}\n  - at: kids[*]\n    use: tree",
		old: "{a: 1, kids: [{kids: [{a: 2}]}]}", new: "{b: 1, kids: [{kids: [{b: 2}]}]}"},
	{name: "endless recursion", steps: "- use: loop\nblocks:\n  loop:\n  - use: loop", old: "{}", err: "more than 200 deep"},
	{name: "exponential recursion", steps: "- at: spec\n  use: twice\nblocks:\n  twice:\n  - {at: a, use: twice}\n  - {at: a, use: twice}",
		old: strings.Repeat("{a: ", 40) + "1" + strings.Repeat("}", 40), err: "more than 5000000 steps"},
	{name: "costly CEL", steps: "- set:\n    spec.a: lists.range(100).map(a, lists.range(100).map(b, lists.range(1000)))", old: "{}", err: "cost limit"},
	{name: "costly loops", steps: "- set:\n    spec.a: cel.bind(l, lists.range(2000), l.all(a, l.all(b, true)))", old: "{}", err: "cost limit"},
	{name: "loops in loops", steps: "- set:\n    spec.a: self.spec.a.filter(l, l.exists(e, e > 2)).map(l, l.map(e, e * 2))", old: "{a: [[1, 3], [2], [4]]}", new: "{a: [[2, 6], [8]]}", back: "{a: [[2, 6], [8]]}"},
	{name: "a label has to be text", steps: "- move: {from: spec.a, to: metadata.labels.a}", old: "{a: 1}", err: "has to be a string"},
}

func TestSteps(t *testing.T) {
	for _, c := range stepCases {
		t.Run(c.name, func(t *testing.T) {
			set := mustLoad(t, migrationText("v1", "v2", c.steps))
			kind, old := set.Kinds()[0], widget(t, "v1", c.old)
			forward, err := kind.Migrate(old.Bytes(), "v2", Options{})
			if c.err != "" {
				wantError(t, err, c.err)
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			updated := widget(t, "v2", c.new)
			wantSame(t, "forward", updated, forward.output)
			back, err := kind.Migrate(forward.Object, "v1", Options{})
			if err != nil {
				t.Fatal(err)
			}
			wantSame(t, "back", widget(t, "v1", cmp.Or(c.back, c.old)), back.output)

			wantSame(t, "served", updated.Get("spec"), serve(t, set, old, "v2").Get("spec"))
			wantSame(t, "old to new to old", old, serve(t, set, serve(t, set, old, "v2"), "v1"))
			wantSame(t, "new to old to new", updated, serve(t, set, serve(t, set, updated, "v1"), "v2"))
		})
	}
}
