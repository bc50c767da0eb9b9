package input

import "bytes"

// Part is the text between two document separators. As in kubectl, each is
// parsed by itself, so an anchor is not seen in the next.
type Part struct {
	Text   []byte
	Offset int // of Text in the file's text
	Line   int // of Text's first line
}

// Split cuts text at its `---` lines, which belong to no part unless they hold
// the start of a document. Parts with no content are left out.
func Split(text []byte) []Part {
	var parts []Part
	part, content := Part{Line: 1}, false
	finish := func(end int) {
		if content {
			part.Text = text[part.Offset:end]
			parts = append(parts, part)
		}
	}
	for at, number := 0, 1; at < len(text); number++ {
		next := nextLine(text, at)
		// Files joined by cat have a byte order mark at each seam.
		line := bytes.TrimPrefix(text[at:next], []byte(bom))
		start := next - len(line)
		rest, isSeparator := cutMarker(line, "---")
		if !isSeparator {
			rest, isSeparator = cutMarker(line, "...")
		}
		switch {
		case isSeparator && isBlank(rest):
			finish(at)
			part, content = Part{Offset: next, Line: number + 1}, false
		case isSeparator:
			finish(at)
			part, content = Part{Offset: start, Line: number}, true
		case !content:
			if start > at {
				part = Part{Offset: start, Line: number}
			}
			content = !isBlank(line) && !bytes.HasPrefix(line, []byte("%YAML"))
		}
		at = next
	}
	finish(len(text))
	return parts
}

func cutMarker(line []byte, marker string) ([]byte, bool) {
	rest, found := bytes.CutPrefix(line, []byte(marker))
	return rest, found && (len(rest) == 0 || bytes.ContainsAny(rest[:1], " \t\r\n#"))
}

// isBlank reports whether a line holds no more than a comment.
func isBlank(line []byte) bool {
	line = bytes.TrimLeft(line, " \t\r\n")
	return len(line) == 0 || line[0] == '#'
}

// nextLine returns the start of the line after the one that holds at.
func nextLine(text []byte, at int) int {
	for ; at < len(text); at++ {
		if text[at] == '\n' || text[at] == '\r' && (at+1 == len(text) || text[at+1] != '\n') {
			return at + 1
		}
	}
	return at
}

// countLines counts line ends of every kind.
func countLines(text []byte) int {
	return bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}
