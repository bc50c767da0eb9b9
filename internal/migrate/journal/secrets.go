package journal

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

const (
	runLabel = "crdshift.dev/backup"
	// partLabel and piecesAnnotation are on the first piece of a part.
	partLabel        = "crdshift.dev/part"
	piecesAnnotation = "crdshift.dev/pieces"
	// othersAnnotation names the later parts of a group. Each is under its name and the extension.
	othersAnnotation = "crdshift.dev/other-parts"
	secretType       = "crdshift.dev/backup"
	dataKey          = "part" + extension
	// pieceSize leaves room below the 1 MiB that a Secret holds.
	pieceSize = 900 << 10
)

// Secrets is a Store in one namespace. A large part is several Secrets in a row, and any other group is one.
type Secrets struct {
	Client    *kube.Client
	Namespace string
}

func (s Secrets) String() string { return "Secrets in namespace " + s.Namespace }

func (s Secrets) path(name string) string {
	return kube.Path(corev1.SchemeGroupVersion.WithResource("secrets"), s.Namespace, name)
}

// secretName has only the part's number, so that the API server takes no two parts with one number. The first part
// has one writer, and keeps its whole name: by that an earlier release finds it, and reports the newer format.
func secretName(run, name string, piece int) string {
	if number(name) > 1 {
		name, _, _ = strings.Cut(name, "-")
	}
	return wholeSecretName(run, name, piece)
}

// wholeSecretName is the name of every part in the formats 1 and 2.
func wholeSecretName(run, name string, piece int) string {
	return fmt.Sprintf("crdshift-%s-%s-%d", run, name, piece)
}

func newSecret(run, name string, piece int, data []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: secretName(run, name, piece), Labels: map[string]string{runLabel: run}},
		Type:       secretType, Immutable: new(true), Data: map[string][]byte{dataKey: data},
	}
}

// put writes the first piece last, so that it stands for the whole. The client asks for permission itself.
func (s Secrets) put(ctx context.Context, run string, parts group, _ permission) error {
	name, others := parts[0].name, parts[1:]
	pieces := slices.Collect(slices.Chunk(parts[0].data, pieceSize))
	for i, piece := range slices.Backward(pieces) {
		secret := newSecret(run, name, i, piece)
		if i == 0 {
			secret.Labels[partLabel] = name
			secret.Annotations = map[string]string{piecesAnnotation: strconv.Itoa(len(pieces))}
		}
		for _, other := range others {
			secret.Data[other.name+extension] = other.data
		}
		if len(others) > 0 {
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, othersAnnotation, strings.Join(others.names(), " "))
		}
		create := func() error {
			return s.Client.Call(ctx, kube.Request{Method: http.MethodPost, Path: s.path("")}, secret, nil)
		}
		err := kube.OnConflict(ctx, create) // a quota's own bookkeeping can conflict
		if apierrors.IsAlreadyExists(err) {
			var found corev1.Secret
			switch getErr := s.Client.Get(ctx, s.path(secret.Name), &found); {
			case getErr != nil:
				err = getErr
			case maps.EqualFunc(found.Data, secret.Data, bytes.Equal): // the reply was lost
				err = nil
			case i > 0: // a killed run left it
				if err = s.delete(ctx, secret.Name); err == nil {
					err = create()
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Secrets) get(ctx context.Context, run, first, _ string) (group, error) {
	parts, err := s.getNamed(ctx, run, first, secretName)
	if apierrors.IsNotFound(err) {
		return s.getNamed(ctx, run, first, wholeSecretName)
	}
	return parts, err
}

func (s Secrets) getNamed(ctx context.Context, run, first string, nameOf func(run, name string, piece int) string) (group, error) {
	parts := group{{name: first}}
	for i, pieces := 0, 1; i < pieces; i++ {
		var secret corev1.Secret
		if err := s.Client.Get(ctx, s.path(nameOf(run, first, i)), &secret); err != nil {
			return nil, err
		}
		if i == 0 {
			pieces, _ = strconv.Atoi(secret.Annotations[piecesAnnotation]) // the checksum finds a wrong count
		}
		parts[0].data = append(parts[0].data, secret.Data[dataKey]...)
		for other := range strings.FieldsSeq(secret.Annotations[othersAnnotation]) {
			parts = append(parts, encodedPart{other, secret.Data[other+extension]})
		}
	}
	return parts, nil
}

func (s Secrets) each(ctx context.Context, selector string, visit func(metadata *jsontree.Node) error) error {
	request := kube.Request{Path: s.path(""), Accept: kube.MetadataList, Query: url.Values{"labelSelector": {selector}}}
	return s.Client.List(ctx, request, func(page kube.Page) error {
		for _, item := range page.Items {
			if err := visit(item.Get("metadata")); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s Secrets) list(ctx context.Context) (map[string][][]string, error) {
	groups := map[string][][]string{}
	return groups, s.each(ctx, runLabel+","+partLabel, func(metadata *jsontree.Node) error {
		run, name := metadata.Get("labels", runLabel).Text(), metadata.Get("labels", partLabel).Text()
		others := strings.Fields(metadata.Get("annotations", othersAnnotation).Text())
		// A list that starts over repeats itself.
		if !slices.ContainsFunc(groups[run], func(names []string) bool { return names[0] == name }) {
			groups[run] = append(groups[run], append([]string{name}, others...))
		}
		return nil
	})
}

func (s Secrets) remove(ctx context.Context, run string) error {
	return s.each(ctx, runLabel+"="+run, func(metadata *jsontree.Node) error { return s.delete(ctx, metadata.Get("name").Text()) })
}

func (s Secrets) delete(ctx context.Context, name string) error {
	if _, err := s.Client.Do(ctx, kube.Request{Method: http.MethodDelete, Path: s.path(name)}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// Check creates a Secret as a dry run.
func (s Secrets) Check(ctx context.Context) error {
	return s.Client.Call(ctx, kube.Request{Method: http.MethodPost, Path: s.path(""), DryRun: true}, newSecret("check", "check", 0, nil), nil)
}
