package journal

import (
	"context"
	"sync"
)

// batcher makes one write at a time, and gathers what comes meanwhile for the next. Its zero
// value is ready, and it is safe for concurrent use.
type batcher[T any] struct {
	writing sync.Mutex

	mu        sync.Mutex
	gathering *batch[T]
}

// writeBatch writes some items, and returns the number of the first part that it has made of them.
type writeBatch[T any] func(context.Context, []T) (number int, _ error)

// batch is written by whichever of its callers came first.
type batch[T any] struct {
	items  []T
	once   sync.Once
	number int
	err    error
	// givenUp is true if the context of the caller who wrote it has ended.
	givenUp bool
}

// add returns once items have been written, perhaps with others. place is that of the first among those.
func (b *batcher[T]) add(ctx context.Context, write writeBatch[T], items ...T) (number, place int, err error) {
	if b.writing.TryLock() {
		defer b.writing.Unlock()
		number, err = write(ctx, items)
		return number, 0, err
	}
	next, place := b.gather(items)
	next.once.Do(func() { b.writeGathered(ctx, write, next) })
	if next.err != nil && next.givenUp && ctx.Err() == nil {
		return b.add(ctx, write, items...)
	}
	return next.number, place, next.err
}

func (b *batcher[T]) gather(items []T) (_ *batch[T], place int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gathering == nil {
		b.gathering = &batch[T]{}
	}
	place = len(b.gathering.items)
	b.gathering.items = append(b.gathering.items, items...)
	return b.gathering, place
}

func (b *batcher[T]) writeGathered(ctx context.Context, write writeBatch[T], next *batch[T]) {
	b.writing.Lock()
	defer b.writing.Unlock()
	b.mu.Lock()
	b.gathering = nil
	b.mu.Unlock()
	next.number, next.err = write(ctx, next.items)
	next.givenUp = ctx.Err() != nil
}
