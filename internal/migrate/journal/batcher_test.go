package journal

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"
)

// gathered returns the number of items that wait for the next write.
func (b *batcher[T]) gathered() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gathering == nil {
		return 0
	}
	return len(b.gathering.items)
}

func TestACallerWhoGivesUpFailsNoOther(t *testing.T) {
	var (
		b       batcher[string]
		written []string
		adding  sync.WaitGroup
	)
	write := func(ctx context.Context, items []string) (int, error) {
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		written = append(written, items...)
		return len(written), nil
	}
	add := func(ctx context.Context, item string) {
		before := b.gathered()
		adding.Go(func() {
			if _, _, err := b.add(ctx, write, item); err != nil && ctx.Err() == nil {
				t.Errorf("%s: %v", item, err)
			}
		})
		for b.gathered() == before {
			runtime.Gosched()
		}
	}
	ended, end := context.WithCancel(t.Context())
	end()
	b.writing.Lock() // as during an earlier write
	add(ended, "impatient")
	add(t.Context(), "patient")
	b.writing.Unlock()
	adding.Wait()
	if !slices.Contains(written, "patient") {
		t.Errorf("written: %v", written)
	}
}
