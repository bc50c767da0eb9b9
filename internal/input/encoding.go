package input

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxSize is the most bytes that one file may hold, before and after unzipping.
const MaxSize = 64 << 20

const bom = "\uFEFF"

// Encoding is how a file's text was stored.
type Encoding struct {
	Gzip bool
	BOM  bool
	// UTF16 is the byte order of a UTF-16 file, and nil for UTF-8.
	UTF16 binary.ByteOrder
}

// ReadAll reads r to its end, and refuses more than MaxSize.
func ReadAll(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, &Error{File: name, Cause: err.Error()}
	}
	if len(data) > MaxSize {
		return nil, tooLarge(name)
	}
	return data, nil
}

func tooLarge(name string) error {
	return &Error{File: name, Cause: fmt.Sprintf("holds more than %d MiB: split it into several files", MaxSize>>20)}
}

// Decode returns a file's text as UTF-8 with no byte order mark. Line ends stay as they are.
func Decode(name string, data []byte) ([]byte, Encoding, error) {
	var enc Encoding
	if len(data) > MaxSize {
		return nil, enc, tooLarge(name)
	}
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		enc.Gzip = true
		r, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, enc, &Error{File: name, Cause: "damaged gzip data: " + err.Error()}
		}
		if data, err = ReadAll(name, r); err != nil {
			return nil, enc, err
		}
	}
	if bytes.HasPrefix(data, []byte{0xff, 0xfe, 0, 0}) || bytes.HasPrefix(data, []byte{0, 0, 0xfe, 0xff}) {
		return nil, enc, &Error{File: name, Cause: "is UTF-32, which kubectl cannot read: save it as UTF-8"}
	}
	if enc.UTF16 = utf16Order(data); enc.UTF16 != nil {
		var ok bool
		if data, ok = fromUTF16(data, enc.UTF16); !ok {
			return nil, enc, &Error{File: name, Line: countLines(data) + 1, Cause: "damaged UTF-16 text: save the file as UTF-8"}
		}
	}
	data, enc.BOM = bytes.CutPrefix(data, []byte(bom))
	if !utf8.Valid(data) {
		at := firstInvalid(data)
		return nil, enc, &Error{File: name, Line: countLines(data[:at]) + 1,
			Cause: fmt.Sprintf("byte 0x%02X is not UTF-8 (is the file Latin-1 or Windows-1252?): save it as UTF-8", data[at])}
	}
	return data, enc, nil
}

// Encode stores text as the file was stored. It is the inverse of Decode, but
// for the choices of a compressor.
func (e Encoding) Encode(text []byte) ([]byte, error) {
	if e.BOM {
		text = append([]byte(bom), text...)
	}
	if e.UTF16 != nil {
		units := utf16.Encode(bytes.Runes(text))
		text = make([]byte, 2*len(units))
		for i, unit := range units {
			e.UTF16.PutUint16(text[2*i:], unit)
		}
	}
	if !e.Gzip {
		return text, nil
	}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write(text); err != nil {
		return nil, err
	}
	err := w.Close()
	return zipped.Bytes(), err
}

// utf16Order knows UTF-16 by its byte order mark or, as YAML does, by the zero half of its first character.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// fromUTF16 returns the text up to the first fault, and whether there was none.
func fromUTF16(data []byte, order binary.ByteOrder) ([]byte, bool) {
	text := make([]byte, 0, len(data)/2)
	for ; len(data) >= 2; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			if len(data) < 4 {
				return text, false
			}
			data = data[2:]
			if r = utf16.DecodeRune(r, rune(order.Uint16(data))); r == utf8.RuneError {
				return text, false
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return text, len(data) == 0
}

func firstInvalid(data []byte) int {
	at := 0
	for at < len(data) {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		at += size
	}
	return at
}
