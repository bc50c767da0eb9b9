package journal

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Key stands for an object's UID, in a form that holds no pointer.
type Key [12]byte

// KeyOf returns the Key of an object.
func KeyOf(object *jsontree.Node) Key {
	sum := sha256.Sum256([]byte(object.Get("metadata", "uid").Text()))
	return Key(sum[:len(Key{})])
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
	state    State
	notes    map[Key]Note
	// unsaved holds the parts that the store has refused. Their numbers are below zero.
	unsaved []map[Key]*Entry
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
	return &Index{run: run, crd: crd, first: map[Key]int32{}, later: map[Key][]int32{}, notes: map[Key]Note{}}
}

// Note adds a part that has been written.
func (x *Index) Note(part *Part) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch part.Kind {
	case KindVerified:
		x.verified, x.state = part.Number, State{Verified: true}
	case KindRestored:
		x.state = State{Verified: x.state.Verified, Restored: true}
	case KindReplaced:
		x.state.Replaced, x.state.Unreviewed, x.state.Restored = true, true, false
		x.state.ReplacedAt = part.Generation
	case KindNotes:
		x.state.Unreviewed = x.state.Unreviewed && !part.Reviewed
	default:
	}
	for _, note := range part.Notes {
		x.notes[KeyOf(note.Object)] = Note{Unwritten: note.Unwritten, Doubt: note.Doubt}
	}
	for _, e := range part.Objects {
		key := KeyOf(e.Before)
		delete(x.notes, key)
		if _, known := x.first[key]; known && e.Later {
			x.later[key] = append(x.later[key], int32(part.Number))
			continue
		}
		x.first[key] = int32(part.Number)
		delete(x.later, key)
	}
}

// Add writes entries. Those of callers who wait for an earlier write go into one part, so that
// many conflicts do not make as many Secrets.
func (x *Index) Add(ctx context.Context, entries ...*Entry) error {
	if len(entries) == 0 {
		return nil
	}
	_, _, err := x.entries.add(ctx, x.write, entries...)
	return err
}

func (x *Index) write(ctx context.Context, entries []*Entry) (int, error) {
	return 0, x.AddPart(ctx, partOf(entries))
}

func partOf(entries []*Entry) Part {
	part := Part{Kind: KindObjects, Held: PrintPaths(entries[0].Held)}
	for _, e := range entries {
		part.Objects = append(part.Objects, *e)
	}
	return part
}

// AddPart writes a part about the Index's CRD.
func (x *Index) AddPart(ctx context.Context, part Part) (err error) {
	part.CRD = x.crd
	if part.Number, err = x.run.Add(ctx, part); err == nil {
		x.Note(&part)
	}
	return err
}

// Remember is Add for this process alone. It is for entries that a resumed run can do without.
func (x *Index) Remember(entries ...*Entry) {
	part, copies := partOf(entries), map[Key]*Entry{}
	for _, e := range entries {
		copies[KeyOf(e.Before)] = e.clone()
	}
	x.mu.Lock()
	x.unsaved = append(x.unsaved, copies)
	part.Number = -len(x.unsaved)
	x.mu.Unlock()
	x.Note(&part)
}

func (e Entry) clone() *Entry {
	e.Before, e.After, e.Stored = e.Before.Clone(), e.After.Clone(), e.Stored.Clone()
	return &e
}

// State returns what the journal says of the whole kind.
func (x *Index) State() State {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.state
}

// History returns copies of an object's entries.
func (x *Index) History(ctx context.Context, object *jsontree.Node) (History, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	key, history := KeyOf(object), History{State: x.state}
	var numbers []int32
	if first, known := x.first[key]; known {
		numbers = append([]int32{first}, x.later[key]...)
	}
	for _, number := range numbers {
		entries, err := x.load(ctx, int(number))
		if err != nil {
			return history, err
		}
		e := entries[key].clone()
		e.Made = number > 0 && int(number) < x.verified
		history = history.With(e)
	}
	history.Note = x.notes[key]
	return history, nil
}

func (x *Index) load(ctx context.Context, number int) (map[Key]*Entry, error) {
	if number < 0 {
		return x.unsaved[-number-1], nil
	}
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
