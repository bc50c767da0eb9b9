package jsontree

import "strings"

// Stored digests have been taken of both spellings here, so neither can change.

// AppendString appends s as a JSON string. Of the control characters, only the line feed has a short escape.
func AppendString(dst []byte, s string) []byte { return appendQuoted(dst, s, "\n") }

// AppendReadableString is AppendString with short escapes for the tab and the carriage return too.
func AppendReadableString(dst []byte, s string) []byte { return appendQuoted(dst, s, "\n\t\r") }

var escapeLetters = [' ']byte{'\n': 'n', '\t': 't', '\r': 'r'}

func appendQuoted(dst []byte, s, short string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, s[start:i]...)
		start = i + 1
		switch {
		case c >= ' ':
			dst = append(dst, '\\', c)
		case strings.IndexByte(short, c) >= 0:
			dst = append(dst, '\\', escapeLetters[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, s[start:]...), '"')
}
