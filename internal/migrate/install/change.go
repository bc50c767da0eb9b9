package install

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

const (
	// teardown is how long the API server goes on serving an earlier schema, at least.
	teardown = time.Second
	// longestTeardown is twice its limit on a request, after which it stops waiting for one.
	longestTeardown = 130 * time.Second
)

// Edit changes a CRD's labels and annotations.
type Edit func(*metav1.ObjectMeta)

// KeepMetadata is the Edit that changes nothing.
func KeepMetadata(*metav1.ObjectMeta) {}

// Changes reports whether it does anything to some metadata.
func (edit Edit) Changes(meta *metav1.ObjectMeta) bool {
	edited := meta.DeepCopy()
	edit(edited)
	return !maps.Equal(meta.Labels, edited.Labels) || !maps.Equal(meta.Annotations, edited.Annotations)
}

// Install writes a spec and an edit, unless they stand, and waits until they are in force.
func (c *CRD) Install(ctx context.Context, state State, spec crdSpec, edit Edit) error {
	if c.Has(spec) && !edit.Changes(&c.live.ObjectMeta) {
		c.state = state
		return nil
	}
	var watch *kube.Watch
	if version := crd.ServedVersion(c.live); version != "" && c.state != Unreadable {
		e := c.Endpoint(version)
		if now, err := e.Now(ctx); err == nil {
			watch, _ = e.Watch(ctx, now, func(*jsontree.Node) {}) // without it, the wait goes by the clock
		}
	}
	defer watch.Stop()
	_, err := c.InstallWatched(ctx, state, spec, edit, watch)
	return err
}

// InstallWatched writes a spec and whatever edit does to the metadata, and waits until no
// request can be served under the CRD as it was. The server shows that by closing a watch
// from before, which may be nil. sawAll is true if that has seen every write until then.
func (c *CRD) InstallWatched(ctx context.Context, state State, spec crdSpec, edit Edit, watch *kube.Watch) (sawAll bool, _ error) {
	others := c.watchOthers(ctx, watch != nil && !c.Has(spec))
	for _, other := range others {
		defer other.Stop()
	}
	watch.ExpectEnd()
	sent, earlier := time.Now(), c.live
	reply, err := c.put(ctx, spec, edit, false)
	if err != nil {
		return false, err
	}
	c.live, c.state = reply, state
	if reply.Generation == earlier.Generation {
		return true, nil
	}
	if state != Target && state != Original && c.settle.Time() > 0 {
		defer c.warmCache(ctx)()
	}
	afterClose := c.settleAfter(ctx, earlier) // found out while the watch is still open
	wait := 2*teardown + c.settle.Time()
	if watch != nil {
		if err := c.awaitClose(ctx, watch); err != nil {
			return false, err
		}
		sawAll = watch.Err == nil && watch.Ended.Sub(sent) >= teardown
	}
	for _, other := range others {
		if err := c.awaitClose(ctx, other); err != nil {
			return false, err
		}
	}
	if sawAll {
		wait = afterClose
	}
	if err := kube.Sleep(ctx, wait); err != nil {
		return false, err
	}
	return sawAll, c.Unchanged(ctx)
}

// watchOthers opens a watch on each connection that may lead to another API server. One that cannot
// be opened is left to the wait by the clock.
func (c *CRD) watchOthers(ctx context.Context, isWatched bool) []*kube.Watch {
	if !isWatched {
		return nil
	}
	clients := c.settle.Others(ctx, c.client)
	path := c.Endpoint(crd.ServedVersion(c.live)).Path()
	watches := make([]*kube.Watch, len(clients))
	var opening sync.WaitGroup
	for i, client := range clients {
		opening.Go(func() {
			watches[i], _ = client.WatchForEnd(ctx, path)
			watches[i].ExpectEnd()
		})
	}
	opening.Wait()
	return slices.DeleteFunc(watches, func(w *kube.Watch) bool { return w == nil })
}

// settleAfter returns how long others may go on watching an earlier CRD once the run's own watch
// is closed. Even one API server closes the watches version by version.
func (c *CRD) settleAfter(ctx context.Context, earlier *definition) time.Duration {
	if len(crd.ServedVersions(earlier)) > 1 {
		return c.settle.Time()
	}
	return c.settle.ForOthers(ctx, c.client)
}

