package conversiontest_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/conversion/conversiontest"
)

// printer stands in for the *testing.T that a test would pass.
type printer struct{}

func (printer) Helper()           {}
func (printer) Error(args ...any) { fmt.Print(args...) }
func (printer) Log(args ...any)   { fmt.Print(args...) }

func changeTier(change func(string) string) conversion.Func {
	return func(spec map[string]any) error {
		if tier, ok := spec["tier"].(string); ok {
			spec["tier"] = change(tier)
		}
		return nil
	}
}

func ExampleRun() {
	files := os.DirFS("../../testdata/go-function")
	converter, err := conversion.Load(files, conversion.WithFunc("upper-case-tier", changeTier(strings.ToUpper), changeTier(strings.ToLower)))
	if err != nil {
		log.Fatal(err)
	}
	crds, err := conversion.LoadCRDs(files)
	if err != nil {
		log.Fatal(err)
	}
	conversiontest.Run(printer{}, converter, conversiontest.Options{CRDs: crds, GoldenDir: "../../testdata/go-function"})
	// Output:
	// golden files: 1 passed, 0 failed, 0 updated
	// Widget v1 to v2: 312 objects generated, 312 valid, 312 used, 312 round trips
	//   only the stash brings back:
	//     spec.legacy
	// Widget v2 to v1: 312 objects generated, 312 valid, 312 used, 312 round trips
	// PASS: 0 errors, 0 warnings (seed 1)
}
