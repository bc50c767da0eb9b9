package hazard

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/kube"
)

const maxRecordSize = 64 << 20

// errUnreadable stands in for the decoders' errors, which quote the Secret's data.
var errUnreadable = errors.New("it is damaged, or over 64 MiB unzipped")

// release is a Helm release. deployed is the revision that an upgrade starts from, which is a failed one if
// none has succeeded. pending is the revision that Helm is installing, as it is while a hook runs. Any may be nil.
type release struct {
	types.NamespacedName
	deployed, failed, pending *record
}

// latest is the revision that Helm will have on record next.
func (r *release) latest() *record { return cmp.Or(r.pending, r.deployed) }

// record is what one revision says about the CRDs in question.
type record struct {
	secret   string
	revision int
	chart    string
	// templated are the CRDs in its manifest, which Helm upgrades and deletes.
	templated []string
	// static are the CRDs under crds/, which it only creates, with their labels.
	static map[string]map[string]string
	// objects counts the rest of its manifest.
	objects map[schema.GroupVersionKind]int
}

func (r *record) templates(crd string) bool { return r != nil && slices.Contains(r.templated, crd) }

// releases reads Helm's records. Where that is forbidden across the cluster, it reads
// c.namespace and those of the releases that the CRDs name.
func (c *Cluster) releases(ctx context.Context, upgrades []Upgrade) (_ []*release, unchecked error) {
	var groups []string
	namespaces := []string{c.namespace}
	for _, u := range upgrades {
		groups = append(groups, u.outcome().Spec.Group)
		if owner := owningRelease(u.Live); owner.Namespace != "" {
			namespaces = append(namespaces, owner.Namespace)
		}
	}
	found := map[string]*release{}
	read := func(namespace string) error {
		options := metav1.ListOptions{
			LabelSelector: "owner=helm,status in (deployed,failed,pending-install,pending-upgrade,pending-rollback)",
			FieldSelector: "type=helm.sh/release.v1",
			Limit:         10, // a record is up to 1 MiB
		}
		return kube.EachTyped(ctx, c.Client.CoreV1().Secrets(namespace).List, options, func(secret *corev1.Secret) {
			if err := addRecord(found, secret, groups); err != nil {
				unchecked = errors.Join(unchecked, fmt.Errorf("the Helm record Secret %s/%s: %w", secret.Namespace, secret.Name, err))
			}
		})
	}
	failures := []error{read(metav1.NamespaceAll)}
	if apierrors.IsForbidden(failures[0]) && c.namespace != "" {
		failures = nil
		for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
			failures = append(failures, read(namespace))
		}
	}
	for _, err := range failures {
		if err != nil {
			unchecked = errors.Join(unchecked, fmt.Errorf("reading Helm's records: %w", err))
		}
	}

	var all []*release
	for _, name := range slices.Sorted(maps.Keys(found)) {
		r := found[name]
		r.deployed = cmp.Or(r.deployed, r.failed)
		if r.pending != nil && r.deployed != nil && r.pending.revision < r.deployed.revision {
			r.pending = nil // a Helm that was killed has left it
		}
		all = append(all, r)
	}
	return all, unchecked
}

func addRecord(releases map[string]*release, secret *corev1.Secret, groups []string) error {
	added, err := decodeRecord(secret.Data["release"], groups)
	if err != nil {
		return err
	}
	name := types.NamespacedName{Namespace: secret.Namespace, Name: secret.Labels["name"]}
	added.secret = "Secret " + secret.Namespace + "/" + secret.Name
	added.revision, _ = strconv.Atoi(secret.Labels["version"])
	r := cmp.Or(releases[name.String()], &release{NamespacedName: name})
	releases[name.String()] = r
	slot := &r.pending
	switch secret.Labels["status"] {
	case "deployed":
		slot = &r.deployed
	case "failed":
		slot = &r.failed
	}
	if *slot == nil || (*slot).revision < added.revision {
		*slot = added
	}
	return nil
}

// decodeRecord reads base64 of gzip of JSON, whose manifest is YAML. It parses only
// the YAML that mentions one of groups.
func decodeRecord(data []byte, groups []string) (*record, error) {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)))
	if err != nil {
		return nil, errUnreadable
	}
	var stored struct {
		Manifest string `json:"manifest"`
		Chart    struct {
			Metadata struct {
				Name string `json:"name"`
			} `json:"metadata"`
			Files []struct {
				Name string `json:"name"`
				Data []byte `json:"data"`
			} `json:"files"`
		} `json:"chart"`
	}
	if json.NewDecoder(io.LimitReader(unzipped, maxRecordSize)).Decode(&stored) != nil {
		return nil, errUnreadable
	}
	r := &record{chart: stored.Chart.Metadata.Name, static: map[string]map[string]string{}, objects: map[schema.GroupVersionKind]int{}}
	manifest, err := parseObjects([]byte(stored.Manifest), groups)
	if err != nil {
		return nil, errUnreadable
	}
	for _, o := range manifest {
		if o.Kind == crdKind {
			r.templated = append(r.templated, o.Name)
		} else {
			r.objects[o.GroupVersionKind()]++
		}
	}
	for _, file := range stored.Chart.Files {
		if !strings.HasPrefix(file.Name, "crds/") {
			continue
		}
		crds, _ := parseObjects(file.Data, groups) // a README may lie there too
		for _, o := range crds {
			r.static[o.Name] = o.Labels
		}
	}
	return r, nil
}

const crdKind = "CustomResourceDefinition"

// head is the part of an object that tells what it is.
type head struct {
	metav1.TypeMeta
	nameAndLabels `json:"metadata"`
}

type nameAndLabels struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
}

func parseObjects(text []byte, groups []string) (heads []head, _ error) {
	if !slices.ContainsFunc(groups, func(group string) bool { return bytes.Contains(text, []byte(group)) }) {
		return nil, nil
	}
	documents, err := input.Parse("manifest", text)
	for _, d := range documents {
		h := head{TypeMeta: metav1.TypeMeta{APIVersion: d.APIVersion, Kind: d.Kind}}
		if d.Kind == crdKind {
			// Neither fails on a CRD that the API server has taken.
			text, _ := d.JSON()
			_ = json.Unmarshal(text, &h)
		}
		heads = append(heads, h)
	}
	return heads, err
}
