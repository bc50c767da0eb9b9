package manifests

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
)

const (
	mountRoot = "/etc/crdshift"
	// chunkSize lets a ConfigMap, in base64, fit the 256 KiB annotation of a client-side apply.
	chunkSize = 180 << 10
	// largeCRD is the size of JSON from which repeats fall outside gzip's window.
	largeCRD = 64 << 10
	// Helm's record holds the files twice, in base64, within a Secret's 1 MiB.
	helmComfort = 100 << 10
)

var gzipMagic = []byte{0x1f, 0x8b}

// file is a gzipped file for the pod. Its name sorts where it is to be read.
type file struct {
	name string
	data []byte
}

var notInKey = regexp.MustCompile(`[^\w.-]+`)

// newFile keeps origin, the author's path, for the pod's messages. Of a path outside the project it keeps only the last part.
func newFile(position int, origin string, data []byte) (file, error) {
	if !filepath.IsLocal(origin) {
		origin = filepath.Base(origin)
	}
	name := notInKey.ReplaceAllString(strings.TrimSuffix(filepath.Base(origin), ".gz"), "_")
	name = name[:min(len(name), 200)]
	if !input.HasExtension(name) {
		name += ".yaml"
	}
	f := file{name: fmt.Sprintf("%d-%s.gz", position+1, name), data: data}
	if bytes.HasPrefix(data, gzipMagic) {
		return f, nil
	}
	var zipped bytes.Buffer
	w, _ := gzip.NewWriterLevel(&zipped, gzip.BestCompression) // the level is valid
	w.Name, w.Comment = url.PathEscape(filepath.ToSlash(filepath.Clean(origin))), input.CopyComment
	_, err := w.Write(data)
	err = errors.Join(err, w.Close())
	f.data = zipped.Bytes()
	return f, err
}

// migrationFiles keeps a file of Migrations as it is, so that errors give its
// lines. From any other file it takes the Migrations alone: the rest may be secret.
func migrationFiles(documents []input.Document) (files []file, _ error) {
	documents = slices.DeleteFunc(slices.Clone(documents), notMigration)
	for len(documents) > 0 {
		name := documents[0].File
		n := slices.IndexFunc(documents, func(d input.Document) bool { return d.File != name })
		if n < 0 {
			n = len(documents)
		}
		texts, err := migrationTexts(name, documents[:n])
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			f, err := newFile(len(files), name, text)
			if err != nil {
				return nil, err
			}
			files = append(files, f)
		}
		documents = documents[n:]
	}
	return files, nil
}

func migrationTexts(name string, documents []input.Document) (texts [][]byte, _ error) {
	// A pipe cannot be read twice.
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if all, err := input.Parse(name, text); err == nil && slices.EqualFunc(all, documents, sameDocument) {
			return [][]byte{text}, nil
		}
	}
	for _, d := range documents {
		text, err := engine.Standalone(d)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// sameDocument is false where --param has changed one.
func sameDocument(a, b input.Document) bool {
	x, xErr := a.JSON()
	y, yErr := b.JSON()
	return xErr == nil && yErr == nil && bytes.Equal(x, y)
}

func notMigration(d input.Document) bool { return !engine.IsMigration(d) }

func crdFiles(crds []*apiextensionsv1.CustomResourceDefinition) (files []file, _ error) {
	for i, c := range crds {
		text, err := json.Marshal(&apiextensionsv1.CustomResourceDefinition{
			TypeMeta:   metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
			ObjectMeta: metav1.ObjectMeta{Name: c.Name, Labels: c.Labels, Annotations: c.Annotations},
			Spec:       c.Spec,
		})
		if err != nil {
			return nil, err
		}
		name := c.Name + ".json"
		if len(text) > largeCRD {
			if shorter := withAnchors(text); shorter != nil {
				name, text = c.Name+".yaml", shorter
			}
		}
		f, err := newFile(i, name, text)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

// addFiles puts the Migrations and CRDs in ConfigMaps, mounts them, and adds
// the flags that read them. It returns a digest of their contents.
func (b *Bundle) addFiles(pod *corev1.PodSpec) (string, error) {
	migrations, migrationsErr := migrationFiles(b.Documents)
	crds, crdsErr := crdFiles(b.CRDs)
	if err := errors.Join(migrationsErr, crdsErr); err != nil {
		return "", err
	}
	digest, total := sha256.New(), 0
	for _, f := range slices.Concat(migrations, crds) {
		digest.Write(f.data)
		total += len(f.data)
	}
	if b.Helm && total > helmComfort {
		b.Notes = append(b.Notes, fmt.Sprintf("the files take %d KiB gzipped, and Helm's record of a release, which holds them twice, has to fit 1 MiB: if Helm refuses, pass only the CRDs that change", total>>10))
	}
	err := errors.Join(b.mount(pod, "migrations", "-m", migrations), b.mount(pod, "crds", "--crd", crds))
	return fmt.Sprintf("%x", digest.Sum(nil)[:8]), err
}

func (b *Bundle) mount(pod *corev1.PodSpec, name, flag string, files []file) error {
	if len(files) == 0 {
		return nil
	}
	volume := &corev1.ProjectedVolumeSource{}
	var chunk *corev1.ConfigMap
	used := 0
	for _, f := range files {
		if len(f.data) > corev1.MaxSecretSize {
			return fmt.Errorf("%s takes %d KiB gzipped, and a ConfigMap holds 1024: shorten it, for a CRD by dropping descriptions", f.name, len(f.data)>>10)
		}
		if len(f.data) > chunkSize {
			b.Notes = append(b.Notes, f.name+" is too large for a client-side apply: use kubectl apply --server-side")
		}
		size := len(f.name) + len(f.data)
		if used += size; chunk == nil || used > chunkSize {
			chunk, used = &corev1.ConfigMap{
				ObjectMeta: b.meta(b.Namespace, fmt.Sprintf("%s-%s-%d", b.Name, name, len(volume.Sources)+1)),
				BinaryData: map[string][]byte{},
			}, size
			b.add(chunk)
			volume.Sources = append(volume.Sources, corev1.VolumeProjection{
				ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: chunk.Name}},
			})
		}
		chunk.BinaryData[f.name] = f.data
	}
	dir := addVolume(pod, name, corev1.VolumeSource{Projected: volume})
	pod.Containers[0].Args = append(pod.Containers[0].Args, flag, dir)
	return nil
}

// addVolume mounts a volume read-only, and returns where.
func addVolume(pod *corev1.PodSpec, name string, source corev1.VolumeSource) string {
	dir, container := path.Join(mountRoot, name), &pod.Containers[0]
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: dir, ReadOnly: true})
	return dir
}
