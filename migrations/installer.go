package migrations

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/bridge"
	"github.com/crdshift/crdshift/migrations/internal/kube"
	"github.com/crdshift/crdshift/migrations/internal/lock"
)

type crdSpec = apiextensionsv1.CustomResourceDefinitionSpec

// installer changes one CRD, and notices if anyone else does.
type installer struct {
	client *kube.Client
	name   string
	settle time.Duration
	lock   *lock.Lock
	// live is the CRD as last seen, or nil if there is none. mark is its RunAnnotation.
	live *definition
	mark *marks.Run
	// created is true if this process created it, and so holds no lock on it.
	created bool
	// unreadable is true while the objects cannot be listed, and so not watched either.
	unreadable bool
}

func (in *installer) path() string { return lock.CRDPath(in.name) }

func (in *installer) load(ctx context.Context) (err error) {
	live := new(definition)
	if err := in.client.Get(ctx, in.path(), live); kube.Gone(err, in.name) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading CRD %s: %w", in.name, err)
	}
	in.live = live
	if in.mark, err = marks.ReadRun(live.Annotations); err != nil {
		return fmt.Errorf("CRD %s: %w", in.name, err)
	}
	return nil
}

var errReplaced = errors.New("someone else changed it during the run: pause whatever syncs it, such as Argo CD or Flux, and run again")

// fetch returns the CRD if it is still as last seen, or as a write whose reply was
// lost has left it. An injected caBundle is no change.
func (in *installer) fetch(ctx context.Context, sent *crdSpec) (*definition, error) {
	fresh := new(definition)
	if err := in.client.Get(ctx, in.path(), fresh); err != nil {
		return nil, err
	}
	switch {
	case fresh.UID != in.live.UID:
	case in.lock.Taken() && !in.lock.Holds(fresh.Annotations):
	case fresh.Generation == in.live.Generation,
		sent != nil && sameButCA(fresh.Spec, *sent),
		!bytes.Equal(caBundle(fresh.Spec), caBundle(in.live.Spec)) && sameButCA(fresh.Spec, in.live.Spec):
		return fresh, nil
	}
	return nil, errReplaced
}

// unchanged is a cheap check that objects were read under the CRD last seen. Under
// another, a read may have hidden data that writing it back would destroy.
func (in *installer) unchanged(ctx context.Context) error {
	meta, err := in.metadata(ctx)
	if err == nil && (meta.UID != in.live.UID || meta.Generation != in.live.Generation) {
		_, err = in.fetch(ctx, nil)
	}
	return in.wrap(err)
}

func (in *installer) metadata(ctx context.Context) (meta metav1.PartialObjectMetadata, err error) {
	return meta, in.client.Call(ctx, kube.Request{Method: http.MethodGet, Path: in.path(), Accept: kube.MetadataOnly}, nil, &meta)
}

func (in *installer) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("CRD %s: %w", in.name, err)
}

// update writes a spec, and whatever edit does to the metadata.
func (in *installer) update(ctx context.Context, spec crdSpec, edit func(*metav1.ObjectMeta)) error {
	reply, err := in.put(ctx, spec, edit, false)
	if err == nil {
		in.live = reply
	}
	return err
}

func (in *installer) put(ctx context.Context, spec crdSpec, edit func(*metav1.ObjectMeta), dryRun bool) (*definition, error) {
	reply := new(definition)
	return reply, in.wrap(kube.OnConflict(ctx, func() error {
		next, err := in.fetch(ctx, &spec)
		if err != nil {
			return err
		}
		if next.Spec = withCA(spec, next.Spec); edit != nil {
			edit(&next.ObjectMeta)
		}
		return in.client.Call(ctx, kube.Request{Method: http.MethodPut, Path: in.path(), DryRun: dryRun}, next, reply)
	}))
}

func (in *installer) has(spec crdSpec) bool {
	return bridge.SameSpec(in.live.Spec, withCA(spec, in.live.Spec))
}

// install writes a spec and waits until it is in force.
func (in *installer) install(ctx context.Context, spec crdSpec, edit func(*metav1.ObjectMeta)) error {
	if in.has(spec) {
		if edit == nil {
			return nil
		}
		return in.update(ctx, spec, edit)
	}
	var watch *kube.Watch
	if version := readableVersion(in.live); version != "" && !in.unreadable {
		// Without a watch, await waits by the clock.
		e := newEndpoint(in.client, in.live, version)
		if now, err := e.now(ctx); err == nil {
			watch, _ = in.client.Watch(ctx, e.path(), now, func(*jsontree.Node) {})
		}
	}
	defer watch.Stop()
	sent, generation := time.Now(), in.live.Generation
	if err := in.update(ctx, spec, edit); err != nil || in.live.Generation == generation {
		return err // with no change, there is nothing to wait for
	}
	_, err := in.await(ctx, watch, sent)
	return err
}

// setStored writes status.storedVersions.
func (in *installer) setStored(ctx context.Context, versions []string) error {
	if slices.Equal(in.live.Status.StoredVersions, versions) {
		return nil
	}
	return in.wrap(kube.OnConflict(ctx, func() error {
		next, err := in.fetch(ctx, nil)
		if err != nil {
			return err
		}
		next.Status.StoredVersions = versions
		reply := new(definition)
		if err = in.client.Call(ctx, kube.Request{Method: http.MethodPut, Path: in.path() + "/status"}, next, reply); err == nil {
			in.live = reply
		}
		return err
	}))
}
