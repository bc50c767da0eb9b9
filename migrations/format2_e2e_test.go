//go:build e2e

package migrations_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/journal"
)

// The file holds the Secrets of a run on three CRDs with one object each. Every later release has to read them.
func TestBackupFormat2Opens(t *testing.T) {
	w := newWorld(t)
	data, err := os.ReadFile("testdata/format2-secrets.json")
	w.must(err)
	var secrets []*corev1.Secret
	w.must(json.Unmarshal(data, &secrets))
	for _, secret := range secrets {
		_, err := w.kube().CoreV1().Secrets(w.options.Namespace).Create(t.Context(), secret, metav1.CreateOptions{})
		w.must(err)
	}
	client, err := kube.New(w.config, 1, 0)
	w.must(err)
	runs, err := journal.Runs(t.Context(), journal.Secrets{Client: client, Namespace: w.options.Namespace})
	w.must(err)
	kinds, objects, formats := map[journal.Kind]int{}, map[string]string{}, map[int]bool{}
	w.must(runs[0].Each(t.Context(), func(part *journal.Part) {
		kinds[part.Kind]++
		formats[part.Format] = true
		for _, e := range part.Objects {
			plural, _, _ := strings.Cut(part.CRD, ".")
			objects[plural] = string(e.Before.Get("spec").Bytes()) + string(e.After.Get("spec").Bytes())
		}
	}))
	const change = `{"size":0}{"replicas":0}`
	equal(t, "the parts", map[journal.Kind]int{journal.KindCRD: 3, journal.KindObjects: 3, journal.KindVerified: 3, journal.KindEnd: 1}, kinds)
	equal(t, "their formats", map[int]bool{1: true, 2: true}, formats)
	equal(t, "the objects", map[string]string{"kind00s": change, "kind01s": change, "kind02s": change}, objects)
}
