package input

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"testing/fstest"
)

// The limits on one archive, with those inside it. Each file that is read also has MaxSize.
const (
	maxUnpacked = 1 << 30
	maxKept     = 4 * MaxSize
	maxEntries  = 500_000
	maxNesting  = 8
)

// IsArchive reports whether a file is named as a gzipped tar.
func IsArchive(name string) bool {
	return strings.HasSuffix(strings.ToLower(name), ".tgz") || strings.HasSuffix(strings.ToLower(name), ".tar.gz")
}

// Unpack returns the wanted files of an archive, in memory. One inside it becomes a directory of its name.
func Unpack(name string, r io.Reader, isWanted func(file string) bool) (fstest.MapFS, error) {
	u := &unpacker{files: fstest.MapFS{}, isWanted: isWanted}
	if err := u.unpack(".", r, 0); err != nil {
		return nil, &Error{File: name, Cause: err.Error()}
	}
	return u.files, nil
}

type unpacker struct {
	files                   fstest.MapFS
	isWanted                func(string) bool
	unpacked, kept, entries int64
}

func (u *unpacker) unpack(dir string, r io.Reader, nesting int) error {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("not a gzipped tar: %w", err)
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.CopyN(io.Discard, unzipped, MaxSize) // up to the checksum
			if errors.Is(err, io.EOF) {
				return nil
			}
		}
		if header == nil || err != nil {
			return fmt.Errorf("damaged archive: %w", cmp.Or(err, errors.New("there is more after its end")))
		}
		if err := u.add(path.Join(dir, path.Clean("/"+header.Name)), header, archive, nesting); err != nil {
			return err
		}
	}
}

func (u *unpacker) add(name string, header *tar.Header, r io.Reader, nesting int) error {
	u.entries, u.unpacked = u.entries+1, u.unpacked+min(header.Size, maxUnpacked+1)
	switch {
	case u.entries > maxEntries || u.unpacked > maxUnpacked || nesting > maxNesting:
		return fmt.Errorf("holds more than %d files, %d MiB, or archives %d deep", maxEntries, maxUnpacked>>20, maxNesting)
	case header.Typeflag != tar.TypeReg:
		return nil
	case IsArchive(name):
		return u.unpack(name, r, nesting+1)
	case !u.isWanted(name):
		return nil
	case header.Size > MaxSize:
		return tooLarge(name)
	}
	if u.kept += header.Size; u.kept > maxKept {
		return fmt.Errorf("holds more than %d MiB to read: unpack it, and give the part that is needed", maxKept>>20)
	}
	data, err := ReadAll(name, r)
	u.files[name] = &fstest.MapFile{Data: data}
	return err
}
