package yamledit

import (
	"strings"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// inline writes a value that can stand after a key: an alias, a scalar that is
// not a block, or a collection in flow style. indent is that of its line.
func (r *renderer) inline(t *target, indent string, inFlow bool) string {
	if it := t.own(); it != nil && (r.fits(it.value, inFlow) || t.isBarePair()) && r.unchanged(t) {
		return shiftRest(r.copy(it.value.start, it.value.end), it.indent, indent)
	}
	if alias := r.alias(t); alias != "" {
		return alias
	}
	var props string
	// The anchor of a block root stands above its text.
	if anchor := r.anchor(t); anchor != "" && (t.parent != nil || !t.from.value.isBlock()) {
		props = anchor[1:] + " "
	}
	if !t.value.IsContainer() {
		return props + r.scalar(t, inFlow)
	}
	if n := t.layout(); n != nil && n.bracketed && len(t.children) > 0 {
		return props + r.editFlow(t, n, indent)
	}
	return props + r.newFlow(t, indent)
}

// isBarePair reports whether t was, and can stay, the mapping in [a: 1].
func (t *target) isBarePair() bool {
	it := t.own()
	return it.inFlow() && it.value.isCollection() && !it.value.bracketed && t.parent.layout() == it.parent
}

// fits reports whether the text of n means the same in flow style or out of it.
func (r *renderer) fits(n *node, inFlow bool) bool {
	text := r.text[n.body:n.end]
	switch {
	case n.isCollection():
		return n.bracketed
	case n.isBlockScalar() || n.isEmpty():
		return false
	case n.alias != nil || text[0] == '"' || text[0] == '\'':
		return true
	case n.holder.inFlow():
		return inFlow || !hasBreak(text) && text != "-" && !strings.HasSuffix(text, ":")
	}
	return !inFlow || !strings.ContainsAny(text, flowIndicators) && text[0] != ':'
}

func (r *renderer) newFlow(t *target, indent string) string {
	opener, closer := "[", "]"
	if t.value.Is(jsontree.Object) {
		opener, closer = "{", "}"
	}
	if len(t.children) == 0 {
		return opener + closer
	}
	separator := "," + r.style.space
	if r.style.json && r.style.step != "" && !t.parent.onOneLine(r.source) {
		closer = r.style.eol + indent + closer
		indent += r.style.step
		opener, separator = opener+r.style.eol+indent, ","+r.style.eol+indent
	}
	items := make([]string, len(t.children))
	for i, child := range t.children {
		r.pending = append(r.pending, child.rescued...)
		items[i] = r.flowItem(child, indent)
	}
	return opener + strings.Join(items, separator) + closer
}

// onOneLine reports whether t, or the nearest old collection around it, is written on one line.
func (t *target) onOneLine(s *source) bool {
	for ; t != nil; t = t.parent {
		if n := t.layout(); n != nil {
			return !hasBreak(s.text[n.body:n.end])
		}
	}
	return false
}

func (r *renderer) flowItem(t *target, indent string) string {
	if !t.inMapping() {
		return r.inline(t, indent, true)
	}
	it := t.own()
	if it.inFlow() && it == t.place && it.key != nil && it.name == t.name && it.value.isEmpty() && t.value.Is(jsontree.Null) {
		return r.keptFlowItem(it, indent)
	}
	label, space := r.label(t, indent, true), r.style.space
	if it.inFlow() && it.key != nil && !it.value.isEmpty() && (r.style.json || it.mark < it.value.start) {
		space = shiftRest(r.copy(it.mark, it.value.start), it.indent, indent)
	}
	return label + space + r.inline(t, indent, true)
}

// editFlow writes t between the brackets of n, with n's spacing and comments.
func (r *renderer) editFlow(t *target, n *node, indent string) string {
	first, last := n.items[0], n.items[len(n.items)-1]
	old := func(start, end int) string { return shiftRest(r.copy(start, end), n.holder.indent, indent) }
	// gap returns the white space before an old item, without its comments.
	gap := func(it *item) string {
		if text := r.text[it.lead:it.start]; !hasBreak(text) {
			return text
		}
		return r.style.eol + shiftLine(it.indent, n.holder.indent, indent)
	}
	separator := gap(last)
	if first == last && !hasBreak(separator) {
		separator = r.style.space
	}
	out := flowWriter{newline: r.style.eol + indent + r.style.step}
	out.write(r.text[n.body : n.body+1])
	out.comment(old(n.body+1, first.lead))
	entries := r.entries(t, n)
	for i, e := range entries {
		it := e.kept
		if it == nil {
			it = e.target.place
		}
		stays := it != nil && it.parent == n
		before := separator
		switch {
		case stays && ((i == 0) == (it == first) || strings.Contains(r.text[it.lead:it.start], "#")):
			before = old(it.lead, it.start)
		case i == 0:
			before = gap(first)
		}
		itemIndent := indent
		if at := strings.LastIndexAny(before, "\r\n"); at >= 0 {
			itemIndent = before[at+1:]
		} else if stays {
			itemIndent = shiftLine(it.indent, n.holder.indent, indent)
		}
		out.write(before)
		if e.kept != nil {
			out.write(r.keptFlowItem(it, itemIndent))
		} else {
			r.pending = append(r.pending, e.target.rescued...)
			out.write(r.flowItem(e.target, itemIndent))
		}
		if i < len(entries)-1 || last.stop > last.value.end {
			if stays && it.stop > it.value.end && !it.value.isEmpty() {
				out.write(old(it.value.end, it.stop-1))
			}
			out.write(",")
		}
		if it.inFlow() && (stays || hasBreak(separator)) {
			out.comment(old(it.stop, it.end))
		}
	}
	out.write(old(last.end, n.end))
	return out.String()
}

func (r *renderer) keptFlowItem(it *item, indent string) string {
	r.define(it.key)
	r.define(it.value)
	text := shiftRest(r.copy(it.start, it.value.end), it.indent, indent)
	if it.value.isEmpty() && it.mark > it.key.end {
		text += " " // or the colon would be read as a part of the key
	}
	return text
}

// flowWriter sees to it that a line end follows each comment.
type flowWriter struct {
	strings.Builder
	newline   string
	inComment bool
}

func (w *flowWriter) write(text string) {
	if text == "" {
		return
	}
	if w.inComment && (!hasBreak(text) || firstLine(text) != "") {
		text = w.newline + strings.TrimLeft(text, " ")
	}
	w.inComment = false
	w.WriteString(text)
}

func (w *flowWriter) comment(text string) {
	w.write(text)
	w.inComment = w.inComment || text != ""
}
