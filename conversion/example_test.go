package conversion_test

import (
	"fmt"
	"log"
	"os"
	"strings"
	"testing/fstest"

	"github.com/crdshift/crdshift/conversion"
)

// An operator would embed its Migration files with go:embed.
var files = fstest.MapFS{"v2.yaml": {Data: []byte(`
apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata:
  name: widget-v2
spec:
  group: example.com
  kind: Widget
  from: v1
  to: v2
  steps:
  - move: {from: spec.size, to: spec.replicas}
  - at: spec
    call: upper-case-tier
`)}}

func ExampleLoad() {
	change := func(to func(string) string) conversion.Func {
		return func(spec map[string]any) error {
			if tier, ok := spec["tier"].(string); ok {
				spec["tier"] = to(tier)
			}
			return nil
		}
	}
	converter, err := conversion.Load(files, conversion.WithFunc("upper-case-tier", change(strings.ToUpper), change(strings.ToLower)))
	if err != nil {
		log.Fatal(err)
	}
	object, err := converter.Convert([]byte(`{"apiVersion":"example.com/v1","kind":"Widget","spec":{"size":3,"tier":"gold"}}`), "example.com/v2")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(object))
	// Output: {"apiVersion":"example.com/v2","kind":"Widget","spec":{"replicas":3,"tier":"GOLD"}}
}

// Within a version no webhook is called. An operator can read both shapes by this.
func ExampleConverter_Migrate() {
	converter, err := conversion.Load(os.DirFS("../testdata/within-version"))
	if err != nil {
		log.Fatal(err)
	}
	object, _, err := converter.Migrate([]byte(`{"apiVersion":"example.com/v1","kind":"Widget","spec":{"size":3}}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(object))
	// Output: {"apiVersion":"example.com/v1","kind":"Widget","spec":{"replicas":3}}
}
