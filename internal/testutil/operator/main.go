// Operator reconciles Caches for the tests on a node. Like one with Go types, it writes back only the fields that it knows.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

type operator struct {
	caches, children dynamic.ResourceInterface
	// field is the one of the spec that this release knows.
	field string
	// isReady is true once it has listed its kind.
	isReady atomic.Bool
}

func main() {
	namespace, version, field := flag.String("namespace", "", "its own"), flag.String("version", "", "of Cache"), flag.String("field", "", "of the spec")
	flag.Parse()
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	config.QPS = -1
	client := dynamic.NewForConfigOrDie(config)
	o := &operator{
		caches:   client.Resource(schema.GroupVersionResource{Group: *namespace + ".example.com", Version: *version, Resource: "caches"}).Namespace(*namespace),
		children: client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace(*namespace),
		field:    *field,
	}
	go func() { log.Fatal(http.ListenAndServe(net.JoinHostPort(os.Getenv("POD_IP"), "8081"), o)) }()
	for ; ; time.Sleep(time.Second) {
		if err := o.reconcileAll(context.Background()); err != nil {
			log.Print(err)
		}
	}
}

func (o *operator) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if !o.isReady.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (o *operator) reconcileAll(ctx context.Context) error {
	list, err := o.caches.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	o.isReady.Store(true)
	for _, listed := range list.Items {
		if listed.Object["status"] != nil { // a new one has no wait
			time.Sleep(500 * time.Millisecond)
		}
		if err := o.reconcile(ctx, listed.GetName()); err != nil {
			log.Print(err)
		}
	}
	return nil
}

func (o *operator) reconcile(ctx context.Context, name string) error {
	cache, err := o.caches.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if err := o.ensureChild(ctx, cache); err != nil {
		return err
	}
	size, isSet, _ := unstructured.NestedInt64(cache.Object, "spec", o.field)
	spec := map[string]any{}
	if isSet {
		spec[o.field] = size
	}
	cache.Object["spec"] = spec
	if cache, err = o.caches.Update(ctx, cache, metav1.UpdateOptions{}); err != nil {
		return err
	}
	cache.Object["status"] = map[string]any{"ready": size, "seen": time.Now().UnixMilli()}
	_, err = o.caches.UpdateStatus(ctx, cache, metav1.UpdateOptions{})
	return err
}

func (o *operator) ensureChild(ctx context.Context, cache *unstructured.Unstructured) error {
	child := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
	child.SetName(cache.GetName())
	child.SetLabels(map[string]string{"child": "true"})
	child.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: cache.GetAPIVersion(), Kind: cache.GetKind(), Name: cache.GetName(), UID: cache.GetUID()}})
	if _, err := o.children.Create(ctx, child, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
