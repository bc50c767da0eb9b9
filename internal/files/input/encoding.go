package input

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/url"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most bytes that one file may hold, before and after unzipping.
const MaxSize = 64 << 20

const bom = "\uFEFF"

// Encoding is how a file's text was stored.
type Encoding struct {
	Gzip bool
	// BOM is the byte order mark that it started with, if any.
	BOM string
}

// marked holds the encoding that writes each byte order mark.
var marked = map[string]encoding.Encoding{
	bom:        unicode.UTF8BOM,
	"\xff\xfe": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"\xfe\xff": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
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

// ReadText reads and decodes a file.
func ReadText(name string) ([]byte, Encoding, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, Encoding{}, err
	}
	defer file.Close()
	data, err := ReadAll(name, file)
	if err != nil {
		return nil, Encoding{}, err
	}
	return Decode(name, data)
}

func tooLarge(name string) error {
	return &Error{File: name, Cause: fmt.Sprintf("holds more than %d MiB: split it into several files", MaxSize>>20)}
}

// Decode returns a file's text as UTF-8 with no byte order mark. As for kubectl, it is UTF-8 unless
// such a mark says UTF-16. Line ends stay as they are.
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
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return nil, enc, &Error{File: name, Line: countLines(text) + 1, Cause: "this line is not UTF-8: save the file as UTF-8"}
	}
	if before, _, found := bytes.Cut(text, []byte{0}); found {
		return nil, enc, &Error{File: name, Line: countLines(before) + 1, Cause: "this line has a NUL byte, which neither YAML nor JSON allows: save the file as UTF-8"}
	}
	for mark := range marked {
		if bytes.HasPrefix(data, []byte(mark)) {
			enc.BOM = mark
		}
	}
	return text, enc, nil
}

// Encode stores text as the file was stored. It is the inverse of Decode, but
// for the choices of a compressor.
func (e Encoding) Encode(text []byte) (_ []byte, err error) {
	if e.BOM != "" {
		if text, err = marked[e.BOM].NewEncoder().Bytes(text); err != nil {
			return nil, err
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
	err = w.Close()
	return zipped.Bytes(), err
}

// CopyComment, in the header of a gzipped file, says that the header's name is the path of the file that it is a copy of.
const CopyComment = "a copy for a pod"

// originOf returns the path by which people know a file.
func originOf(name string, data []byte) string {
	if r, err := gzip.NewReader(bytes.NewReader(data)); err == nil && r.Comment == CopyComment {
		if origin, err := url.PathUnescape(r.Name); err == nil {
			return origin
		}
	}
	return name
}
