package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

func stashOf(object *jsontree.Node) string { return object.Find(stashPath).Text() }

func TestAnEditBeatsTheStash(t *testing.T) {
	const perElement = "- remove: spec.l[*].x"
	for _, c := range []struct{ name, steps, old, edited, want string }{
		{"elsewhere", "- remove: spec.a", "{a: 1, b: 2}", "{b: 3}", "{a: 1, b: 3}"},
		{"of the value", "- cast: {path: spec.a, from: duration, to: seconds}\n- remove: spec.b", "{a: 90.5s, b: 1}", "{a: 5}", "{a: 5s, b: 1}"},
		{"deleting the value", "- cast: {path: spec.a, from: duration, to: seconds}", "{a: 90.5s}", "{}", "{}"},
		{"deleting the parent", "- remove: spec.a.b\n- remove: spec.c", "{a: {b: 1}, c: 2}", "{}", "{c: 2}"},
		{"of what was derived", "- when: has(self.spec.a)\n  set: {spec.b: self.spec.a + 1}\n- add: spec.b\n- remove: spec.a\n- remove: spec.c", "{a: 1, c: 1}", "{b: 7}", "{c: 1}"},
		{"that makes a stashed parent", "- move: {from: spec.a.b, to: spec.b}\n- remove: spec.a", "{a: {c: 1}}", "{b: 2}", "{a: {b: 2, c: 1}}"},
		{"reordering named elements", perElement, "{l: [{name: a, x: 1}, {name: b, x: 2}]}", "{l: [{name: c}, {name: b}, {name: a}]}", "{l: [{name: c}, {name: b, x: 2}, {name: a, x: 1}]}"},
		{"of a list with no keys", perElement, "{l: [{v: a, x: 1}, {v: b, x: 2}]}", "{l: [{v: b}, {v: a}]}", "{l: [{v: b}, {v: a}]}"},
		{"beside a filtered element", "- filter: {path: spec.l, keep: self.name != 'b'}", "{l: [{name: a}, {name: b}, {name: c}]}", "{l: [{name: z}, {name: a, v: 1}, {name: c}]}", "{l: [{name: z}, {name: a, v: 1}, {name: b}, {name: c}]}"},
		{"of a map that was a list", perElement + "\n- listToMap: {path: spec.l, key: name}", "{l: [{name: b, x: 1}, {name: a}]}", "{l: {a: {v: 1}, b: {}, c: {}}}", "{l: [{name: b, x: 1}, {name: a, v: 1}, {name: c}]}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			set := mustLoad(t, migrationText("v1", "v2", c.steps))
			object := serve(t, set, widget(t, "v1", c.old), "v2")
			object.Set("spec", widget(t, "v2", c.edited).Get("spec"))
			back := serve(t, set, object, "v1")
			wantSame(t, "at v1", widget(t, "v1", c.want).Get("spec"), back.Get("spec"))
			wantSame(t, "at v2 again", object.Get("spec"), serve(t, set, back, "v2").Get("spec"))
		})
	}
}

// This is what clusters store. It has to open in every later release.
const stashFormat1 = `{"version":1,"kind":"Widget","name":"w","restore":{"v1":[` +
	`{"path":["spec","d"],"value":"1.5s","over":"a216bc897211954b"},` +
	`{"path":["spec","named",{"key":{"name":"x"}}],"value":{"name":"x"},"after":{"name":"b"}},` +
	`{"path":["spec","named"],"order":[{"name":"b"},{"name":"x"},{"name":"a"}]},` +
	`{"path":["spec","plain",{"index":0,"list":"e10808d43975dc40"},"x"],"value":1}]}}`

func TestStashFormat1(t *testing.T) {
	set := mustLoad(t, migrationText("v1", "v2", `
- cast: {path: spec.d, from: duration, to: seconds}
- filter: {path: spec.named, keep: self.name != 'x'}
- listToMap: {path: spec.named, key: name}
- remove: spec.plain[*].x`))
	old := widget(t, "v1", "{d: 1.5s, named: [{name: b}, {name: x}, {name: a}], plain: [{x: 1}]}")
	if got := stashOf(serve(t, set, old, "v2")); got != strings.TrimSuffix(stashFormat1, "}")+`,"outlines":{"e10808d43975dc40":[{}]}}` {
		t.Errorf("got %s", got)
	}
	stored := widget(t, "v2", "{d: 1, named: {a: {}, b: {}}, plain: [{}]}")
	if err := put(stored, stashPath, jsontree.NewString(stashFormat1)); err != nil {
		t.Fatal(err)
	}
	wantSame(t, "restored", old, serve(t, set, stored, "v1"))
}

