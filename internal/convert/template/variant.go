package template

import (
	"fmt"
	"slices"
	"strings"
)

// block reaches from an if, with, range or define to its end.
type block struct {
	parent branch
	// last is the index of its last branch. With no final else, that branch is empty.
	last int
	// definedAt is the line of a define, whose text is printed where it is included, and else 0.
	definedAt int
	// isLoop is true for a range. isClosed is false if its end is in a later document.
	isLoop, isClosed bool
}

// branch is one of a block's. Block 0 is the document, and has one branch.
type branch struct{ block, index int }

// Variant holds the index of the branch that each block takes, or twice for a loop.
type Variant []int

const twice = -1

// Repeats reports whether the variant runs a loop twice. It is for checking, and cannot be unmasked.
func (v Variant) Repeats() bool { return slices.Contains(v, twice) }

// MaxBranches bounds the work on one document, each variant of which is parsed.
const MaxBranches = 400

func (t *Template) findBlocks() {
	t.blocks = []block{{}}
	var current branch
	open := func(b block) {
		b.parent, b.last = current, 1
		current, t.blocks = branch{block: len(t.blocks)}, append(t.blocks, b)
	}
	for range t.blocksOpenAtStart() {
		open(block{})
	}
	for i := range t.lines {
		l := &t.lines[i]
		l.branch = current
		if areBalanced(l.actions) {
			continue
		}
		for _, a := range l.actions {
			switch {
			case a.verb == opensDefinition:
				open(block{definedAt: l.number})
			case a.opens():
				open(block{isLoop: a.verb == opensLoop})
			case a.verb == closes:
				t.blocks[current.block].isClosed = true
				current = t.blocks[current.block].parent
			case a.verb == continuesWithElse:
				current.index++
				if t.blocks[current.block].last = current.index; !bareElse.MatchString(a.text) {
					t.blocks[current.block].last++
				}
			case a.verb == prints:
				l.branch = current
			}
		}
	}
}

// blocksOpenAtStart counts the blocks that an earlier document of the file has opened, and this one goes on with.
func (t *Template) blocksOpenAtStart() (count int) {
	depth := 0
	for _, l := range t.lines {
		for _, a := range l.actions {
			switch {
			case a.opens():
				depth++
			case depth == 0 && (a.verb == closes || a.verb == continuesWithElse):
				count, depth = count+1, 1
			}
			if a.verb == closes {
				depth--
			}
		}
	}
	return count
}

// Variants returns every branch with all other blocks at their first branch, and again at their last. So any
// two independent blocks are seen on and off together. Each loop also runs twice.
// It returns nil for text that cannot be masked.
func (t *Template) Variants() (variants []Variant) {
	first, last := make(Variant, len(t.blocks)), make(Variant, len(t.blocks))
	branches := 0
	for i, b := range t.blocks {
		last[i], branches = b.last, branches+b.last+1
		if b.definedAt > 0 {
			first[i] = b.last
		}
	}
	if t.irregular || branches > MaxBranches {
		return nil
	}
	seen := map[string]bool{}
	for _, base := range []Variant{first, last} {
		for i, b := range t.blocks {
			for index := range b.last + 1 {
				v := slices.Clone(base)
				for at := (branch{i, index}); at.block > 0; at = t.blocks[at.block].parent {
					v[at.block] = at.index
				}
				if key := fmt.Sprint(v); !seen[key] {
					seen[key], variants = true, append(variants, v)
				}
				if b.isLoop && b.isClosed && index == 0 {
					repeated := slices.Clone(v)
					repeated[i], variants = twice, append(variants, repeated)
				}
			}
		}
	}
	return variants
}

func (t *Template) takes(v Variant, at branch) bool {
	for ; at.block > 0; at = t.blocks[at.block].parent {
		if max(v[at.block], 0) != at.index {
			return false
		}
	}
	return true
}

// linesOf returns the lines in the order in which a variant prints or skips them.
func (t *Template) linesOf(v Variant) []line {
	body := branch{block: slices.Index(v, twice)}
	isInBody := func(l line) bool {
		at := l.branch
		for at.block > 0 && at != body {
			at = t.blocks[at.block].parent
		}
		return at == body
	}
	start := slices.IndexFunc(t.lines, isInBody)
	if start < 0 {
		return t.lines
	}
	end := start
	for end < len(t.lines) && isInBody(t.lines[end]) {
		end++
	}
	return slices.Concat(t.lines[:end], t.lines[start:])
}

// Covers reports whether each line of YAML is in one of the variants.
func (t *Template) Covers(variants []Variant) bool {
	return len(variants) > 0 && !slices.ContainsFunc(t.lines, func(l line) bool {
		return l.isContent() && !slices.ContainsFunc(variants, func(v Variant) bool { return t.takes(v, l.branch) })
	})
}

// logic returns what an edit must keep for the template to run as it did, and what no variant shows.
func (t *Template) logic() (facts []string) {
	for i, l := range t.lines {
		var next string
		if i+1 < len(t.lines) {
			next = t.lines[i+1].raw
		}
		isLogic := l.kind == control || !areBalanced(l.actions)
		for _, a := range l.actions {
			if isLogic || strings.Contains(a.text, "$") { // a variable has to be set before it is used
				facts = append(facts, a.text)
			}
		}
		// -}} swallows the indentation of the next line.
		if l.kind != plain && strings.HasSuffix(strings.TrimSpace(l.raw), "-}}") {
			facts = append(facts, fmt.Sprint("trims ", indentOf(next)))
		}
	}
	return facts
}
