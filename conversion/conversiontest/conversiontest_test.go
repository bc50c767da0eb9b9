package conversiontest_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/conversion/conversiontest"
)

type recorder struct {
	*testing.T
	errors string
}

func (r *recorder) Error(args ...any) { r.errors += fmt.Sprint(args...) }

func TestRunFailsTheTest(t *testing.T) {
	files := os.DirFS("../../testdata/go-function")
	withoutInverse, err := conversion.Load(files, conversion.WithFunc("upper-case-tier", changeTier(strings.ToUpper), nil))
	if err != nil {
		t.Fatal(err)
	}
	crds, err := conversion.LoadCRDs(files)
	if err != nil {
		t.Fatal(err)
	}
	for want, opts := range map[string]conversiontest.Options{`"GOLD" has nowhere to go`: {CRDs: crds}, "nothing to test with": {}} {
		r := &recorder{T: t}
		if conversiontest.Run(r, withoutInverse, opts); !strings.Contains(r.errors, want) {
			t.Errorf("got errors %q, want %q", r.errors, want)
		}
	}
}
