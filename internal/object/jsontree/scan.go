package jsontree

import (
	"encoding/binary"
	"math/bits"
)

// The functions here check JSON without building anything. Each takes the offset
// of a token and returns the offset after it, or the complement (^) of the offset
// of the first bad byte.

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\n' || b[i] == '\t' || b[i] == '\r') {
		i++
	}
	return i
}

// skipValue allows room more levels of nesting.
func skipValue(b []byte, i, room int) int {
	if i >= len(b) {
		return ^i
	}
	switch b[i] {
	case '"':
		return skipString(b, i)
	case '{':
		return skipContainer(b, i, room, '}')
	case '[':
		return skipContainer(b, i, room, ']')
	case 't':
		return skipWord(b, i, "true")
	case 'f':
		return skipWord(b, i, "false")
	case 'n':
		return skipWord(b, i, "null")
	}
	return skipNumber(b, i)
}

func skipContainer(b []byte, i, room int, closer byte) int {
	if room == 0 {
		return ^i
	}
	if i = skipSpace(b, i+1); i < len(b) && b[i] == closer {
		return i + 1
	}
	for {
		if closer == '}' {
			if i >= len(b) || b[i] != '"' {
				return ^i
			}
			if i = skipString(b, i); i < 0 {
				return i
			}
			if i = skipSpace(b, i); i >= len(b) || b[i] != ':' {
				return ^i
			}
			i = skipSpace(b, i+1)
		}
		if i < len(b) && b[i] == '"' {
			i = skipString(b, i)
		} else {
			i = skipValue(b, i, room-1)
		}
		if i < 0 {
			return i
		}
		i = skipSpace(b, i)
		switch {
		case i >= len(b):
			return ^i
		case b[i] == ',':
			i = skipSpace(b, i+1)
		case b[i] == closer:
			return i + 1
		default:
			return ^i
		}
	}
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

func skipString(b []byte, i int) int {
	for i++; ; {
		// Eight bytes at a time, up to the first quote, backslash or control character.
		for i+8 <= len(b) {
			w := binary.LittleEndian.Uint64(b[i:])
			quote, backslash := w^(lowBits*'"'), w^(lowBits*'\\')
			stop := ((quote - lowBits) | (backslash - lowBits) | (w - lowBits*' ')) &^ w & highBits
			if stop != 0 {
				i += bits.TrailingZeros64(stop) / 8
				break
			}
			i += 8
		}
		switch {
		case i >= len(b):
			return ^i
		case b[i] == '"':
			return i + 1
		case b[i] == '\\':
			if i = skipEscape(b, i+1); i < 0 {
				return i
			}
		case b[i] < ' ':
			return ^i
		default:
			i++
		}
	}
}

func skipEscape(b []byte, i int) int {
	if i >= len(b) {
		return ^i
	}
	switch b[i] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 1
	case 'u':
		for j := i + 1; j < i+5; j++ {
			if j >= len(b) || !isDigit(b[j]) && (b[j]|0x20 < 'a' || b[j]|0x20 > 'f') {
				return ^j
			}
		}
		return i + 5
	}
	return ^i
}

func skipWord(b []byte, i int, word string) int {
	if end := i + len(word); end <= len(b) && string(b[i:end]) == word {
		return end
	}
	return ^i
}

func skipNumber(b []byte, i int) int {
	if b[i] == '-' {
		i++
	}
	if i < len(b) && b[i] == '0' {
		i++
	} else if i = skipDigits(b, i); i < 0 {
		return i
	}
	if i < len(b) && b[i] == '.' {
		if i = skipDigits(b, i+1); i < 0 {
			return i
		}
	}
	if i < len(b) && b[i]|0x20 == 'e' {
		if i++; i < len(b) && (b[i] == '+' || b[i] == '-') {
			i++
		}
		return skipDigits(b, i)
	}
	return i
}

func skipDigits(b []byte, i int) int {
	start := i
	for i < len(b) && isDigit(b[i]) {
		i++
	}
	if i == start {
		return ^i
	}
	return i
}

func isDigit(c byte) bool { return c-'0' < 10 }
