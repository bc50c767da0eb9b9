package convert

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	kubeyaml "sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

var layouts = flag.Uint64("layouts", 3000, "how many seeds TestGeneratedLayouts tries")

// step returns a random step, and the paths that it concerns.
func (l *layout) step() (string, []objpath.Path) {
	f, other := pick(l.Rand, l.fields...), pick(l.Rand, l.fields...)
	// at ends with the last list on the way; the step's own paths go on from there.
	pattern, split := f.path.Pattern(), 0
	for i, segment := range pattern {
		if segment.Kind == objpath.Every {
			split = i + 1
		}
	}
	at, path := pattern[:split], pattern[split:]
	to := path.Join(objpath.Key(l.unique("n")))
	switch {
	case len(path) > 0 && l.IntN(3) == 0:
		to = path[:len(path)-1].Join(objpath.Key(l.unique("n")))
	case len(path) > 0 && l.IntN(3) == 0:
		to = path[:len(path)-1].Join(objpath.Key(l.unique("n")), objpath.Key("inner"))
	case len(path) > 2 && l.IntN(3) == 0:
		to = path[:len(path)-1]
	case split == 0 && !other.path.Pattern().HasEvery():
		if to = other.path; other.kind != "scalar" {
			to = to.Join(objpath.Key(l.unique("n")))
		}
	}
	concerns := []objpath.Path{pattern}
	action := pick(l.Rand, "move", "move", "move", "copy", "remove: %s", "remove: %s", "wrap: %s", "unwrap: %s",
		`set: {%s: '"new: text"'}`, `set: {%s: '{"a": [1, "x\ny\n"], "b": {}}'}`, "cast: {path: %s, from: object, to: yaml}",
		"mapToList: {path: %s, key: name, value: value}", "filter: {path: %s, keep: 'type(self) != string'}")
	text := fmt.Sprintf("%s: {from: %s, to: %s, onConflict: overwrite}", action, path, to)
	if strings.Contains(action, "%") {
		text = fmt.Sprintf(action, path)
	} else {
		concerns = append(concerns, at.Join(to...))
		for end := len(pattern) - 1; end > split && !to.Under(pattern[split:end]); end-- {
			concerns = append(concerns, pattern[:end].Join(loose)) // the move may empty this parent, and drop it
		}
	}
	if len(at) > 0 {
		text += "\n    at: " + at.String()
	}
	return "  - " + text + "\n", concerns
}

var (
	note = regexp.MustCompile(`note\d+\b`)
	// A dash passes to the next field when the first goes, and a comma comes and goes with the next item.
	punctuation = regexp.MustCompile(`^[ -]*- |,($| #)`)
)

func bare(line string) string {
	return punctuation.ReplaceAllStringFunc(line, func(s string) string {
		return strings.NewReplacer("-", " ", ",", "").Replace(s)
	})
}

func TestGeneratedLayouts(t *testing.T) {
	converted := 0
	for seed := range *layouts {
		l := &layout{Rand: rand.New(rand.NewPCG(seed, 0))}
		for _, text := range []string{"# top", "kind: Widget", "metadata: {name: w}"} {
			l.add(text)
		}
		l.add("spec:", objpath.Of("spec"))
		l.mapping("", strings.Repeat(" ", 1+l.IntN(4)), objpath.Of("spec"), 3)
		l.add("apiVersion: example.com/v1", objpath.Of("apiVersion"))
		l.add("status: {}")
		steps, concerns := "", []objpath.Path{objpath.Of("apiVersion")}
		for range 1 + l.IntN(3) {
			step, paths := l.step()
			steps, concerns = steps+step, append(concerns, paths...)
		}
		if l.check(t, fmt.Sprintf("  # seed %d\n%s", seed, steps), concerns) {
			converted++
		}
	}
	if uint64(converted) < *layouts/2 {
		t.Errorf("the steps applied to only %d of %d layouts", converted, *layouts)
	}
}

// check reports whether the steps could apply.
func (l *layout) check(t *testing.T, steps string, concerns []objpath.Path) bool {
	eol := pick(l.Rand, "\n", "\n", "\r\n")
	var before string
	for _, line := range l.lines {
		before += line.text + eol
	}
	set, err := load(migration("v1", "v2", steps))
	if err != nil {
		return false
	}
	object, err := kubeyaml.YAMLToJSON([]byte(before))
	if err != nil {
		t.Fatalf("%v\n%s", err, before)
	}
	want, err := set.Kinds()[0].Migrate(object, "v2", engine.Options{})
	if err != nil {
		return false
	}
	f := newConverter(t, Options{Migrations: set}).Text("f", []byte(before), Role{})
	fail := func(format string, args ...any) {
		t.Fatalf("%s\n%s\n%s\n%s", fmt.Sprintf(format, args...), steps, f.Diff(), f.Messages())
	}
	if got, err := kubeyaml.YAMLToJSON(f.After); err != nil || !sameJSON(got, want.Object) {
		fail("kubectl reads %s (%v), and the engine made %s", got, err, want.Object)
	}

	after := strings.Split(string(f.After), eol)
	if slices.ContainsFunc(after, func(s string) bool { return strings.ContainsAny(s, "\r\n") }) {
		fail("line ends are mixed")
	}
	for _, line := range l.lines {
		if slices.ContainsFunc(line.about, func(p objpath.Path) bool { return slices.ContainsFunc(concerns, p.Overlaps) }) {
			continue
		}
		i := slices.IndexFunc(after, func(s string) bool { return bare(s) == bare(line.text) })
		if i < 0 {
			fail("the untouched line %q changed", line.text)
		}
		after = after[i+1:]
	}
	notes, kept := note.FindAllString(before, -1), note.FindAllString(string(f.After), -1)
	slices.Sort(notes)
	slices.Sort(kept)
	if len(slices.Compact(slices.Clone(kept))) < len(kept) {
		fail("a comment was doubled")
	}
	if len(want.Dropped()) == 0 && !slices.Equal(notes, kept) {
		fail("a comment was lost, though no value was")
	}
	return true
}

func sameJSON(a, b []byte) bool {
	x, errX := jsontree.Parse(a)
	y, errY := jsontree.Parse(b)
	return errX == nil && errY == nil && jsontree.Equal(x, y)
}
