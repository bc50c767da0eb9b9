package kube

import "golang.org/x/sync/errgroup"

// Together runs do for several items at once, for work whose time goes to waiting for
// the API server. One failure does not interrupt the others.
func Together[T any](items []T, do func(T) error) error { return atOnce(8, items, do) }

// EachCRD is Together for the CRDs of a release. There are dozens, and each takes a few small
// requests and a wait of seconds, so they all go at once.
func EachCRD[T any](crds []T, do func(T) error) error { return atOnce(64, crds, do) }

func atOnce[T any](limit int, items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
