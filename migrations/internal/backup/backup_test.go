package backup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func mustRuns(t *testing.T, store Store) []*Run {
	t.Helper()
	runs, err := Runs(t.Context(), store)
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

// testdata/format1 is a run of the demo and its rollback. Every later release has to read it.
func TestFormat1Opens(t *testing.T) {
	var got []string
	err := mustRuns(t, Dir("testdata/format1"))[0].Each(t.Context(), func(part *Part) {
		got = append(got, string(part.Kind)+" "+part.CRD)
		if r := part.Record; r != nil {
			got = append(got, fmt.Sprintf("%v %s %t %v", r.Old.Status.StoredVersions, r.Target.Spec.Names.Kind, r.Loose, r.Written))
		}
		for _, e := range part.Objects {
			got = append(got, fmt.Sprint(e.Before.Get("spec", "components").Len(), e.Meant().Get("spec", "components").Len()))
		}
	})
	want := []string{
		"crd streams.demo.crdshift.dev",
		"[v1alpha1] Stream true [spec.components.connector spec.enableEmbeddedConnector status.componentReplicas.connector]",
		"objects streams.demo.crdshift.dev", "5 4", "verified streams.demo.crdshift.dev", "end ", "undone ",
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestALaterFormatIsRefusedByName(t *testing.T) {
	data, err := encode(Part{Format: format + 1})
	if err == nil {
		_, err = decode(data)
	}
	if err == nil || !strings.Contains(err.Error(), "use a newer one") {
		t.Errorf("got %v", err)
	}
}

func TestPruneKeepsTheLastFinishedRunsOfEachCRD(t *testing.T) {
	dir := Dir(t.TempDir())
	foreign := filepath.Join(string(dir), "not-a-run")
	if err := os.Mkdir(foreign, 0o700); err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct {
		crd string
		end Kind
	}{{"b", KindEnd}, {"a", KindEnd}, {"a", KindEnd}, {"a", KindEnd}, {"a", KindUndone}, {"a", KindUndone}, {"a", KindEnd}} {
		run := &Run{ID: fmt.Sprintf("20260101-00000000%d-aaaa", i), store: dir}
		for _, part := range []Part{{Kind: KindCRD, CRD: c.crd}, {Kind: c.end}} {
			if _, err := run.Add(t.Context(), part); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := Prune(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	kept := ""
	for _, run := range mustRuns(t, dir) {
		kept += run.ID[17:18]
	}
	if _, err := os.Stat(foreign); kept != "654320" || err != nil {
		t.Errorf("it kept the runs %s, and of the other directory: %v", kept, err)
	}
}
