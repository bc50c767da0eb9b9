package backup

import (
	"context"
	"crypto/sha256"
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

// Index finds the entries of one CRD's objects. It holds two numbers for each
// object and a few parts, and is safe for concurrent use.
type Index struct {
	run *Run
	crd string

	mu       sync.Mutex
	places   map[Key]place
	verified int // the last part of KindVerified
	// Objects are listed in the order in which they were backed up, so a small cache does.
	cache [4]cached
	next  int
}

// place holds the numbers of the parts with an object's original and latest entries.
type place struct{ original, latest int32 }

type cached struct {
	number  int
	entries map[Key]*Entry
}

// NewIndex returns an empty Index.
func NewIndex(run *Run, crd string) *Index {
	return &Index{run: run, crd: crd, places: map[Key]place{}}
}

// Note adds a part that was written before.
func (x *Index) Note(part *Part) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if part.Kind == KindVerified {
		x.verified = part.Number
	}
	for _, e := range part.Objects {
		key := KeyOf(e.Before)
		p := x.places[key]
		if p.latest = int32(part.Number); !e.Later {
			p.original = p.latest
		}
		x.places[key] = p
	}
}

// Add writes entries as one part.
func (x *Index) Add(ctx context.Context, entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	number, err := x.run.Add(ctx, Part{Kind: KindObjects, CRD: x.crd, Objects: entries})
	if err == nil {
		x.Note(&Part{Number: number, Objects: entries})
	}
	return err
}

// Len returns the number of objects that have an entry.
func (x *Index) Len() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.places)
}

// Latest returns a copy of an object's last entry, or nil. x may be nil.
func (x *Index) Latest(ctx context.Context, object *jsontree.Node) (*Entry, error) {
	return x.find(ctx, object, func(p place) int32 { return p.latest })
}

// Original returns a copy of the entry that a rollback goes to, or nil.
func (x *Index) Original(ctx context.Context, object *jsontree.Node) (*Entry, error) {
	return x.find(ctx, object, func(p place) int32 { return p.original })
}

func (x *Index) find(ctx context.Context, object *jsontree.Node, choose func(place) int32) (*Entry, error) {
	if x == nil {
		return nil, nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	key := KeyOf(object)
	number := int(choose(x.places[key]))
	if number == 0 {
		return nil, nil
	}
	entries, err := x.load(ctx, number)
	if err != nil {
		return nil, err
	}
	e := *entries[key]
	e.Before, e.After, e.Stored = e.Before.Clone(), e.After.Clone(), e.Stored.Clone()
	e.Made = number < x.verified
	return &e, nil
}

func (x *Index) load(ctx context.Context, number int) (map[Key]*Entry, error) {
	for _, c := range x.cache {
		if c.number == number {
			return c.entries, nil
		}
	}
	part, err := x.run.Read(ctx, number)
	if err != nil {
		return nil, err
	}
	entries := make(map[Key]*Entry, len(part.Objects))
	for i, e := range part.Objects {
		entries[KeyOf(e.Before)] = &part.Objects[i]
	}
	x.cache[x.next], x.next = cached{number, entries}, (x.next+1)%len(x.cache)
	return entries, nil
}
