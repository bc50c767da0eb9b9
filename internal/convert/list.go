package convert

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/convert/yamledit"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// inBatches converts a long List a few items at a time, since editing takes two hundred times the text's
// memory. Unless isDone, it has done nothing: the part is no such List, or has to be seen whole.
func (j *job) inBatches(parser *input.Parser, part input.Part) (_ []byte, isDone bool) {
	list := input.FindList(part)
	if list == nil {
		return nil, false
	}
	notes, unpatched, emitted := len(j.Notes), len(j.unpatched), maps.Clone(j.emitted)
	out := listWriter{old: part.Text}
	isDone = parser.InBatches(list, func(batch input.Batch, root *yaml.Node) bool {
		if j.checkRendered(batch.Part, root) != nil {
			return false
		}
		edited, err := j.edit(batch.Part, []*yaml.Node{root})
		if edited == nil {
			edited = batch.Text
		}
		return err == nil && out.add(batch, edited)
	})
	if !isDone {
		j.Notes, j.emitted, j.unpatched, j.retyped = j.Notes[:notes], emitted, j.unpatched[:unpatched], nil
		return nil, false
	}
	return append(out.text, out.tail...), true
}

// listWriter puts the items of edited batches together.
type listWriter struct {
	old, text  []byte
	head, tail []byte
	// copied is how far old has been dealt with.
	copied int
}

// add returns false if the text around the items differs from that of the batch before, as where they get different types.
func (w *listWriter) add(batch input.Batch, edited []byte) bool {
	list := input.FindList(input.Part{Text: edited})
	if list == nil {
		return false
	}
	head, items, tail := list.Cut()
	if w.text == nil {
		w.head, w.tail, w.copied = head, tail, batch.Start
		w.text = append(make([]byte, 0, len(w.old)), head...)
	}
	w.text = append(append(w.text, w.old[w.copied:batch.Start]...), items...)
	w.copied = batch.End
	return bytes.Equal(head, w.head) && bytes.Equal(tail, w.tail)
}

func (j *job) list(n, items *yaml.Node) *yamledit.Change {
	changes := make([]*yamledit.Change, len(items.Content))
	for i, item := range items.Content {
		changes[i] = j.node(input.Typed(n, item))
	}
	if !slices.ContainsFunc(changes, func(c *yamledit.Change) bool { return c != nil }) {
		return nil
	}
	value, err := yamledit.Value(n)
	if err != nil {
		j.fail(Failed, n.Line, err)
		return nil
	}
	list := &yamledit.Change{Value: value}
	var elements, untyped []*jsontree.Node
	for i, old := range value.Get("items").Members() {
		change := cmp.Or(changes[i], &yamledit.Change{Value: old.Value})
		if old.Value.Is(jsontree.Object) && input.Typed(n, items.Content[i]) != items.Content[i] {
			untyped = append(untyped, change.Value)
		}
		nest(list, change, itemPath(i), itemPath(len(elements)))
		elements = append(append(elements, change.Value), change.Append...)
	}
	value.Set("items", jsontree.NewArray(elements...))
	retype(value, input.Text(input.Typed(n, items.Content[0]), "kind")+"List" == input.Text(n, "kind"), untyped)
	return list
}

// retype gives a typed list, such as the API server returns, the type of its items. Those that
// came without a type leave it out again, where the list's is theirs.
func retype(list *jsontree.Node, isTyped bool, untyped []*jsontree.Node) {
	kind := jsontree.NewString(strings.TrimSuffix(list.Get("kind").Text(), "List"))
	for _, item := range untyped {
		if item.Get("kind") == nil { // it stays as it is
			item.Set("apiVersion", list.Get("apiVersion"))
			item.Set("kind", kind)
		}
	}
	if first := list.Get("items").Members()[0].Value; isTyped {
		list.Set("apiVersion", first.Get("apiVersion"))
		list.Set("kind", jsontree.NewString(first.Get("kind").Text()+"List"))
	}
	for _, item := range untyped {
		if jsontree.Equal(item.Get("apiVersion"), list.Get("apiVersion")) && item.Get("kind").Text()+"List" == list.Get("kind").Text() {
			item.Delete("apiVersion")
			item.Delete("kind")
		}
	}
}

func itemPath(i int) objpath.Path { return objpath.Path{objpath.Key("items"), objpath.At(i)} }

// nest adds to outer the moves and drops of a value that went from one path in it to another.
func nest(outer, inner *yamledit.Change, from, to objpath.Path) {
	outer.Moves = append(outer.Moves, yamledit.Move{From: from, To: to})
	for _, move := range inner.Moves {
		outer.Moves = append(outer.Moves, yamledit.Move{From: from.Join(move.From...), To: to.Join(move.To...), Copied: move.Copied})
	}
	for _, path := range inner.Dropped {
		outer.Dropped = append(outer.Dropped, from.Join(path...))
	}
}

// asList puts an object and those that it emitted in a List, which keeps a JSON file one value.
func asList(change yamledit.Change) yamledit.Change {
	list := yamledit.Change{Value: jsontree.NewObject(
		jsontree.Member{Key: "apiVersion", Value: jsontree.NewString("v1")},
		jsontree.Member{Key: "kind", Value: jsontree.NewString("List")},
		jsontree.Member{Key: "items", Value: jsontree.NewArray(append([]*jsontree.Node{change.Value}, change.Append...)...)},
	)}
	nest(&list, &change, nil, itemPath(0))
	return list
}
