package journal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Dir is a Store of files that only their owner can read: DIR/RUN/PART.json.gz.
type Dir string

const extension = ".json.gz"

// runName keeps Prune away from whatever else the directory holds.
var runName = regexp.MustCompile(`^\d{8}-\d{9}-[a-z0-9]{4}$`)

func (d Dir) String() string { return string(d) }

// draftPrefix starts the name of a file that is still being written.
const draftPrefix = ".part-"

// put asks for permission only once its draft exists. A later writer deletes that, so a paused one has nothing to rename.
func (d Dir) put(ctx context.Context, run string, parts group, mayWrite permission) error {
	if err := d.removeDrafts(run); err != nil {
		return err
	}
	for _, part := range parts {
		if err := d.write(run, part.name+extension, part.data, func() error { return mayWrite(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

func (d Dir) removeDrafts(run string) error {
	dir := filepath.Join(string(d), run)
	files, _ := os.ReadDir(dir) // the first part has yet to create it
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), draftPrefix) {
			continue
		}
		if err := os.RemoveAll(filepath.Join(dir, file.Name())); err != nil {
			return err
		}
	}
	return nil
}

// write makes a draft, and gives it the name if mayRename allows that.
func (d Dir) write(folder, name string, data []byte, mayRename func() error) error {
	dir := filepath.Join(string(d), folder)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, draftPrefix)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close(), mayRename()); err == nil {
		err = os.Rename(file.Name(), filepath.Join(dir, name))
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	for _, path := range []string{dir, string(d)} {
		if parent, err := os.Open(path); err == nil {
			_ = parent.Sync() // Windows cannot sync a directory
			_ = parent.Close()
		}
	}
	return nil
}

// get reads only the part that is asked for: each has a file of its own.
func (d Dir) get(_ context.Context, run, _, name string) (group, error) {
	data, err := os.ReadFile(filepath.Join(string(d), run, name+extension))
	return group{{name, data}}, err
}

func (d Dir) list(context.Context) (map[string][][]string, error) {
	runs, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := map[string][][]string{}
	for _, run := range runs {
		if !runName.MatchString(run.Name()) {
			continue
		}
		files, err := os.ReadDir(filepath.Join(string(d), run.Name()))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if name, ok := strings.CutSuffix(file.Name(), extension); ok && number(name) > 0 {
				names[run.Name()] = append(names[run.Name()], []string{name})
			}
		}
	}
	return names, nil
}

func (d Dir) remove(_ context.Context, run string) error {
	return os.RemoveAll(filepath.Join(string(d), run))
}

// Check tries a file in the nearest directory that exists.
func (d Dir) Check(context.Context) error {
	dir := filepath.Clean(string(d))
	for _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	file, err := os.CreateTemp(dir, ".crdshift-*")
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}
