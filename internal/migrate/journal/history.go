package journal

import (
	"slices"
)

// History is what a journal has of one object.
type History struct {
	// Entries are those of the upgrade, and Undoing those of its rollback. The latest comes last.
	Entries, Undoing []*Entry
	// Note is the zero value if there is none, or an entry has come since.
	Note Note
	State
}

// State is what a journal says of all objects of a kind.
type State struct {
	// Verified is true once the upgrade is done with them, and Restored once its rollback is.
	Verified, Restored bool
	// Replaced is true if someone else's CRD has stood since the run began or was verified.
	// Unreviewed is true until the objects that were written meanwhile have their notes.
	Replaced, Unreviewed bool
	// ReplacedAt is the generation of the last such CRD, or zero.
	ReplacedAt int64
}

// Latest returns the upgrade's last entry, or nil.
func (h History) Latest() *Entry {
	if len(h.Entries) == 0 {
		return nil
	}
	return h.Entries[len(h.Entries)-1]
}

// With returns the history after one more entry.
func (h History) With(e *Entry) History {
	h.Note = Note{}
	switch {
	case e.Undoes:
		h.Undoing = append(slices.Clip(h.Undoing), e)
	case e.Later:
		h.Entries = append(slices.Clip(h.Entries), e)
	default:
		h.Entries = []*Entry{e}
	}
	return h
}
