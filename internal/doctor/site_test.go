package doctor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/crdshift/crdshift/internal/doctor"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// site is a namespace, an API group and a directory for one test. In its
// scripts and files, NS, GROUP and DIR stand for them.
type site struct {
	*testing.T
	cluster *testcluster.Cluster
	expand  func(string) string
	jobRole sync.Once
}

var sites atomic.Int32

func newSite(t *testing.T) *site {
	name := fmt.Sprintf("site%d", sites.Add(1))
	s := &site{T: t, cluster: testcluster.Shared(t), expand: strings.NewReplacer("NS", name, "GROUP", name+".example.com", "DIR", t.TempDir()).Replace}
	s.cluster.Namespace(t, name)
	return s
}

func parallelSite(t *testing.T) *site {
	t.Parallel()
	return newSite(t)
}

func (s *site) write(name, text string) {
	path := filepath.Join(s.expand("DIR"), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		s.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(s.expand(text)), 0o600); err != nil {
		s.Fatal(err)
	}
}

// version is one entry of a CRD's versions. spec is the schema of its spec, bar the type.
func version(name, flags, spec string) string {
	return fmt.Sprintf(`{name: %s, %s, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
    spec: {type: object, %s}, status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}`, name, flags, spec)
}

const (
	stored   = "served: true, storage: true"
	served   = "served: true, storage: false"
	unserved = "served: false, storage: false"
	sized    = "properties: {size: {type: integer}}"
)

func widgets(versions ...string) string {
	return `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.GROUP},
  spec: {group: GROUP, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [` + strings.Join(versions, ",\n  ") + `]}}`
}

func widget(metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: GROUP/v1, kind: Widget, metadata: {%s}, spec: {%s}}", metadata, spec)
}

func (s *site) install(text string) {
	s.Helper()
	s.write("installed.yaml", text)
	crds, err := crd.Load(s.expand("DIR/installed.yaml"))
	if err != nil {
		s.Fatal(err)
	}
	s.cluster.InstallCRD(s, crds[0])
}

func migration(steps string) string {
	return "---\n{apiVersion: crdshift.dev/v1alpha1, kind: Migration, metadata: {name: m}, spec: {group: GROUP, kind: Widget, from: v1, to: v1, steps: [" + steps + "]}}"
}

func printed(report doctor.Report) string {
	var text strings.Builder
	report.Print(&text)
	return text.String()
}
