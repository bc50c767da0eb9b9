package jsontree

import (
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"
	"unsafe"
)

// NewNull returns null.
func NewNull() *Node { return &Node{kind: Null, raw: []byte("null")} }

// NewBool returns true or false.
func NewBool(v bool) *Node { return &Node{kind: Bool, raw: strconv.AppendBool(nil, v)} }

// NewInt returns an integer.
func NewInt(v int64) *Node { return &Node{kind: Number, raw: strconv.AppendInt(nil, v, 10)} }

// NewFloat returns a number, or an error for the values that JSON lacks.
func NewFloat(v float64) (*Node, error) {
	raw, err := json.Marshal(v)
	if err != nil {
		return nil, errors.New("JSON has no infinity and no NaN")
	}
	return &Node{kind: Number, raw: raw}, nil
}

// NewString returns a string.
func NewString(v string) *Node {
	return &Node{kind: String, raw: AppendString(make([]byte, 0, len(v)+2), v)}
}

// Text returns a string's value, the JSON of any other scalar, and "" for the rest.
func (n *Node) Text() string {
	switch {
	case n == nil || n.kind >= Array:
		return ""
	case n.kind == String:
		return unquote(n.raw)
	}
	return view(n.raw)
}

// Texts remembers the long strings that have been read, since Text decodes, and may copy, one each time.
// The zero value is ready for use.
type Texts struct {
	known map[*byte]string
	bytes int
}

// Of returns the Text of n.
func (t *Texts) Of(n *Node) string {
	const short, maxBytes = 64, 16 << 20
	if len(n.raw) <= short {
		return n.Text()
	}
	text, found := t.known[&n.raw[0]]
	if !found {
		if t.known == nil || t.bytes > maxBytes {
			*t = Texts{known: map[*byte]string{}}
		}
		text = n.Text()
		t.bytes += len(n.raw)
		t.known[&n.raw[0]] = text
	}
	return text
}

// Int returns the value of a whole number that fits 64 bits.
func (n *Node) Int() (int64, bool) {
	if !n.Is(Number) {
		return 0, false
	}
	if v, err := strconv.ParseInt(view(n.raw), 10, 64); err == nil {
		return v, true
	}
	if f := n.Float(); f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return int64(f), true
	}
	return 0, false
}

// Float returns the float64 nearest to a number.
func (n *Node) Float() float64 {
	f, _ := strconv.ParseFloat(view(n.raw), 64) // out of range gives an infinity
	return f
}

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func unquote(quoted []byte) string {
	text := quoted[1 : len(quoted)-1]
	var seen byte
	for _, c := range text {
		if c == '\\' {
			return unescape(quoted)
		}
		seen |= c
	}
	if seen < utf8.RuneSelf || utf8.Valid(text) {
		return view(text)
	}
	return unescape(quoted)
}

func unescape(quoted []byte) string {
	var s string
	_ = json.Unmarshal(quoted, &s) // the scanner has checked it
	return s
}
