package engine

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/files/input"
)

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's entries in order, and then those that it merges in.
func pairs(n *yaml.Node) []pair {
	var own, merged []pair
	entries, _ := input.WrittenEntries(n) // checkSyntax reports a bad merge
	for _, e := range entries {
		if p := (pair{input.Resolve(e.Key), input.Resolve(e.Value)}); e.Merged {
			merged = append(merged, p)
		} else {
			own = append(own, p)
		}
	}
	return append(own, merged...)
}

func child(n *yaml.Node, key string) *yaml.Node {
	for _, p := range pairs(n) {
		if p.key.Value == key {
			return p.value
		}
	}
	return nil
}

// ownKeysWin moves to the front each merge key below n that would override a key before it, as it does for kubectl.
// In a Migration the mapping's own key counts, and its JSON, which backups and ConfigMaps hold, has to agree.
func ownKeysWin(n *yaml.Node) {
	for _, inner := range n.Content {
		ownKeysWin(inner)
	}
	at := slices.IndexFunc(n.Content, input.IsMerge)
	if n.Kind != yaml.MappingNode || at <= 0 || at%2 == 1 {
		return
	}
	before, merge, after := n.Content[:at], n.Content[at:at+2], n.Content[at+2:]
	overrides := func(p pair) bool { return child(&yaml.Node{Content: before}, p.key.Value) != nil }
	if slices.ContainsFunc(pairs(&yaml.Node{Content: merge}), overrides) {
		n.Content = slices.Concat(merge, before, after)
	}
}
