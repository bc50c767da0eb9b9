package jsontree

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

func decode(t *testing.T, data []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%q: %v", data, err)
	}
	return value
}

func FuzzScannerAgreesWithTheStandardDecoder(f *testing.F) {
	for _, seed := range []string{
		``, ` `, `{}`, `[]`, ` { "a" : [ 1 , 2 ] , "b" : { } } `, `{"a":1,"a":2}`, `{"b":1,"a":2,"\u0062":3}`,
		`{"a":1,}`, `[1,]`, `[,1]`, `{"a"}`, `{"a":}`, `{1:2}`, `[1 2]`, `[1}`, `{"a":1]`, `{} x`, `[`, `{"a":1`,
		`0`, `-0`, `01`, `-`, `1.`, `.5`, `1e`, `1E+2`, `1e999`, `9223372036854775807`, `-9223372036854775809`,
		`tru`, `true`, `nulll`, `"\ud83d\ude00"`, `"\ud83d"`, `"\u12g4"`, `"\x"`, `"abc`, `"abcdefgh\`,
		"\"abcdefghij\nk\"", "{\"\xff\":\"\xc3\"}", `"ééééééééé\"ééé\\"`, "\"\xa2\xdc\x80\x9f12345678\"", "\ufeff{}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > MaxDepth {
			return
		}
		for _, levels := range []int{0, 1, MaxDepth} {
			s := NewScanner(data)
			n, err := s.Value(levels)
			if err == nil {
				err = s.End()
			}
			if (err == nil) != json.Valid(data) {
				t.Fatalf("%q at %d levels: got %v, and the standard decoder disagrees", data, levels, err)
			}
			if err != nil {
				continue
			}
			copied := n.Clone()
			if got, least := n.Size().Values, countNodes(n.Clone()); got < least || got > least && !bytes.Contains(data, []byte(":")) {
				t.Fatalf("%q has %d values, repeated keys aside, and Size counts %d", data, least, got)
			}
			canonical, err := Parse(n.AppendCanonical(nil)) // which opens all of n
			if err != nil || !Equal(canonical, copied) || len(Diff(copied, canonical)) > 0 {
				t.Fatalf("%q differs from its canonical form: %v", data, err)
			}
			if diff := cmp.Diff(decode(t, data), decode(t, n.Bytes())); diff != "" {
				t.Fatalf("%q: %s", data, diff)
			}
		}
	})
}

func TestNestingPastTheLimitIsRefused(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	if _, err := Parse(nested(MaxDepth)); err != nil {
		t.Error(err)
	}
	if _, err := Parse(nested(MaxDepth + 1)); err == nil || !strings.Contains(err.Error(), "1000 levels") {
		t.Errorf("got %v, want the limit named", err)
	}
}

func TestEqualKeepsAll64Bits(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{`9007199254740993`, `9007199254740992`, false},
		{`1`, `1.0`, true},
		{`1`, `"1"`, false},
		{`{"a":null}`, `{}`, false},
		{`{"a":1,"b":"\u0041"}`, `{"b":"A","a":1}`, true},
	} {
		a, _ := Parse([]byte(c.a))
		b, _ := Parse([]byte(c.b))
		if got := Equal(a, b); got != c.want {
			t.Errorf("Equal(%s, %s) = %t", c.a, c.b, got)
		}
	}
}

func TestCloneIsIndependent(t *testing.T) {
	n, _ := Parse([]byte(`{"a":{"x":1},"b":{"y":2}}`))
	n.Get("a", "x")
	n.Get("b", "y")
	c := n.Clone()
	c.Get("a").Set("z", NewInt(3))
	c.Get("b").Delete("y")
	if got := string(n.Bytes()) + string(c.Bytes()); got != `{"a":{"x":1},"b":{"y":2}}{"a":{"x":1,"z":3},"b":{}}` {
		t.Error(got)
	}
}

func countNodes(n *Node) (count int) {
	n.Walk(func(objpath.Path, *Node) bool {
		count++
		return true
	})
	return count
}

func TestSizeIsTheSameOpenedOrClosed(t *testing.T) {
	const text = `{"a":[1,"[,{\"",[],{}],"b":{"c":null}}`
	n, _ := Parse([]byte(text))
	for _, change := range []func(){func() {}, func() { countNodes(n) }, n.Close} {
		change()
		if got, want := n.Size(), (Size{len(text), 8}); got != want || string(n.Bytes()) != text {
			t.Errorf("%s has the size %v, want %v", n.Bytes(), got, want)
		}
	}
	if got := n.Opened(); got != 0 {
		t.Errorf("%d values are left open", got)
	}
}

func TestTheIndexOfAWideObjectFollowsItsChanges(t *testing.T) {
	n, want := NewObject(), map[string]any{}
	check := func(n *Node) {
		t.Helper()
		for i := range 300 {
			key := strconv.Itoa(i)
			if got := n.Get(key); (got == nil) != (want[key] == nil) || got != nil && got.Any() != want[key] {
				t.Fatalf("%s is %q, want %v", key, got.Text(), want[key])
			}
		}
	}
	for i := range 100 {
		n.Set(strconv.Itoa(i), NewInt(int64(i)))
		want[strconv.Itoa(i)] = int64(i)
	}
	check(n)
	if n.index.positions == nil {
		t.Error("it is still searched")
	}
	n.Clone().Set("299", NewNull())
	check(n)
	n.Rename("7", "207")
	want["207"] = want["7"]
	delete(want, "7")
	check(n)
	for _, key := range []string{"3", "99"} {
		n.Delete(key)
		delete(want, key)
		check(n)
	}
}

func TestShortValueReadsNothingOfALongOne(t *testing.T) {
	s := NewScanner([]byte(`123456`))
	if n := s.ShortValue(1, 4); n != nil {
		t.Errorf("got %s", n.Bytes())
	}
	if got := s.ShortValue(1, 7).Text(); got != "123456" || s.End() != nil {
		t.Errorf("got %q", got)
	}
}

func TestALongContainerOpensAsAShortOneDoes(t *testing.T) {
	for _, short := range []string{`[~]`, `{~}`, `[ 1 ,~"]" , [ ] ]`, `{ "b" : 1 ,~"a" : { } , "b" : 2 }`} {
		want, _ := Parse([]byte(strings.Replace(short, "~", "", 1)))
		got, _ := Parse([]byte(strings.Replace(short, "~", strings.Repeat(" ", longText), 1)))
		if got.Len() != want.Len() || !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Errorf("got %s, want %s", got.Bytes(), want.Bytes())
		}
	}
}

func TestTheSpellingsThatDigestsWereTakenOf(t *testing.T) {
	const text = "\t\r\n\x01\x1f\"\\<é\x7f"
	if got, want := string(NewString(text).AppendCanonical(nil)), `"\u0009\u000d\n\u0001\u001f\"\\<é`+"\x7f\""; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := string(AppendReadableString(nil, text)), `"\t\r\n\u0001\u001f\"\\<é`+"\x7f\""; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
