package migrations

import (
	"context"
	"errors"
	"time"

	"github.com/crdshift/crdshift/migrations/internal/kube"
)

const (
	// teardown is how long the API server goes on serving an earlier schema, at least.
	teardown = time.Second
	// longestTeardown is twice its limit on a request, after which it stops waiting for one.
	longestTeardown = 130 * time.Second
)

// await waits until no request can be served under the CRD as it was before sent.
// The server shows that by closing a watch from before. If something else ends the
// watch, await waits by the clock, and closed is false.
func (in *installer) await(ctx context.Context, watch *kube.Watch, sent time.Time) (closed bool, err error) {
	if watch != nil {
		select {
		case <-watch.Done:
			closed = watch.Err == nil && watch.Ended.Sub(sent) >= teardown
		case <-time.After(longestTeardown):
			return false, in.wrap(errors.New("the API server has not taken up the change"))
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
	if closed {
		return true, kube.Sleep(ctx, in.settle)
	}
	return false, kube.Sleep(ctx, 2*teardown+in.settle)
}
