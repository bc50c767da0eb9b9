package manifests

import (
	"bytes"
	"strconv"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// minShared is the size from which a repeated value is worth an alias. gzip
// does better on smaller ones.
const minShared = 400

// withAnchors rewrites JSON as YAML in which each large value stands once. Large
// CRDs repeat whole pod templates further apart than gzip looks, and would not
// fit Helm's record of a release. It returns nil unless that reads back the same.
func withAnchors(text []byte) []byte {
	tree, err := jsontree.Parse(text)
	if err != nil {
		return nil
	}
	w := anchorWriter{uses: map[string]int{}, anchors: map[string]string{}}
	w.count(tree)
	w.out.WriteString("---\n")
	w.write(tree)

	documents, err := input.Parse("", w.out.Bytes())
	if err != nil || len(documents) != 1 {
		return nil
	}
	if back, err := documents[0].JSON(); err != nil {
		return nil
	} else if backTree, err := jsontree.Parse(back); err != nil || !jsontree.Equal(tree, backTree) {
		return nil
	}
	return w.out.Bytes()
}

// anchorWriter's maps are keyed by a value's JSON.
type anchorWriter struct {
	uses    map[string]int
	anchors map[string]string
	out     bytes.Buffer
}

func (w *anchorWriter) count(n *jsontree.Node) {
	text := string(n.Bytes())
	if len(text) < minShared {
		return
	}
	if w.uses[text]++; w.uses[text] == 1 {
		for _, m := range n.Members() {
			w.count(m.Value)
		}
	}
}

func (w *anchorWriter) write(n *jsontree.Node) {
	text := string(n.Bytes())
	if anchor, written := w.anchors[text]; written {
		w.out.WriteString("*" + anchor + " ")
		return
	}
	if w.uses[text] > 1 {
		w.anchors[text] = strconv.Itoa(len(w.anchors))
		w.out.WriteString("&" + w.anchors[text] + " ")
	}
	if len(text) < minShared || !n.IsContainer() {
		w.out.WriteString(text)
		return
	}
	w.out.WriteByte(text[0])
	for i, m := range n.Members() {
		if i > 0 {
			w.out.WriteByte(',')
		}
		if n.Is(jsontree.Object) {
			w.out.Write(append(jsontree.AppendString(nil, m.Key), ": "...))
		}
		w.write(m.Value)
	}
	w.out.WriteByte(text[len(text)-1])
}