// warmCache uses the wait for a bridge. After a change of a CRD the API server reads all its
// objects anew, but only once it is asked for one.
func (c *CRD) warmCache(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	e := c.Endpoint(crd.ServedVersion(c.live))
	asking.Go(func() {
		if kube.Sleep(ctx, teardown/4) == nil {
			_, _ = e.Now(ctx) // whatever is wrong, the next list meets it too
		}
	})
	return func() {
		cancel()
		asking.Wait()
	}
}

// awaitClose keeps an eye on the CRD: if someone puts it back at once, the server may
// never take up the change, and so never close the watch.
func (c *CRD) awaitClose(ctx context.Context, watch *kube.Watch) error {
	giveUp := time.After(longestTeardown)
	for {
		select {
		case <-watch.Done:
			return nil
		case <-giveUp:
			return c.Wrap(errors.New("the API server has not taken up the change"))
		case <-time.After(2 * teardown):
			if err := c.Unchanged(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// AwaitEarlierChange waits by the clock for a change that a killed run may have made just now.
func (c *CRD) AwaitEarlierChange(ctx context.Context) error {
	return kube.Sleep(ctx, teardown+c.settle.Time())
}

// Try sends a spec and an edit as a dry run, and returns what the API server makes of them.
func (c *CRD) Try(ctx context.Context, spec crdSpec, edit Edit) (*definition, error) {
	return c.put(ctx, spec, edit, true)
}

// Label makes an edit alone.
func (c *CRD) Label(ctx context.Context, edit Edit) error {
	return c.Wrap(kube.OnConflict(ctx, func() error {
		next, err := c.current(ctx, nil)
		if err != nil || !edit.Changes(&next.ObjectMeta) {
			return err
		}
		edit(&next.ObjectMeta)
		return c.client.Call(ctx, kube.Request{Method: http.MethodPut, Path: c.path()}, next, nil)
	}))
}

func (c *CRD) put(ctx context.Context, spec crdSpec, edit Edit, dryRun bool) (*definition, error) {
	reply := new(definition)
	return reply, c.Wrap(kube.OnConflict(ctx, func() error {
		next, err := c.current(ctx, &spec)
		if err != nil {
			return err
		}
		wanted := bridge.WithCA(spec, next.Spec)
		if !dryRun && c.mark != nil {
			// By this the next run tells whether others have changed the CRD since.
			mark := *c.mark
			mark.Generation, mark.Schemas = next.Generation, history.Digest(&definition{Spec: wanted})
			if !bridge.SameSpec(wanted, next.Spec) {
				mark.Generation++
			}
			metav1.SetMetaDataAnnotation(&next.ObjectMeta, marks.RunAnnotation, *encodeMark(&mark))
		}
		next.Spec = wanted
		edit(&next.ObjectMeta)
		return c.client.Call(ctx, kube.Request{Method: http.MethodPut, Path: c.path(), DryRun: dryRun}, next, reply)
	}))
}

// SetStoredVersions writes status.storedVersions.
func (c *CRD) SetStoredVersions(ctx context.Context, versions []string) error {
	if slices.Equal(c.live.Status.StoredVersions, versions) {
		return nil
	}
	return c.Wrap(kube.OnConflict(ctx, func() error {
		next, err := c.fetch(ctx, nil)
		if err != nil {
			return err
		}
		next.Status.StoredVersions = versions
		reply := new(definition)
		if err = c.client.Call(ctx, kube.Request{Method: http.MethodPut, Path: c.path() + "/status"}, next, reply); err == nil {
			c.live = reply
		}
		return err
	}))
}

// PutBack returns the CRD to what Load found, for a run that has written no object. made is
// the edit that came with its bridge.
func (c *CRD) PutBack(ctx context.Context, made Edit) error {
	if c.found == nil {
		return c.DeleteIfEmpty(ctx)
	}
	edited := c.found.ObjectMeta.DeepCopy()
	made(edited)
	err := c.Install(ctx, Original, c.found.Spec, func(meta *metav1.ObjectMeta) {
		RestoreKeys(meta.Labels, c.found.Labels, edited.Labels)
		RestoreKeys(meta.Annotations, c.found.Annotations, edited.Annotations)
	})
	if kube.IsDenial(err) { // a policy may let an annotation go only one way
		return c.Install(ctx, Original, c.found.Spec, KeepMetadata)
	}
	return err
}

// RestoreKeys undoes the change from old to edited, but for the keys that have changed since.
func RestoreKeys(current, old, edited map[string]string) {
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(edited)) {
		now, has := current[key]
		value, isSet := edited[key]
		was, had := old[key]
		switch {
		case current == nil, has != isSet, now != value:
		case had:
			current[key] = was
		default:
			delete(current, key)
		}
	}
}
