package input

import (
	"bytes"
	"fmt"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// MaxObjectSize is the most text that one object may have, white space aside. The API server takes
// 3 MiB. Parsing needs up to 150 times the text's memory, so the limit is checked on the text.
const MaxObjectSize = 4 << 20

// CheckObjectSizes refuses a part that holds an object of more than MaxObjectSize. It parses nothing.
func CheckObjectSizes(name string, part Part) error {
	if len(part.Text) <= MaxObjectSize {
		return nil
	}
	rest := visibleBytes(part.Text)
	for _, object := range objectSpans(part) {
		size := visibleBytes(part.Text[object.start:object.end])
		if size > MaxObjectSize {
			return objectTooLarge(name, part.Line+countLines(part.Text[:object.start]))
		}
		rest -= size
	}
	if rest > MaxObjectSize {
		return objectTooLarge(name, part.Line)
	}
	return nil
}

func objectTooLarge(name string, line int) error {
	cause := fmt.Sprintf("this object has more than %d MiB, which no API server would store: take it out of the input", MaxObjectSize>>20)
	return &Error{File: name, Line: line, Cause: cause}
}

// objectSpans finds the items of a List, or those of each value in a stream of JSON values.
func objectSpans(part Part) (spans []span) {
	if !looksLikeJSON(part.Text) {
		return itemSpans(part.Text, 0)
	}
	for scanner := jsontree.NewScanner(part.Text); scanner.End() != nil; {
		start := scanner.Offset()
		if _, err := scanner.Value(0); err != nil {
			break
		}
		items := itemSpans(part.Text[start:scanner.Offset()], start)
		if items == nil {
			items = []span{{start, scanner.Offset()}}
		}
		spans = append(spans, items...)
	}
	return spans
}

func itemSpans(text []byte, offset int) (spans []span) {
	if list := FindList(Part{Text: text}); list != nil && list.isNamedList() {
		for _, item := range list.items {
			spans = append(spans, span{offset + item.start, offset + item.end})
		}
	}
	return spans
}

// isNamedList tells a List from an object that has a field named items.
func (l *ListText) isNamedList() bool {
	head, _, tail := l.Cut()
	return bytes.Contains(head, []byte("List")) || bytes.Contains(tail, []byte("List"))
}

func visibleBytes(text []byte) (count int) {
	for _, b := range text {
		if b > ' ' {
			count++
		}
	}
	return count
}
