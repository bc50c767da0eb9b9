package migrate

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/crdshift/crdshift/internal/kube"
)

// queue holds the plans that wait for their writes: enough that those go on while the next
// page is read and backed up, and of large objects only a few.
type queue struct {
	items chan queued
	room  *semaphore.Weighted
}

const (
	queueLength = 256
	// queueBytes is for the objects as they were listed, those being written included.
	queueBytes = 4 << 20
)

type queued struct {
	work  *objectWork
	bytes int64
}

func newQueue() queue {
	return queue{make(chan queued, queueLength), semaphore.NewWeighted(queueBytes)}
}

// send adds the plans that were made of a page.
func (q queue) send(ctx context.Context, plans []*objectWork, page kube.Page) error {
	for _, work := range plans {
		item := queued{work, int64(min(queueBytes, page.Bytes()/len(plans)))}
		if q.room.Acquire(ctx, item.bytes) != nil {
			return context.Cause(ctx)
		}
		select {
		case q.items <- item:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (q queue) done(item queued) { q.room.Release(item.bytes) }
