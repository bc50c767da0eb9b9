package kube

import "golang.org/x/sync/errgroup"

// Together runs do for several items at once, for work whose time goes to waiting for
// the API server. One failure does not interrupt the others.
func Together[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
