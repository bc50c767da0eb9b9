package doctor

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/input"
)

const maxReleaseSize = 64 << 20

// errUnreadable stands in for the decoders' errors, which quote the Secret's data.
var errUnreadable = errors.New("it is damaged, or over 64 MiB unzipped")

// checkHelmReleases reads the manifest of each deployed release, as the next upgrade will.
func (e *exam) checkHelmReleases(ctx context.Context) {
	if e.report.CRDs == 0 {
		return
	}
	// Small pages: a record is up to 1 MiB.
	deployed := metav1.ListOptions{LabelSelector: "owner=helm,status=deployed", FieldSelector: "type=helm.sh/release.v1", Limit: 10}
	e.skip(each(ctx, e.kube.CoreV1().Secrets(metav1.NamespaceAll).List, deployed, e.checkHelmRelease), StaleVersion)
}

func (e *exam) checkHelmRelease(record *corev1.Secret) {
	object := describe("Secret", record.Namespace, record.Name)
	documents, err := e.releaseDocuments(record.Data["release"])
	if err != nil {
		e.skip(fmt.Errorf("the Helm record %s: %w", object, err), StaleVersion)
		return
	}
	for _, k := range e.kinds {
		used := map[string]int{}
		for _, d := range documents {
			if gvk := schema.FromAPIVersionAndKind(d.APIVersion, d.Kind); gvk.GroupKind() == k.GroupKind && len(k.served) > 0 {
				used[gvk.Version]++
			}
		}
		for _, version := range slices.Sorted(maps.Keys(used)) {
			fate, gone := k.fate(version)
			if fate == "" {
				continue
			}
			f := Finding{
				Code: StaleVersion, Severity: errorIf(gone), Object: object,
				Cause:    fmt.Sprintf("Helm's record of release %s names %s %s; Helm cannot upgrade such a release", record.Labels["name"], k.Kind, fate),
				Evidence: []string{fmt.Sprintf("objects of that version in its manifest: %d", used[version])},
				Advice:   "While " + version + " is served, upgrade the release to a chart that uses a newer version. Or rewrite the record with Helm's mapkubeapis plugin.",
			}
			if i := slices.Index(k.versions, version); gone && i >= 0 {
				at := fmt.Sprintf("/spec/versions/%d/", i)
				f.Cure = e.patchCommand("crd", "", k.name, operation{"test", at + "name", version}, operation{"replace", at + "served", true})
			}
			e.add(f)
		}
	}
}

// releaseDocuments decodes a record: base64 of gzip of JSON, whose manifest is YAML.
func (e *exam) releaseDocuments(record []byte) ([]input.Document, error) {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(record)))
	if err != nil {
		return nil, errUnreadable
	}
	var release struct {
		Manifest string `json:"manifest"`
	}
	if json.NewDecoder(io.LimitReader(unzipped, maxReleaseSize)).Decode(&release) != nil {
		return nil, errUnreadable
	}
	if !slices.ContainsFunc(e.kinds, func(k *kind) bool { return strings.Contains(release.Manifest, k.Group+"/") }) {
		return nil, nil
	}
	documents, err := input.Parse("manifest", []byte(release.Manifest))
	if err != nil {
		return nil, errUnreadable
	}
	return documents, nil
}
