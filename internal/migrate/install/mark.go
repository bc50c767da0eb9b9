package install

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// SetMark says on the CRD that a run is under way.
func (c *CRD) SetMark(ctx context.Context, mark marks.Run) error {
	mark.Generation, mark.Schemas = c.live.Generation, history.Digest(c.live)
	return c.writeMark(ctx, &mark, func(*metav1.ObjectMeta, map[string]any) error { return nil })
}

// HandBack writes the last mark of a run, or with nil removes it, and gives what the run has
// come to own to those who had it in earlier. Else Helm's next release, or anyone's next
// apply, would meet a conflict. It fails unless the CRD is still the one that the run installed.
func (c *CRD) HandBack(ctx context.Context, mark *marks.Run, earlier []metav1.ManagedFieldsEntry) error {
	return c.writeMark(ctx, mark, func(meta *metav1.ObjectMeta, patch map[string]any) error {
		entries, err := managedfields.HandBack(earlier, meta.ManagedFields)
		if err != nil {
			return err
		}
		if mark != nil {
			entries = entries.WithAnnotation(marks.FieldManager, apiextensionsv1.SchemeGroupVersion.String(), marks.RunAnnotation)
		}
		patch["managedFields"], err = entries.Encode()
		return err
	})
}

// Pause is HandBack for a run that another process is to finish. old is the CRD from before the run, or nil.
func (c *CRD) Pause(ctx context.Context, old *definition) error {
	mark := *c.mark
	mark.Generation, mark.Schemas = c.live.Generation, history.Digest(c.live)
	return c.HandBack(ctx, &mark, cmp.Or(old, &definition{}).ManagedFields)
}

// PutBackMark follows PutBack.
func (c *CRD) PutBackMark(ctx context.Context) error {
	if c.found == nil {
		return nil
	}
	mark, _ := marks.ReadRun(c.found.Annotations) // Load has read it once
	if mark != nil && mark.State != marks.Finished {
		return c.SetMark(ctx, *mark)
	}
	if mark != nil && mark.Generation == c.found.Generation {
		mark.Generation = c.live.Generation
	}
	return c.HandBack(ctx, mark, c.found.ManagedFields)
}

func (c *CRD) writeMark(ctx context.Context, mark *marks.Run, extend func(meta *metav1.ObjectMeta, patch map[string]any) error) error {
	c.mark = mark
	return c.Wrap(kube.OnConflict(ctx, func() error {
		meta, err := c.metadata(ctx)
		if err != nil {
			return err
		}
		patch := map[string]any{"resourceVersion": meta.ResourceVersion, "annotations": map[string]any{marks.RunAnnotation: encodeMark(mark)}}
		if err := extend(meta, patch); err != nil {
			return err
		}
		return c.patchMetadata(ctx, patch)
	}))
}

func encodeMark(mark *marks.Run) *string {
	if mark == nil {
		return nil
	}
	text, _ := json.Marshal(mark) // it holds only strings and numbers
	return new(string(text))
}

// Annotate writes a finished run's mark and the name of the last Migration on a CRD that needs
// nothing else, and so has no lock. It leaves alone one that another run has come to.
func (c *CRD) Annotate(ctx context.Context, mark marks.Run, includes string) error {
	return c.Wrap(kube.OnConflict(ctx, func() error {
		meta, err := c.metadata(ctx)
		if err != nil {
			return err
		}
		isTaken := meta.Annotations[marks.LockAnnotation] != "" && !c.lock.Held()
		if isTaken || meta.Annotations[marks.RunAnnotation] != c.live.Annotations[marks.RunAnnotation] {
			return nil
		}
		annotations := map[string]any{marks.RunAnnotation: encodeMark(&mark)}
		if includes != "" {
			annotations[marks.IncludesAnnotation] = includes
		}
		if err := c.patchMetadata(ctx, map[string]any{"resourceVersion": meta.ResourceVersion, "annotations": annotations}); err != nil {
			return err
		}
		return c.HandBack(ctx, &mark, c.live.ManagedFields)
	}))
}

func (c *CRD) patchMetadata(ctx context.Context, patch map[string]any) error {
	request := kube.Request{Method: http.MethodPatch, Path: c.path(), ContentType: kube.MergePatch, Accept: kube.MetadataOnly}
	return c.client.Call(ctx, request, map[string]any{"metadata": patch}, nil)
}
