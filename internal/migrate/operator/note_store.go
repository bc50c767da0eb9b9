package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// A Job may create and delete Secrets, and not update them. So each change of a Note is a new
// Secret, which is created before the earlier ones are deleted. The highest number counts.

const (
	noteType   = "crdshift.dev/stopped"
	noteKey    = "note.json"
	noteFormat = 1
)

// noteRevision is the content of one such Secret.
type noteRevision struct {
	Format       int              `json:"format"`
	Installation string           `json:"installation"`
	Number       int              `json:"number"`
	Workloads    []marks.Workload `json:"workloads"`

	secretName string
}

func (n Note) path(name string) string {
	return kube.Path(corev1.SchemeGroupVersion.WithResource("secrets"), n.Namespace, name)
}

// revisions returns those of the installation, the oldest first.
func (n Note) revisions(ctx context.Context) (revisions []noteRevision, _ error) {
	var secrets corev1.SecretList
	list := kube.Request{Method: http.MethodGet, Path: n.path(""), Query: url.Values{"fieldSelector": {"type=" + noteType}}}
	if err := n.Client.Call(ctx, list, nil, &secrets); err != nil {
		return nil, err
	}
	for _, secret := range secrets.Items {
		revision := noteRevision{secretName: secret.Name}
		err := json.Unmarshal(secret.Data[noteKey], &revision)
		if err == nil && revision.Installation != n.Installation {
			continue
		}
		if err != nil || revision.Format != noteFormat {
			return nil, fmt.Errorf("the Secret %s/%s is damaged, or from a newer crdshift: start the operator by hand, and delete the Secret", n.Namespace, secret.Name)
		}
		revisions = append(revisions, revision)
	}
	slices.SortFunc(revisions, func(a, b noteRevision) int { return cmp.Compare(a.Number, b.Number) })
	return revisions, nil
}

func (n Note) read(ctx context.Context) ([]marks.Workload, error) {
	revisions, err := n.revisions(ctx)
	if len(revisions) == 0 {
		return nil, err
	}
	return revisions[len(revisions)-1].Workloads, nil
}

// write leaves no Secret if there are no workloads.
func (n Note) write(ctx context.Context, workloads []marks.Workload) error {
	earlier, err := n.revisions(ctx)
	if err != nil {
		return err
	}
	if len(workloads) > 0 {
		next := noteRevision{Format: noteFormat, Installation: n.Installation, Workloads: workloads}
		if len(earlier) > 0 {
			next.Number = earlier[len(earlier)-1].Number + 1
		}
		if err := n.create(ctx, next); err != nil {
			return err
		}
	}
	for _, revision := range earlier {
		_, err := n.Client.Do(ctx, kube.Request{Method: http.MethodDelete, Path: n.path(revision.secretName)})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func (n Note) create(ctx context.Context, revision noteRevision) error {
	data, _ := json.Marshal(revision) // it holds only strings and numbers
	secret := corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "crdshift-stopped-"}, Type: noteType, Data: map[string][]byte{noteKey: data}}
	return n.Client.Call(ctx, kube.Request{Method: http.MethodPost, Path: n.path("")}, secret, nil)
}
