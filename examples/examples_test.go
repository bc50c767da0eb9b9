package examples

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/conversion/conversiontest"
)

var update = flag.Bool("update", false, "write the golden files that are missing or differ")

// The projects' CRDs are not in this repository, so only the golden files run here.
func TestGoldenFiles(t *testing.T) {
	goldenDirs, err := filepath.Glob("*/testdata")
	if err != nil || len(goldenDirs) == 0 {
		t.Fatalf("found no example: %v", err)
	}
	for _, goldenDir := range goldenDirs {
		dir := filepath.Dir(goldenDir)
		t.Run(dir, func(t *testing.T) {
			converter, err := conversion.Load(os.DirFS(dir))
			if err != nil {
				t.Fatal(err)
			}
			conversiontest.Run(t, converter, conversiontest.Options{GoldenDir: goldenDir, Update: *update})
		})
	}
}
