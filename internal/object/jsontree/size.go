package jsontree

// Size is how much JSON there is: its length, and the number of values in it. The
// memory that it takes once opened goes by the values.
type Size struct{ Bytes, Values int }

// Plus returns the sum of two sizes.
func (s Size) Plus(more Size) Size { return Size{s.Bytes + more.Bytes, s.Values + more.Values} }

// Exceeds reports whether either measure is above that of limit.
func (s Size) Exceeds(limit Size) bool { return s.Bytes > limit.Bytes || s.Values > limit.Values }

// Size measures n, and opens nothing. It leaves out the escapes in opened keys.
func (n *Node) Size() Size {
	switch {
	case n == nil:
		return Size{}
	case !n.IsContainer():
		return Size{len(n.raw), 1}
	case n.raw != nil:
		return Size{len(n.raw), countValues(n.raw)}
	}
	size := Size{len("[]") + max(len(n.members)-1, 0), 1}
	for _, m := range n.members {
		size = size.Plus(m.Value.Size())
		if n.kind == Object {
			size.Bytes += len(m.Key) + len(`"":`)
		}
	}
	return size
}

// countValues takes valid JSON, in which each value but the outermost follows a comma or a bracket.
func countValues(text []byte) int {
	count := 1
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '"':
			i = skipString(text, i) - 1
		case ',':
			count++
		case '[', '{':
			if text[skipSpace(text, i+1)] != c+2 {
				count++
			}
		}
	}
	return count
}
