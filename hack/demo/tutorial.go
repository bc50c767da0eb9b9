package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// tutorial is where docs/tutorial.md begins: its files in a directory, and the old release in a cluster.
type tutorial struct {
	cluster *testcluster.Cluster
	dir     string
	widgets dynamic.ResourceInterface
}

// hostTutorial keeps one up until ctx ends.
func hostTutorial(ctx context.Context, out io.Writer, binary string) error {
	var t tutorial
	defer t.stop()
	if err := t.start(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, joinServer, t.cluster.Kubeconfig, filepath.Dir(binary), t.dir)
	<-ctx.Done()
	return nil
}

// start needs a call of stop, even if it fails.
func (t *tutorial) start(ctx context.Context) (err error) {
	if t.cluster, err = testcluster.StartEmbedded(); err != nil {
		return err
	}
	if t.dir, err = unpack("tutorial"); err != nil {
		return err
	}
	resource := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
	if t.widgets, err = installCRD(ctx, t.cluster.Config, filepath.Join(t.dir, "old-crd.yaml"), resource); err != nil {
		return err
	}
	manifests, err := input.Read(filepath.Join(t.dir, "widgets.yaml"))
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		if err := t.apply(ctx, manifest); err != nil {
			return err
		}
	}
	return nil
}

// apply does as kubectl apply --server-side.
func (t *tutorial) apply(ctx context.Context, manifest input.Document) error {
	text, err := manifest.JSON()
	if err != nil {
		return err
	}
	var widget unstructured.Unstructured
	if err := widget.UnmarshalJSON(text); err != nil {
		return err
	}
	_, err = t.widgets.Apply(ctx, widget.GetName(), &widget, metav1.ApplyOptions{FieldManager: "kubectl"})
	return err
}

func (t *tutorial) stop() {
	if t.cluster != nil {
		t.cluster.Stop()
	}
	_ = os.RemoveAll(t.dir)
}
