package kube

import (
	"context"
	"errors"

	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

// Typed holds the clients of client-go, for the checks that read Kubernetes' own kinds. Client is for custom resources.
type Typed struct {
	kubernetes.Interface
	CRDs     apiextensionsclient.CustomResourceDefinitionInterface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
}

// NewTyped makes no request.
func NewTyped(config *rest.Config) (Typed, error) {
	builtIn, builtInErr := kubernetes.NewForConfig(config)
	extensions, extensionsErr := apiextensionsclient.NewForConfig(config)
	objects, objectsErr := dynamic.NewForConfig(config)
	meta, metaErr := metadata.NewForConfig(config)
	if err := errors.Join(builtInErr, extensionsErr, objectsErr, metaErr); err != nil {
		return Typed{}, err
	}
	return Typed{builtIn, extensions.CustomResourceDefinitions(), objects, meta}, nil
}

const typedPageSize = 250

// EachTyped visits a list of Items with about two pages in memory. A resource that
// the server does not have is an empty list.
func EachTyped[Item, List runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), o metav1.ListOptions, visit func(Item)) error {
	pages := pager.ListPager{
		PageSize: typedPageSize,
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
