package conversiontest

import (
	"context"
	"net/http"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/test"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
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
	// Against is the conversion webhook that the Migrations are to replace. It gets generated objects, both
	// ways and from several goroutines, at the path /convert. Each result has to be that of the Migrations.
	Against http.Handler
	// IgnoreZero takes "", 0, false, [], {} and null for absent, in that comparison and in golden files.
	IgnoreZero bool
}

// TB is the part of testing.TB that Run uses.
type TB interface {
	Helper()
	Error(args ...any)
	Log(args ...any)
}

// Run fails t once for each cause of faults that it finds in c's Migrations, and logs
// warnings and a summary. It calls registered functions from several goroutines.
func Run(t TB, c *conversion.Converter, opts Options) {
	t.Helper()
	options := test.Options{
		CRDs: opts.CRDs, OldCRDs: opts.OldCRDs, GoldenDir: opts.GoldenDir, Update: opts.Update, Seed: opts.Seed, Objects: opts.Objects, IgnoreZero: opts.IgnoreZero,
	}
	if opts.Against != nil {
		options.Against = ownwebhook.In(opts.Against)
	}
	report, err := test.Run(context.Background(), (*engine.Set)(c), options)
	if err != nil {
		t.Error(err)
		return
	}
	for _, f := range report.Grouped() {
		if f.Severity == test.Error {
			t.Error(f.Text(report.Seed))
		} else {
			t.Log(f.Text(report.Seed))
		}
	}
	var summary strings.Builder
	report.WriteSummary(&summary)
	t.Log(summary.String())
}
