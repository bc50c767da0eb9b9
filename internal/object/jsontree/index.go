package jsontree

const (
	// narrowObject is the size up to which searching the keys beats hashing them.
	narrowObject = 32
	// searchesPerIndex is about how many searches of a wide object cost as much as indexing it.
	searchesPerIndex = 16
)

// fieldIndex finds the fields of a wide object in constant time. It is built only
// once searches have cost as much, since renaming a field discards it, as does deleting any but the last.
type fieldIndex struct {
	searches  int
	positions map[string]int
}

func (n *Node) search(key string) int {
	for i := range n.members {
		if n.members[i].Key == key {
			return i
		}
	}
	return -1
}

func (n *Node) indexInWide(key string) int {
	if n.index == nil {
		n.index = &fieldIndex{}
	}
	if n.index.searches < searchesPerIndex {
		n.index.searches++
		return n.search(key)
	}
	if n.index.positions == nil {
		n.index.positions = make(map[string]int, len(n.members))
		for i, m := range n.members {
			n.index.positions[m.Key] = i
		}
	}
	if i, found := n.index.positions[key]; found {
		return i
	}
	return -1
}

func (x *fieldIndex) add(key string, position int) {
	if x != nil && x.positions != nil {
		x.positions[key] = position
	}
}

// Lookup finds the fields of one object, for a caller that knows where they probably are.
type Lookup struct{ object *Node }

// Lookup returns a Lookup for n.
func (n *Node) Lookup() Lookup { return Lookup{n} }

// Get returns the value of a field, or nil. hint is where the field probably is.
func (l *Lookup) Get(key string, hint int) *Node {
	if members := l.object.Members(); l.object.Is(Object) && hint < len(members) && members[hint].Key == key {
		return members[hint].Value
	}
	return l.object.Get(key)
}
