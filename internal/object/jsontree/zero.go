package jsontree

// IsZero reports whether n is "", 0, false, [] or {}: what a typed Go client sends for a field that is not set.
func (n *Node) IsZero() bool {
	switch {
	case n.Is(Number):
		return n.Float() == 0
	case n.Is(Bool):
		return n.Text() == "false"
	case n.Is(String):
		return n.Text() == ""
	}
	return n.IsContainer() && n.Len() == 0
}

// WithoutZeros returns a copy of n that lacks the fields that are zero or null, or hold only such. Lists keep their length.
func (n *Node) WithoutZeros() *Node {
	if !n.IsContainer() {
		return n.Clone()
	}
	out := NewObject()
	if n.Is(Array) {
		out = NewArray()
	}
	var members []Member
	for _, m := range n.Members() {
		if m.Value = m.Value.WithoutZeros(); n.Is(Array) || !m.Value.IsZero() && !m.Value.Is(Null) {
			members = append(members, m)
		}
	}
	out.SetMembers(members)
	return out
}
