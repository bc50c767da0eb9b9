package generate

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
)

// A pattern is a schema's regular expression. One that does not compile has
// nil fields and matches nothing, as on the API server.
type pattern struct {
	compiled *regexp.Regexp
	tree     *syntax.Regexp
}

// patterns caches by source: a pod template repeats the same few hundreds of times.
var patterns sync.Map

func compilePattern(source string) pattern {
	if cached, ok := patterns.Load(source); ok {
		if p, ok := cached.(pattern); ok {
			return p
		}
	}
	var p pattern
	if tree, err := syntax.Parse(source, syntax.Perl); err == nil {
		p = pattern{compiled: regexp.MustCompile(source), tree: tree}
	}
	patterns.Store(source, p)
	return p
}

func (p pattern) matches(s string) bool { return p.compiled != nil && p.compiled.MatchString(s) }

// matching returns a string that is likely to match source and to have at least minLength characters.
func (b *builder) matching(source string, minLength int) string {
	var out strings.Builder
	if tree := compilePattern(source).tree; tree != nil {
		b.expand(&out, tree, minLength)
	}
	return out.String()
}

func (b *builder) expand(out *strings.Builder, re *syntax.Regexp, minLength int) {
	switch re.Op {
	case syntax.OpLiteral:
		out.WriteString(string(re.Rune))
	case syntax.OpCharClass:
		if len(re.Rune) > 0 {
			out.WriteRune(b.fromClass(re.Rune))
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		out.WriteRune(b.fromClass([]rune{'a', 'z'}))
	case syntax.OpAlternate:
		b.expand(out, pick(b, re.Sub), minLength)
	case syntax.OpCapture, syntax.OpConcat:
		for _, sub := range re.Sub {
			b.expand(out, sub, minLength)
		}
	case syntax.OpQuest, syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		least, most := repeats(re)
		count := least + b.rand.IntN(3)
		for i := 0; i != most && (i < count || i < minLength && out.Len() < minLength); i++ {
			b.expand(out, re.Sub[0], minLength)
		}
	default:
		// Anchors and empty matches take no text.
	}
}

// repeats returns how often re may repeat its operand; most is -1 for no limit.
func repeats(re *syntax.Regexp) (least, most int) {
	switch re.Op {
	case syntax.OpQuest:
		return 0, 1
	case syntax.OpStar:
		return 0, -1
	case syntax.OpPlus:
		return 1, -1
	default:
		return re.Min, re.Max
	}
}

// fromClass picks from pairs of bounds, a printable ASCII character if there is one.
func (b *builder) fromClass(ranges []rune) rune {
	var printable []rune
	for i := 0; i < len(ranges); i += 2 {
		for r := max(ranges[i], '!'); r <= min(ranges[i+1], '~'); r++ {
			printable = append(printable, r)
		}
	}
	if len(printable) == 0 {
		return ranges[0]
	}
	return pick(b, printable)
}
