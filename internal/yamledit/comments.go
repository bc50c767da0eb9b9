package yamledit

import (
	"cmp"
	"regexp"
	"sort"
	"strings"
)

func (s *source) commentsIn(start, end int) []span {
	first := sort.Search(len(s.comments), func(i int) bool { return s.comments[i].start >= start })
	last := sort.Search(len(s.comments), func(i int) bool { return s.comments[i].start >= end })
	return s.comments[first:last]
}

func (r *renderer) commentLines(comments []string, indent string) string {
	var out strings.Builder
	for _, comment := range comments {
		out.WriteString(indent + comment + r.style.eol)
	}
	return out.String()
}

// rescueComments finds a new place for each comment that was not written, and
// reports whether there was one. Only the comments of a removed item may go.
func (r *renderer) rescueComments(root *item) bool {
	found := false
	for _, comment := range r.commentsIn(root.start, root.end) {
		if r.written[comment.start] {
			continue
		}
		it, removed := owner(root, comment.start)
		if removed {
			continue
		}
		t := cmp.Or(it.placed, it.taken, it.heir)
		t.rescued, found = append(t.rescued, r.text[comment.start:comment.end]), true
		for ; t != nil; t = t.parent {
			t.rescuing = true
		}
	}
	return found
}

// owner returns the innermost item around an offset of which something lives
// on, and whether the offset is in an item that was removed from it. That is
// not so where its whole value turned into something else, such as a string.
func owner(it *item, at int) (*item, bool) {
	items := it.value.items
	i := sort.Search(len(items), func(i int) bool { return items[i].end > at })
	switch {
	case i == len(items) || at < items[i].head:
		return it, false
	case items[i].heir != nil:
		return owner(items[i], at)
	case items[i].isMerge():
		return it, false
	}
	t := cmp.Or(it.taken, it.placed)
	return it, t == nil || t.value.Kind() == it.value.value.Kind()
}

var commentedOut = regexp.MustCompile(`^\s*#+\s*(- |[a-z][\w./-]*:( \S+)?\s*$)`)

// keptHead returns the end of those comments above a removed item that are not
// about it, being fields that someone turned off.
func (s *source) keptHead(it *item) int {
	end := it.head
	for at := it.head; at < s.lineStart(it.start); at = s.nextLine(at) {
		if commentedOut.MatchString(firstLine(s.text[at:])) {
			end = s.nextLine(at)
		}
	}
	return end
}
