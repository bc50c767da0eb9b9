// Package paged goes through lists of any length in bounded memory.
package paged

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

const pageSize = 250

// Each visits a list of Items with about two pages in memory. A resource that
// the server does not have is an empty list.
func Each[Item, List runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), o metav1.ListOptions, visit func(Item)) error {
	pages := pager.ListPager{
		PageSize: pageSize,
		PageFn:   func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return list(ctx, o) },
	}
	err := pages.EachListItem(ctx, o, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
