package convert

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/crdshift/crdshift/internal/files/input"
)

// group holds files that are written together or not at all.
type group struct {
	members []*member
	written sync.Once
}

// write makes every new file beside its old one before it renames any. So a full
// disk or a read-only directory changes nothing, and a reader or a crash finds each file whole.
func (g *group) write() {
	changed := slices.DeleteFunc(slices.Clone(g.members), func(m *member) bool { return !m.Changed })
	var staged []string
	giveUp := func(culprit *member, err error, written int) {
		for _, name := range staged[written:] {
			_ = os.Remove(name)
		}
		culprit.fail(Failed, 0, err)
		for i, m := range changed {
			if i < written && m.restore() != nil {
				m.fail(Manual, 0, fmt.Errorf("this file was converted, and %s, which belongs with it, was not", culprit.Name))
			} else if m != culprit {
				m.hold(fmt.Sprintf("it belongs with %s, which could not be written", culprit.Name))
			}
		}
		culprit.settle()
	}
	for _, m := range changed {
		name, err := m.stage(m.After)
		if err != nil {
			giveUp(m, err, 0)
			return
		}
		staged = append(staged, name)
	}
	for i, m := range changed {
		if err := m.commit(staged[i], m.Before); err != nil {
			giveUp(m, err, i)
			return
		}
	}
}

// stage writes text to a new file beside the member's, and returns its name.
func (m *member) stage(text []byte) (string, error) {
	real := m.source.real
	if m.source.outside {
		return "", errors.New("not written, since the link leads out of the tree: name " + real + " itself to convert it")
	}
	info, err := os.Lstat(real)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("not written, since it is not a regular file")
	}
	data, err := m.encoding.Encode(text)
	if err != nil {
		return "", err
	}
	temp, err := os.CreateTemp(filepath.Dir(real), ".crdshift-*")
	if err != nil {
		return "", err
	}
	_, err = temp.Write(data)
	keepOwner(temp, info)
	if err = errors.Join(err, temp.Chmod(info.Mode()), temp.Sync(), temp.Close()); err != nil {
		_ = os.Remove(temp.Name())
	}
	return temp.Name(), err
}

// commit renames a staged file over the member's, if that still has the expected text.
func (m *member) commit(staged string, expected []byte) error {
	if now, _, err := input.ReadText(m.source.real); err != nil || !bytes.Equal(now, expected) {
		return errors.New("not written, since something else changed it meanwhile: run the command again")
	}
	return os.Rename(staged, m.source.real)
}

// restore takes back a commit.
func (m *member) restore() error {
	staged, err := m.stage(m.Before)
	if err != nil {
		return err
	}
	if err = m.commit(staged, m.After); err != nil {
		_ = os.Remove(staged)
	}
	return err
}
