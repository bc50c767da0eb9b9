package main

import (
	"context"
	"fmt"
	"time"

	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// installCRD creates the CRD in a file, waits until its resource is served, and returns a client for the namespace default.
func installCRD(ctx context.Context, config *rest.Config, path string, resource schema.GroupVersionResource) (dynamic.ResourceInterface, error) {
	crds, err := crd.Load(path)
	if err != nil {
		return nil, err
	}
	if _, err := crdclient.NewForConfigOrDie(config).CustomResourceDefinitions().Create(ctx, crds[0], metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	objects := dynamic.NewForConfigOrDie(config).Resource(resource).Namespace("default")
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := objects.List(ctx, metav1.ListOptions{})
		return err == nil, nil
	}); err != nil {
		return nil, fmt.Errorf("waiting for the CRD to be served: %w", err)
	}
	return objects, nil
}
