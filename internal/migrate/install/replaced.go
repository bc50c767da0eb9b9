package install

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// ReplacedError says that someone else has changed a CRD during the run.
type ReplacedError struct{ CRD, Manager string }

func (e *ReplacedError) Error() string {
	return fmt.Sprintf("CRD %s: someone else changed it during the run (field manager %s): pause whatever syncs it, such as Argo CD or Flux, and run again",
		e.CRD, cmp.Or(e.Manager, "unknown"))
}

// SpecWriter returns the last manager but the migrator to have written the spec.
func SpecWriter(c *definition) (manager string) {
	var latest time.Time
	for _, e := range c.ManagedFields {
		ownsSpec := e.FieldsV1 != nil && bytes.Contains(e.FieldsV1.GetRawBytes(), []byte(`"f:spec"`))
		if ownsSpec && e.Manager != marks.FieldManager && e.Time != nil && !e.Time.Time.Before(latest) {
			manager, latest = e.Manager, e.Time.Time
		}
	}
	return manager
}

// fetch returns the CRD if it is still as last seen, or as a write of sent whose reply was
// lost has left it. An injected caBundle is no change.
func (c *CRD) fetch(ctx context.Context, sent *crdSpec) (*definition, error) {
	fresh := new(definition)
	if err := c.client.Get(ctx, c.path(), fresh); err != nil {
		return nil, err
	}
	replaced := c.replacedBy(fresh, sent)
	return fresh, cmp.Or(c.lock.Observe(fresh.Annotations, replaced), replaced)
}

func (c *CRD) replacedBy(fresh *definition, sent *crdSpec) error {
	if fresh.UID == c.live.UID && c.explains(fresh, sent) {
		return nil
	}
	return &ReplacedError{c.Name, SpecWriter(fresh)}
}

// explains counts the changes too: a CRD that someone has replaced and put back has pruned all the same.
func (c *CRD) explains(fresh *definition, sent *crdSpec) bool {
	changes := fresh.Generation - c.live.Generation
	injected := !bytes.Equal(bridge.CABundle(fresh.Spec), bridge.CABundle(c.live.Spec))
	if changes == 0 || injected && bridge.SameButCA(fresh.Spec, c.live.Spec) {
		return true
	}
	// Others may apply the very spec that the run is about to. Only the run's own write has the mark to match.
	mark, _ := marks.ReadRun(fresh.Annotations)
	isOwn := mark != nil && mark.Generation > c.live.Generation
	return sent != nil && isOwn && (changes == 1 || injected) && bridge.SameButCA(fresh.Spec, *sent)
}

// Unchanged is a cheap check that the CRD is as last seen. Under another, a read may have
// hidden data that writing it back would destroy.
func (c *CRD) Unchanged(ctx context.Context) error {
	_, err := c.metadata(ctx)
	return c.Wrap(err)
}

// metadata fails if the CRD has been replaced.
func (c *CRD) metadata(ctx context.Context) (*metav1.ObjectMeta, error) {
	current, err := c.current(ctx, nil)
	if err != nil {
		return nil, err
	}
	return &current.ObjectMeta, nil
}

// current is fetch for a caller that needs no status. It reads the spec, which can be
// megabytes, only if that has changed.
func (c *CRD) current(ctx context.Context, sent *crdSpec) (*definition, error) {
	meta, err := c.readMetadata(ctx)
	if err != nil {
		return nil, err
	}
	if !c.hasLiveSpec(meta) {
		return c.fetch(ctx, sent)
	}
	current := *c.live
	current.ObjectMeta = *meta
	return &current, c.lock.Observe(meta.Annotations, nil)
}

func (c *CRD) readMetadata(ctx context.Context) (*metav1.ObjectMeta, error) {
	var object metav1.PartialObjectMetadata
	err := c.client.Call(ctx, kube.Request{Method: http.MethodGet, Path: c.path(), Accept: kube.MetadataOnly}, nil, &object)
	return &object.ObjectMeta, err
}

// hasLiveSpec reports whether metadata alone shows that the spec is as last seen.
func (c *CRD) hasLiveSpec(meta *metav1.ObjectMeta) bool {
	return meta.UID == c.live.UID && meta.Generation == c.live.Generation
}

// WasReplaced reports whether someone else has changed the CRD's schemas since an unfinished run last
// did. old is the CRD from before that run.
func (c *CRD) WasReplaced(old *definition) bool {
	switch {
	case old == nil || c.live.Generation == old.Generation:
		return false
	case c.mark == nil:
		return true
	case c.live.Generation == c.mark.Generation:
		return false
	case c.mark.Generation == 0: // the first release noted none, and changed a CRD once unless it served a private version
		return c.live.Generation != old.Generation+1 && !bridge.IsPrivate(c.live)
	}
	// A CA injector raises the generation too, and leaves the schemas alone.
	return !bridge.HasWebhook(c.live.Spec) || c.mark.Schemas != history.Digest(c.live)
}
