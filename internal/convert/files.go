package convert

import (
	"context"
	"runtime"

	"github.com/crdshift/crdshift/internal/files/input"
)

// StdinName is what messages call standard input.
const StdinName = "<stdin>"

// inFlight is how many files may wait for the disk, which syncs many at once far faster than one by one.
const inFlight = 64

// Files converts sources several at a time, and passes on their outcomes in
// order. stdin is the content of standard input. With write, changed files are
// replaced. It stops early only for ctx, and then still passes on all that it began.
func (c *Converter) Files(ctx context.Context, sources []Source, stdin []byte, write bool, each func(File)) error {
	members := c.convertTrees(ctx, sources)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	outcomes, cores := make(chan chan File, inFlight), make(chan struct{}, runtime.GOMAXPROCS(0))
	go func() {
		defer close(outcomes)
		begun := map[*group]bool{}
		for _, s := range sources {
			m := members[s.real]
			if ctx.Err() != nil && (m == nil || !begun[m.group]) {
				continue
			}
			isConverted := m != nil
			if !isConverted {
				m = &member{source: s}
				m.group = &group{members: []*member{m}}
			} else {
				begun[m.group] = true
			}
			outcome := make(chan File, 1)
			outcomes <- outcome
			cores <- struct{}{}
			go func() {
				if !isConverted {
					m.File = c.file(s, s.role(), stdin)
				}
				<-cores
				if write {
					m.group.written.Do(m.group.write)
				}
				outcome <- m.File
			}()
		}
	}()
	for outcome := range outcomes {
		each(<-outcome)
	}
	return ctx.Err()
}

func (c *Converter) file(s Source, role Role, stdin []byte) File {
	var text []byte
	var encoding input.Encoding
	var err error
	switch {
	case s.fault != nil:
		return File{Name: s.Name, Notes: []Note{*s.fault}}
	case s.isForeign:
		return c.search(s.Name)
	case s.Name == Stdin:
		s.Name = StdinName
		text, encoding, err = input.Decode(s.Name, stdin)
	default:
		text, encoding, err = input.ReadText(s.Name)
	}
	if err != nil {
		f := File{Name: s.Name}
		f.fail(Unreadable, 0, err)
		return f
	}
	f := c.Text(s.Name, text, role)
	f.encoding = encoding
	return f
}