func TestAStashCannotReachPastTheSteps(t *testing.T) {
	set := mustLoad(t, migrationText("v1", "v2", "- remove: spec.a"))
	const head = `{"version":1,"kind":"Widget","name":"w","restore":{"v1":[{"path":["spec","a"],"value":1},`
	for _, c := range []struct {
		stash, want string
		stats       Stats
	}{
		{head + `{"path":["spec","admin"],"value":true}]}}`, "{a: 1}", Stats{Outdated: 1}},
		{head + `{"path":["metadata","finalizers"],"value":["x"]}]}}`, "{a: 1}", Stats{Outdated: 1}},
		{head + `{"path":["spec"],"value":{"admin":true},"over":"` + digestOf(jsontree.NewObject()) + `"}]}}`, "{a: 1}", Stats{Outdated: 1}},
		{head + `{"path":[{"index":-1,"list":"x"}],"value":1}]}}`, "{}", Stats{Ignored: 1}},
		{strings.Replace(head, `"w"`, `"other"`, 1) + `{"path":["spec","b"],"value":1}]}}`, "{}", Stats{Ignored: 1}},
		{strings.Replace(head, `:1,"kind"`, `:2,"kind"`, 1) + `{"path":["spec","b"],"value":1}]}}`, "{}", Stats{Ignored: 1}},
		{head, "{}", Stats{Ignored: 1}},
	} {
		object := widget(t, "v2", "{}")
		if err := put(object, stashPath, jsontree.NewString(c.stash)); err != nil {
			t.Fatal(err)
		}
		if stats, err := set.Serve(object, "example.com/v1", nil); err != nil || stats != c.stats {
			t.Errorf("%s: got %+v, %v", c.stash, stats, err)
		}
		object.Get("metadata").Delete("annotations")
		wantSame(t, c.stash, widget(t, "v1", c.want), object)
	}
}

func TestAStashPastTheLimitFails(t *testing.T) {
	set := mustLoad(t, migrationText("v1", "v2", "- remove: spec.a"))
	_, err := set.Serve(widget(t, "v1", "{a: "+strings.Repeat("x", 256<<10)+"}"), "example.com/v2", nil)
	wantError(t, err, "256 KiB")
}

func TestPartialObjectsAreServed(t *testing.T) {
	set := mustLoad(t, migrationText("v1", "v2", "- set: {spec.b: self.spec.a}\n- require: {rule: 'false', message: never}"))
	const partial = `{"apiVersion":"example.com/v1","kind":"Widget"}`
	object, _ := jsontree.Parse([]byte(partial))
	if got := string(serve(t, set, object, "v2").Bytes()); got != strings.Replace(partial, "v1", "v2", 1) {
		t.Error(got)
	}
}

func randomSpec(random *rand.Rand, depth int) string {
	var fields []string
	for _, key := range []string{"a", "b", "c", "name"} {
		switch choice := random.IntN(7); {
		case choice < 2:
		case key == "name" || choice < 4 || depth == 0:
			fields = append(fields, key+": "+[]string{"p", "q", "r", "1", "null"}[random.IntN(5)])
		case choice < 6:
			fields = append(fields, key+": "+randomSpec(random, depth-1))
		default:
			fields = append(fields, fmt.Sprintf("%s: [%s, %s]", key, randomSpec(random, depth-1), randomSpec(random, depth-1)))
		}
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

func randomSteps(random *rand.Rand) string {
	var steps strings.Builder
	for range 1 + random.IntN(4) {
		paths := []string{"a", "b", "c", "a.a", "a.b", "b.c", "name"}
		random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
		action := []string{
			"remove: P", "add: P", "wrap: P", "unwrap: P", "default: {path: P, value: p}", "move: {from: P, to: Q}",
			"move: {from: P, to: Q, onConflict: keep}", "copy: {from: P, to: Q, onConflict: overwrite}",
			"map: {path: P, values: {p: q}}", "set: {P: self.Q}", "listToMap: {path: P, key: name}", "filter: {path: P, keep: has(self.a)}",
		}[random.IntN(12)]
		fmt.Fprintf(&steps, "- at: %s\n  %s\n", []string{"spec", "spec", "spec.c[*]"}[random.IntN(3)], strings.NewReplacer("P", paths[0], "Q", paths[1]).Replace(action))
	}
	return steps.String()
}

func TestRandomChainsLoseNothing(t *testing.T) {
	random, tried := rand.New(rand.NewPCG(1, 2)), 0
	for range 400 {
		texts := []string{migrationText("v1", "v2", randomSteps(random)), migrationText("v2", "v3", randomSteps(random))}
		set := mustLoad(t, texts...)
		for range 20 {
			versions := random.Perm(3)
			start := widget(t, fmt.Sprint("v", versions[0]+1), randomSpec(random, 2))
			object := start.Clone()
			if _, err := set.Serve(object, fmt.Sprint("example.com/v", versions[1]+1), nil); err != nil {
				continue // a step that cannot apply
			}
			tried++
			if _, err := set.Serve(object, start.Get("apiVersion").Text(), nil); err != nil || !jsontree.Equal(start, object) {
				t.Fatalf("%s\n%s\nby way of v%d became\n%s\n%v", texts, start.Bytes(), versions[1]+1, object.Bytes(), err)
			}
		}
	}
	if tried < 3000 {
		t.Errorf("only %d objects converted", tried)
	}
}
