package journal

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/crdshift/crdshift/internal/jsontree"
)

// Key stands for an object's UID, in a form that holds no pointer.
type Key [12]byte

// KeyOf returns the Key of an object.
func KeyOf(object *jsontree.Node) Key {
	sum := sha256.Sum256([]byte(object.Get("metadata", "uid").Text()))
	return Key(sum[:len(Key{})])
}

// History is what a backup has of one object.
type History struct {
	// Entries go from the one that a rollback restores to the latest.
	Entries []*Entry
	// Verified is true once the run has verified all objects of the kind.
	Verified bool
}

// Latest returns the last entry, or nil.
func (h History) Latest() *Entry {
	if len(h.Entries) == 0 {
		return nil
	}
	return h.Entries[len(h.Entries)-1]
}

// SplitUndoing returns the history without the entries of rollbacks, and the last of those, or nil.
func (h History) SplitUndoing() (_ History, undoing *Entry) {
	if latest := h.Latest(); latest != nil && latest.Undoes {
		undoing = latest
	}
	h.Entries = slices.DeleteFunc(slices.Clone(h.Entries), func(e *Entry) bool { return e.Undoes })
	return h, undoing
}

// With returns the history after one more entry.
func (h History) With(e *Entry) History {
	if !e.Later {
		h.Entries = nil
	}
	h.Entries = append(slices.Clip(h.Entries), e)
	return h
}

// Index finds the entries of one CRD's objects. It holds a number for each entry
// and a few parts, and is safe for concurrent use.
type Index struct {
	run *Run
	crd string

	mu sync.Mutex
	// first holds the number of the part with an object's first entry, and later the rest,
	// which few objects have.
	first    map[Key]int32
	later    map[Key][]int32
	verified int // the last part of KindVerified
	// Objects are listed in the order in which they were backed up, so a small cache
	// does. The part that was used last comes first.
	cache []cached

	entries batcher[*Entry]
}

const cachedParts = 4

type cached struct {
	number  int
	entries map[Key]*Entry
}

// NewIndex returns an empty Index.
func NewIndex(run *Run, crd string) *Index {
	return &Index{run: run, crd: crd, first: map[Key]int32{}, later: map[Key][]int32{}}
}

// Note adds a part that has been written.
func (x *Index) Note(part *Part) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if part.Kind == KindVerified {
		x.verified = part.Number
	}
	for _, e := range part.Objects {
		key := KeyOf(e.Before)
		if _, known := x.first[key]; known && e.Later {
			x.later[key] = append(x.later[key], int32(part.Number))
			continue
		}
		x.first[key] = int32(part.Number)
		delete(x.later, key)
	}
}

// Add writes entries, and sets their Number. Those of callers who wait for an earlier
// write go into one part, so that many conflicts do not make as many Secrets.
func (x *Index) Add(ctx context.Context, entries ...*Entry) error {
	if len(entries) == 0 {
		return nil
	}
	number, _, err := x.entries.add(ctx, x.write, entries...)
	for _, e := range entries {
		e.Number = number
	}
	return err
}

func (x *Index) write(ctx context.Context, entries []*Entry) (number int, err error) {
	part := Part{Kind: KindObjects, CRD: x.crd}
	for _, e := range entries {
		part.Objects = append(part.Objects, *e)
	}
	if part.Number, err = x.run.Add(ctx, part); err == nil {
		x.Note(&part)
	}
	return part.Number, err
}

// AddVerified notes in the backup that every change so far has been made.
func (x *Index) AddVerified(ctx context.Context) error {
	number, err := x.run.Add(ctx, Part{Kind: KindVerified, CRD: x.crd})
	if err == nil {
		x.Note(&Part{Kind: KindVerified, Number: number})
	}
	return err
}

// Verified is History.Verified for any object.
func (x *Index) Verified() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.verified > 0
}

// Len returns the number of objects that have an entry.
func (x *Index) Len() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.first)
}

// History returns copies of an object's entries.
func (x *Index) History(ctx context.Context, object *jsontree.Node) (History, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	key, history := KeyOf(object), History{Verified: x.verified > 0}
	first, known := x.first[key]
	if !known {
		return history, nil
	}
	for _, number := range append([]int32{first}, x.later[key]...) {
		entries, err := x.load(ctx, int(number))
		if err != nil {
			return history, err
		}
		e := *entries[key]
		e.Before, e.After, e.Stored = e.Before.Clone(), e.After.Clone(), e.Stored.Clone()
		e.Number, e.Made = int(number), int(number) < x.verified
		history.Entries = append(history.Entries, &e)
	}
	return history, nil
}

func (x *Index) load(ctx context.Context, number int) (map[Key]*Entry, error) {
	found := cached{number: number}
	if i := slices.IndexFunc(x.cache, func(c cached) bool { return c.number == number }); i >= 0 {
		found = x.cache[i]
		x.cache = slices.Delete(x.cache, i, i+1)
	} else {
		part, err := x.run.Read(ctx, number)
		if err != nil {
			return nil, err
		}
		found.entries = make(map[Key]*Entry, len(part.Objects))
		for i, e := range part.Objects {
			found.entries[KeyOf(e.Before)] = &part.Objects[i]
		}
	}
	x.cache = slices.Insert(x.cache[:min(len(x.cache), cachedParts-1)], 0, found)
	return found.entries, nil
}
