package convert

import (
	"fmt"
	"testing"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
)

func migration(from, to, steps string) string {
	return fmt.Sprintf(`apiVersion: crdshift.dev/v1alpha1
kind: Migration
metadata: {name: test}
spec:
  group: example.com
  kind: Widget
  from: %s
  to: %s
  steps:
%s`, from, to, steps)
}

func load(text string) (*engine.Set, error) {
	docs, err := input.Parse("m.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return engine.Load(docs, engine.LoadOptions{})
}

func newConverter(t *testing.T, options Options) *Converter {
	t.Helper()
	c, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}
