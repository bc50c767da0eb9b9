package main

import (
	"strings"
	"testing"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func TestTheDemoBreaksAnUpgradeAndFixesIt(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := run(t.Context(), &out, testcluster.Binary(t), 5, false); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	rest := out.String()
	for _, want := range []string{"componentReplicas.connector: Required value", "drops status.componentReplicas.connector from 5 objects", "Ready", "Migrated", "accepted"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing, or out of order, in\n%s", want, &out)
		}
	}
}
