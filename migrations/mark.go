package migrations

import (
	"context"
	"encoding/json"
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/kube"
	"github.com/crdshift/crdshift/migrations/internal/ownership"
)

// setMark writes the run's annotation, or with nil removes it. With handBack, what
// the run has come to own goes to those who had it in earlier. Else Helm's next
// release, or anyone's next apply, would meet a conflict.
func (in *installer) setMark(ctx context.Context, mark *marks.Run, handBack bool, earlier []metav1.ManagedFieldsEntry) error {
	in.mark = mark
	return in.wrap(kube.OnConflict(ctx, func() error {
		meta, err := in.metadata(ctx)
		if err != nil {
			return err
		}
		patch := map[string]any{"resourceVersion": meta.ResourceVersion, "annotations": map[string]any{marks.RunAnnotation: encodeMark(mark)}}
		if handBack {
			entries, err := ownership.HandBack(earlier, meta.ManagedFields)
			if err != nil {
				return err
			}
			if mark != nil {
				entries = entries.WithAnnotation(marks.FieldManager, apiextensionsv1.SchemeGroupVersion.String(), marks.RunAnnotation)
			}
			if patch["managedFields"], err = entries.Encode(); err != nil {
				return err
			}
		}
		return in.client.Call(ctx, kube.Request{Method: http.MethodPatch, Path: in.path(), ContentType: kube.MergePatch, Accept: kube.MetadataOnly},
			map[string]any{"metadata": patch}, nil)
	}))
}

func encodeMark(mark *marks.Run) *string {
	if mark == nil {
		return nil
	}
	text, _ := json.Marshal(mark) // it holds only strings and numbers
	return new(string(text))
}
