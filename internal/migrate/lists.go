package migrate

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/objects"
)

// longLists bounds a run's memory. All its kinds are at work at once, but only a few of those
// with many or large objects.
type longLists struct{ places *semaphore.Weighted }

func newLongLists() longLists { return longLists{semaphore.NewWeighted(3)} }

var errNoPlace = errors.New("other long lists are being read")

// listAhead is list for a visit that keeps the cores busy. The API server sends the next page meanwhile.
func (l longLists) listAhead(ctx context.Context, e objects.Endpoint, visit func(kube.Page) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(1)
	listing := l.list(ctx, e, func(page kube.Page) error {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return visit(page)
		})
		if page.IsLast() {
			return group.Wait() // the list's place is for that too
		}
		return context.Cause(ctx)
	})
	return cmp.Or(group.Wait(), listing)
}

// list calls visit for each page. A long list that has to wait starts over then, so that it holds no page meanwhile.
func (l longLists) list(ctx context.Context, e objects.Endpoint, visit func(kube.Page) error) error {
	hasPlace := false
	defer func() {
		if hasPlace {
			l.places.Release(1)
		}
	}()
	err := e.List(ctx, func(page kube.Page) error {
		if !hasPlace && !page.IsShortList() {
			if hasPlace = l.places.TryAcquire(1); !hasPlace {
				return errNoPlace
			}
		}
		return visit(page)
	})
	if !errors.Is(err, errNoPlace) {
		return err
	}
	if l.places.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	hasPlace = true
	return e.List(ctx, visit)
}
