package yamledit

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// blockItems writes the children of t as whole lines.
func (r *renderer) blockItems(t *target, indent string) string {
	n := t.layout()
	if n != nil && !n.isBlock() {
		n = nil
	}
	if n != nil && r.unchanged(t) {
		first := n.items[0]
		return r.lines(first, first.lead, n.end, indent)
	}
	var out strings.Builder
	entries, kept, passed := r.entries(t, n), map[*item]bool{}, 0
	for _, e := range entries {
		kept[e.kept] = true
	}
	// pass writes what stands between the old items, up to the one at slot.
	pass := func(slot int) {
		for ; n != nil && passed <= min(slot, len(n.items)-1); passed++ {
			it := n.items[passed]
			out.WriteString(shiftLines(r.copy(it.lead, it.head), it.indent, indent))
			if it.heir == nil && !kept[it] {
				out.WriteString(r.remains(it, indent))
			}
		}
	}
	for _, e := range entries {
		pass(e.slot)
		if e.kept != nil {
			r.define(e.kept.value)
			out.WriteString(r.lines(e.kept, e.kept.head, e.kept.end, indent))
		} else {
			out.WriteString(r.blockItem(e.target, indent))
		}
	}
	if n != nil {
		pass(len(n.items))
	}
	return out.String()
}

// lines copies text that starts with it, or above it, to a new indentation.
func (r *renderer) lines(it *item, start, end int, indent string) string {
	text := r.copy(start, end)
	if start > r.lineStart(start) { // its parent's dash stood before it
		text = it.indent + text
	}
	return shiftLines(text, it.indent, indent)
}

func (r *renderer) blockItem(t *target, indent string) string {
	outerPending := r.pending
	r.pending = nil
	var head, tail string
	label := r.label(t, indent, false)
	if it := t.place; it.inBlock() {
		head = shiftLines(r.copy(it.head, max(it.head, r.lineStart(it.start))), it.indent, indent)
		tail = shiftLines(r.copy(it.stop, it.end), it.indent, indent)
	}
	body := r.blockValue(t, indent+label, indent)
	above := r.commentLines(t.rescued, indent) + head + r.commentLines(r.pending, indent)
	r.pending = outerPending
	return above + body + tail
}

// blockValue writes the value of t after label, which ends with its colon or dash.
func (r *renderer) blockValue(t *target, label, indent string) string {
	it := t.own()
	if it.inBlock() && !it.value.isBlock() && r.unchanged(t) {
		return label + shiftRest(r.copy(it.mark, it.stop), it.indent, indent)
	}
	if len(t.children) > 0 && r.alias(t) == "" && !t.wantsFlow() {
		if content, ok := r.embedded(t, indent); ok {
			return label + r.anchor(t) + r.trail(t) + content
		}
		return r.blockCollection(t, label, indent)
	}
	if header, content, ok := r.literal(t, indent); ok && r.alias(t) == "" {
		return label + r.anchor(t) + " " + header + r.trail(t) + content
	}
	space := " "
	if it.inBlock() && !it.value.isBlock() && !it.value.isEmpty() {
		space = shiftRest(r.copy(it.mark, it.value.start), it.indent, indent)
	}
	text := label + space + r.inline(t, indent, false) + r.trail(t)
	if n := t.layout(); n != nil && n.isBlock() { // it is empty now, and what stood between its items stays
		text += r.blockItems(t, shiftLine(n.items[0].indent, it.indent, indent))
	}
	return text
}

// wantsFlow reports whether t was a collection in flow style. An empty one had no choice.
func (t *target) wantsFlow() bool {
	if t.from == nil {
		return false
	}
	n := t.from.value.resolved()
	return !n.isBlock() && len(n.items) > 0 && n.value.Kind() == t.value.Kind()
}

func (r *renderer) blockCollection(t *target, label, indent string) string {
	if n := t.layout(); n != nil && n.holder == t.place && n.holder.inBlock() && (n.holder.key != nil) == t.inMapping() {
		it, first := n.holder, n.items[0]
		r.anchor(t) // the header has it
		header := label + shiftRest(r.copy(it.mark, first.lead), it.indent, indent)
		items := r.blockItems(t, shiftLine(first.indent, it.indent, indent))
		if first.lead > r.lineStart(first.lead) {
			return joinDash(header, items)
		}
		return header + items
	}
	anchor := r.anchor(t)
	if !t.inMapping() {
		dash := indent + r.style.dash
		items := r.blockItems(t, strings.Repeat(" ", len(dash)))
		if anchor == "" {
			return joinDash(dash, items)
		}
		return label + anchor + r.style.eol + items
	}
	step := r.style.step
	if t.value.Is(jsontree.Array) {
		step = r.style.listStep
	}
	if n := t.layout(); n != nil && n.holder.inBlock() && n.holder.key != nil {
		step = strings.TrimPrefix(n.items[0].indent, n.holder.indent)
	}
	return label + anchor + r.trail(t) + r.blockItems(t, indent+step)
}

// joinDash puts a dash, with its indentation, on the first line of items that is not a comment.
func joinDash(dash, items string) string {
	rest := items
	for line, next := cutLine(rest); isBlank(line) || isComment(line); line, next = cutLine(rest) {
		rest = next
	}
	return items[:len(items)-len(rest)] + dash + strings.TrimLeft(rest, " ")
}

// trail returns the end of the line that t starts on, with the comment that was there.
func (r *renderer) trail(t *target) string {
	it := t.own()
	switch place := t.place; {
	case it != nil && !it.value.isBlock():
	case place != nil && (place.taken == nil || place.value.isBlock()):
		it = place
	default:
		return r.style.eol
	}
	at := it.value.end
	switch {
	case it.parent == nil:
		return r.style.eol
	case it.inFlow():
		return r.copy(it.stop, it.end) + r.style.eol
	case it.value.isBlockScalar():
		at = it.value.header
	case it.value.isBlock():
		if at = it.mark; it.value.props > it.value.start {
			at = it.value.props
		}
		if r.skipComment(at) == at {
			return r.style.eol
		}
	}
	end := r.nextLine(at)
	r.copy(at, end) // without the guard of an empty block scalar
	return r.text[at:end]
}

// embedded returns the lines for a collection that was YAML text in a block
// scalar: that same text, with its comments.
func (r *renderer) embedded(t *target, indent string) (string, bool) {
	it := t.own()
	if it == nil && t.place != nil && t.place.taken == nil {
		it = t.place
	}
	if it == nil || it.value.Style&yaml.LiteralStyle == 0 {
		return "", false
	}
	parts := input.Split([]byte(strings.ReplaceAll(it.value.Value, "\n", r.style.eol)))
	if len(parts) != 1 || strings.HasPrefix(string(parts[0].Text), "---") {
		return "", false
	}
	roots, err := input.NewParser("").Parse(parts[0])
	if err != nil || len(roots) != 1 {
		return "", false
	}
	inner, err := newSource(parts[0], roots)
	if err != nil || inner.roots[0].value.value.Kind() != t.value.Kind() {
		return "", false
	}
	inner.roots[0].value.walk(func(n *node) { delete(r.anchors, n.Anchor) })
	depth, _, _ := strings.Cut(r.guards[it.value.end], guard)
	return shiftLines(inner.rewrite([]Change{{Value: t.value}}), "", shiftLine(depth, it.indent, indent)), true
}
