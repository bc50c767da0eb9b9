package convert

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/crdshift/crdshift/internal/input"
)

// StdinName is what messages call standard input.
const StdinName = "<stdin>"

// inFlight is how many files may wait for the disk, which syncs many at once far faster than one by one.
const inFlight = 64

// Files converts sources several at a time, and passes on their outcomes in
// order. stdin is the content of standard input. With write, changed files are
// replaced. It stops early only for ctx, and then still passes on all that it began.
func (c *Converter) Files(ctx context.Context, sources []Source, stdin []byte, write bool, each func(File)) error {
	outcomes, cores := make(chan chan File, inFlight), make(chan struct{}, runtime.GOMAXPROCS(0))
	go func() {
		defer close(outcomes)
		for _, s := range sources {
			if ctx.Err() != nil {
				return
			}
			outcome := make(chan File, 1)
			outcomes <- outcome
			cores <- struct{}{}
			go func() {
				f, encoding := c.file(s, stdin)
				<-cores
				if write && f.Changed {
					if err := replace(s, f, encoding); err != nil {
						f.fail(Failed, 0, err)
						f.settle()
					}
				}
				outcome <- f
			}()
		}
	}()
	for outcome := range outcomes {
		each(<-outcome)
	}
	return ctx.Err()
}

func (c *Converter) file(s Source, stdin []byte) (File, input.Encoding) {
	if s.fault != nil {
		return File{Name: s.Name, Notes: []Note{*s.fault}}, input.Encoding{}
	}
	var text []byte
	var encoding input.Encoding
	var err error
	if s.Name == Stdin {
		s.Name = StdinName
		text, encoding, err = input.Decode(s.Name, stdin)
	} else {
		text, encoding, err = readText(s.Name)
	}
	if err != nil {
		f := File{Name: s.Name}
		f.fail(Unreadable, 0, err)
		return f, encoding
	}
	return c.Text(s.Name, text, s.role), encoding
}

func readText(name string) ([]byte, input.Encoding, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, input.Encoding{}, err
	}
	defer file.Close()
	data, err := input.ReadAll(name, file)
	if err != nil {
		return nil, input.Encoding{}, err
	}
	return input.Decode(name, data)
}

// replace renames a new file over the old one, so that a reader or a crash finds either whole.
func replace(s Source, f File, encoding input.Encoding) (err error) {
	if s.outside {
		return errors.New("not written, since the link leads out of the tree: name " + s.real + " itself to convert it")
	}
	info, err := os.Lstat(s.real)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("not written, since it is not a regular file")
	}
	data, err := encoding.Encode(f.After)
	if err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(s.real), ".crdshift-*")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(temp.Name())
		}
	}()
	_, err = temp.Write(data)
	keepOwner(temp, info)
	if err = errors.Join(err, temp.Chmod(info.Mode()), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if now, _, err := readText(s.real); err != nil || !bytes.Equal(now, f.Before) {
		return errors.New("not written, since something else changed it meanwhile: run the command again")
	}
	return os.Rename(temp.Name(), s.real)
}
