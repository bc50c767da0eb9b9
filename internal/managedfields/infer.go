package managedfields

import (
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Infer returns an Origin for a conversion that someone else's webhook made. A
// value is from its own path if before has that, or else from the one path that
// held an equal value and is gone; among several, from the one with the same name.
func Infer(before, after *jsontree.Node) Origin {
	var gone map[string][]objpath.Path
	return func(path objpath.Path) ([]objpath.Path, bool) {
		if before.Find(path) != nil {
			return []objpath.Path{path}, false
		}
		if gone == nil {
			gone = map[string][]objpath.Path{}
			before.Walk(func(p objpath.Path, n *jsontree.Node) bool {
				if after.Find(p) == nil {
					text := string(n.AppendCanonical(nil))
					gone[text] = append(gone[text], p.Join())
				}
				return true
			})
		}
		for end := len(path); end > 0; end-- {
			if from := choose(gone[string(after.Find(path[:end]).AppendCanonical(nil))], path[end-1]); from != nil {
				return []objpath.Path{from.Join(path[end:]...)}, false
			}
			if before.Find(path[:end-1]) != nil {
				break
			}
		}
		return nil, false
	}
}

func choose(candidates []objpath.Path, last objpath.Segment) objpath.Path {
	if len(candidates) == 1 {
		return candidates[0]
	}
	var found objpath.Path
	for _, c := range candidates {
		if c[len(c)-1] == last {
			if found != nil {
				return nil
			}
			found = c
		}
	}
	return found
}
