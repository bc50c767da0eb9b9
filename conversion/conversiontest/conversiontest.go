package conversiontest

import (
	"context"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/verify"
)

// Options say what to test with. CRDs or GoldenDir has to be set.
type Options struct {
	// CRDs are the new release's, from conversion.LoadCRDs. Without them only golden files run.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// OldCRDs are the previous release's. A Migration within one version needs them.
	OldCRDs []*apiextensionsv1.CustomResourceDefinition
	// GoldenDir holds X.in.yaml files, each with X.golden.yaml or X.error.
	GoldenDir string
	// Update writes the golden files that differ or are missing.
	Update bool
	// Seed decides the generated objects. The default is 1.
	Seed uint64
	// Objects is how many generated objects each conversion gets. The default is 300.
	Objects int
}

// TB is the part of testing.TB that Run uses.
type TB interface {
	Helper()
	Error(args ...any)
	Log(args ...any)
}

// Run fails t once for each fault that it finds in c's Migrations, and logs
// warnings and a summary. It calls registered functions from several goroutines.
func Run(t TB, c *conversion.Converter, opts Options) {
	t.Helper()
	report, err := verify.Run(context.Background(), (*engine.Set)(c), verify.Options(opts))
	if err != nil {
		t.Error(err)
		return
	}
	for _, f := range report.Findings {
		if f.Severity == verify.Error {
			t.Error(f.Text(report.Seed))
		} else {
			t.Log(f.Text(report.Seed))
		}
	}
	var summary strings.Builder
	report.WriteSummary(&summary)
	t.Log(summary.String())
}
