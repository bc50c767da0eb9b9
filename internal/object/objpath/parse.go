package objpath

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxSegments bounds the length of a parsed path.
const MaxSegments = 100

// Parse reads a path as a Migration writes it.
func Parse(text string) (Path, error) {
	if text == "." {
		return Path{}, nil
	}
	path, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("bad path %.200q: %w", text, err)
	}
	return path, nil
}

// MustParse is Parse for a path that is part of the program.
func MustParse(text string) Path {
	path, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return path
}

func parse(rest string) (Path, error) {
	switch {
	case rest == "":
		return nil, errors.New("it is empty")
	case rest[0] == '.' || strings.HasPrefix(rest, "$."):
		return nil, errors.New("a path starts with a field's name, as in spec.replicas")
	}
	var path Path
	for rest != "" {
		var (
			segment Segment
			err     error
		)
		switch {
		case len(path) == MaxSegments:
			err = fmt.Errorf("it has more than %d parts", MaxSegments)
		case rest[0] == '[':
			segment, rest, err = bracket(rest[1:])
		case len(path) == 0:
			segment, rest, err = name(rest)
		case rest[0] == '.':
			segment, rest, err = name(rest[1:])
		default:
			err = errors.New(`expected "." or "[" after "]"`)
		}
		if err != nil {
			return nil, err
		}
		path = append(path, segment)
	}
	return path, nil
}

func name(text string) (Segment, string, error) {
	end := strings.IndexAny(text, ".[")
	if end < 0 {
		end = len(text)
	}
	word := text[:end]
	switch {
	case word == "":
		return Segment{}, "", errors.New(`expected a field's name after "."`)
	case word == "*":
		return Segment{}, "", errors.New("write [*] for every element or value")
	case strings.IndexFunc(word, needsQuotes) >= 0:
		return Segment{}, "", fmt.Errorf("write a key like this one in brackets: [%.200q]", word)
	}
	return Key(word), text[end:], nil
}

func bracket(text string) (Segment, string, error) {
	if rest, ok := strings.CutPrefix(text, "*]"); ok {
		return Segment{Kind: Every}, rest, nil
	}
	if text != "" && text[0] >= '0' && text[0] <= '9' {
		return Segment{}, "", errors.New("an element cannot be chosen by position: use [*], with at and when to choose")
	}
	quoted, err := strconv.QuotedPrefix(text)
	if err != nil || quoted[0] != '"' {
		return Segment{}, "", errors.New(`expected [*] or a key in double quotes, as in ["group.id"]`)
	}
	key, err := strconv.Unquote(quoted)
	rest, closed := strings.CutPrefix(text[len(quoted):], "]")
	if err != nil || !closed {
		return Segment{}, "", errors.New(`expected "]" after the quoted key`)
	}
	return Key(key), rest, nil
}

func needsQuotes(r rune) bool {
	return strings.ContainsRune(`.[]"'*\,`, r) || r == '$' || r == utf8.RuneError || unicode.IsSpace(r) || !unicode.IsPrint(r)
}
