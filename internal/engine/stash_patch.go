package engine

import (
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// patcher applies entries to one tree. It finds all their places before it
// changes any, since a change alters the digests and keys that others go by.
type patcher struct {
	root    *jsontree.Node
	digests map[outlined]string
	indexes map[listIndex]map[string]int
	// reshaped holds the objects and lists that lose or gain members. Each is
	// rebuilt once, at the end, so that a long list is not gone through for every entry.
	reshaped map[*jsontree.Node]*reshaping
}

// outlined is a value, and an outline to cut it to, which may be nil.
type outlined struct{ value, outline *jsontree.Node }

type listIndex struct {
	list  *jsontree.Node
	names string
}

// patch returns a copy of plain with the entries applied, and those that fitted.
func patch(plain *jsontree.Node, entries []entry) (*jsontree.Node, []entry) {
	p := patcher{root: plain.Clone()}
	var (
		fitted []entry
		edits  []func()
	)
	var try func(e entry)
	try = func(e entry) {
		edit, held := p.prepare(e)
		switch {
		case edit != nil:
			fitted, edits = append(fitted, e), append(edits, edit)
		case e.over.digest == "" && e.value.Is(jsontree.Object) && held.Is(jsontree.Object):
			// An edit has made the object that was stashed whole. Its fields may still fit.
			for _, m := range e.value.Members() {
				try(entry{path: append(slices.Clip(e.path), part{field: m.Key}), value: m.Value})
			}
		}
	}
	for _, e := range entries {
		try(e)
	}
	for _, edit := range edits {
		edit()
	}
	for n, r := range p.reshaped {
		r.apply(n)
	}
	return p.root, fitted
}

// prepare returns the edit for an entry, or else the value that is in its way.
func (p *patcher) prepare(e entry) (func(), *jsontree.Node) {
	var parent *jsontree.Node
	held := p.root
	for i, part := range e.path {
		parent, held = held, p.find(held, part)
		if held != nil {
			continue
		}
		rest := e.path[i:]
		switch {
		case e.over.digest != "" || e.value == nil:
		case parent.Is(jsontree.Object) && !pattern(rest).HasEvery():
			// put fails only if another entry has put a scalar in the way.
			return func() { _ = put(parent, pattern(rest), e.value.Clone()) }, nil
		case parent.Is(jsontree.Array) && len(rest) == 1 && part.key != nil:
			return func() { p.reshape(parent).insertions = append(p.reshape(parent).insertions, e) }, nil
		}
		return nil, nil
	}
	switch {
	case e.order != nil && held.Is(jsontree.Array):
		return func() { p.reshape(held).order = e.order }, nil
	case e.order != nil || !p.matches(held, e.over):
		return nil, held
	case e.repeat > 0 && (e.value == nil || !parent.Is(jsontree.Array)):
		return nil, nil
	case e.repeat > 0:
		return func() { p.reshape(parent).repeats = append(p.reshape(parent).repeats, repetition{e, held}) }, nil
	case e.value == nil:
		return func() { held.Tag = gone; p.reshape(parent) }, nil
	}
	value := e.value.Clone()
	for _, added := range jsontree.Diff(cutTo(e.over.outline, held), held) {
		addField(value, added.Path, added.New)
	}
	return func() { replace(held, value) }, nil
}

func (p *patcher) find(n *jsontree.Node, part part) *jsontree.Node {
	index, ok := part.index, false
	switch {
	case part.isField():
		return n.Get(part.field)
	case !n.Is(jsontree.Array):
	case part.key == nil:
		ok = index < n.Len() && p.matches(n, part.list)
	default:
		index, ok = p.positions(n, keyNames(part.key))[keyID(part.key)]
	}
	if !ok || index < 0 {
		return nil
	}
	return n.Members()[index].Value
}

// matches reports whether n is the value of a fingerprint, with or without more fields.
func (p *patcher) matches(n *jsontree.Node, f fingerprint) bool {
	if !n.Is(jsontree.Array) {
		return digestOf(cutTo(f.outline, n)) == f.digest
	}
	if p.digests == nil {
		p.digests = map[outlined]string{}
	}
	key := outlined{n, f.outline}
	if p.digests[key] == "" {
		p.digests[key] = digestOf(cutTo(f.outline, n))
	}
	return p.digests[key] == f.digest
}

func (p *patcher) positions(list *jsontree.Node, names []string) map[string]int {
	if p.indexes == nil {
		p.indexes = map[listIndex]map[string]int{}
	}
	key := listIndex{list, strings.Join(names, "\x00")}
	if p.indexes[key] == nil {
		p.indexes[key], _ = positions(list, names)
	}
	return p.indexes[key]
}

func (p *patcher) reshape(n *jsontree.Node) *reshaping {
	if p.reshaped == nil {
		p.reshaped = map[*jsontree.Node]*reshaping{}
	}
	if p.reshaped[n] == nil {
		p.reshaped[n] = &reshaping{}
	}
	return p.reshaped[n]
}
