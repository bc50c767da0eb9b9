package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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

func TestPruneKeepsTheLastFinishedRunsOfEachCRDOfThisCluster(t *testing.T) {
	dir := Dir(t.TempDir())
	foreign := filepath.Join(string(dir), "not-a-run")
	if err := os.Mkdir(foreign, 0o700); err != nil {
		t.Fatal(err)
	}
	var want []string
	for i, c := range []struct {
		crd, cluster string
		last         Kind
		kept         bool
	}{
		{"a", "there", KindEnd, true},
		{"a", "here", KindObjects, true}, // unfinished
		{"a", "here", KindCRD, false},    // killed before it changed anything
		{"b", "here", KindEnd, true},
		{"a", "here", KindEnd, false},
		{"a", "here", KindEnd, true},
		{"a", "here", KindEnd, true},
		{"a", "there", KindEnd, true},
		{"a", "here", KindUndone, true},
		{"a", "here", KindUndone, true},
		{"a", "here", KindEnd, true},
	} {
		run := &Run{ID: fmt.Sprintf("20260101-%09d-aaaa", i), store: dir}
		old := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{UID: types.UID(c.crd + c.cluster)}}
		last := Part{Kind: c.last}
		if c.last == KindObjects || c.last == KindCRD {
			last.CRD = c.crd
		}
		for _, part := range []Part{{Kind: KindCRD, CRD: c.crd, Record: &Record{Old: old}}, last} {
			if _, err := run.Add(t.Context(), part); err != nil {
				t.Fatal(err)
			}
		}
		if c.kept {
			want = append([]string{run.ID}, want...)
		}
	}
	if err := Prune(t.Context(), dir, map[string]types.UID{"a": "ahere", "b": "bhere"}); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, run := range mustRuns(t, dir) {
		got = append(got, run.ID)
	}
	if _, err := os.Stat(foreign); err != nil || !cmp.Equal(want, got) {
		t.Errorf("of the other directory: %v; of the runs:\n%s", err, cmp.Diff(want, got))
	}
}

// lateStore takes a part, and reports what a cancelled request does.
type lateStore struct {
	Dir
	late bool
}

func (s *lateStore) put(ctx context.Context, run string, parts group, mayWrite permission) error {
	if err := s.Dir.put(ctx, run, parts, mayWrite); err != nil || !s.late {
		return err
	}
	return context.Canceled
}

func TestAPartThatLandsAfterItsWriteHasFailedKeepsItsNumber(t *testing.T) {
	store := &lateStore{Dir: Dir(t.TempDir()), late: true}
	run := NewRun(store)
	if _, err := run.Add(t.Context(), Part{Kind: KindVerified, CRD: "a"}); err == nil {
		t.Fatal("the write has not failed")
	}
	store.late = false
	if _, err := run.Add(t.Context(), Part{Kind: KindUndone}); err != nil {
		t.Fatal(err)
	}
	var got []Kind
	err := mustRuns(t, store)[0].Each(t.Context(), func(part *Part) { got = append(got, part.Kind) })
	if diff := cmp.Diff([]Kind{KindVerified, KindUndone}, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

// slowStore holds up its first write until it is let go, and notes how many parts each has.
type slowStore struct {
	Dir
	begun, letGo chan struct{}
	lengths      []int
}

func (s *slowStore) put(ctx context.Context, run string, parts group, mayWrite permission) error {
	if s.lengths = append(s.lengths, len(parts)); len(s.lengths) == 1 {
		close(s.begun)
		<-s.letGo
	}
	return s.Dir.put(ctx, run, parts, mayWrite)
}

func TestPartsThatWaitShareOneWrite(t *testing.T) {
	store := &slowStore{Dir: Dir(t.TempDir()), begun: make(chan struct{}), letGo: make(chan struct{})}
	run := NewRun(store)
	var adding sync.WaitGroup
	add := func(crd string) {
		adding.Go(func() {
			number, err := run.Add(t.Context(), Part{Kind: KindVerified, CRD: crd})
			if err != nil {
				t.Error(err)
			} else if part, err := run.Read(t.Context(), number); err != nil || part.CRD != crd {
				t.Errorf("the part of %s has the number %d, and that is %+v: %v", crd, number, part, err)
			}
		})
	}
	add("first")
	<-store.begun
	for i := range 5 {
		add(fmt.Sprint("crd", i))
	}
	for run.parts.gathered() < 5 {
		runtime.Gosched()
	}
	close(store.letGo)
	adding.Wait()
	if !slices.Equal(store.lengths, []int{1, 5}) {
		t.Errorf("the writes had %v parts", store.lengths)
	}
}

func TestAWriterThatIsPausedAfterItsPermissionAddsNoSecondPartWithOneNumber(t *testing.T) {
	for pauseAt := 1; pauseAt <= 2; pauseAt++ {
		dir := Dir(t.TempDir())
		paused := NewRun(dir)
		if _, err := paused.Add(t.Context(), Part{Kind: KindVerified, CRD: "a"}); err != nil {
			t.Fatal(err)
		}
		asked := 0
		paused.Guard(func(ctx context.Context) error {
			if asked++; asked > pauseAt {
				return errors.New("the lock was lost")
			}
			if asked == pauseAt {
				mustRuns(t, dir)[0].Fence(ctx)
			}
			return nil
		})
		if _, err := paused.Add(t.Context(), Part{Kind: KindEnd}); err == nil {
			t.Errorf("paused at check %d, it has written its part", pauseAt)
		}
		var got []Kind
		err := mustRuns(t, dir)[0].Each(t.Context(), func(part *Part) { got = append(got, part.Kind) })
		if diff := cmp.Diff([]Kind{KindVerified, KindFence}, got); err != nil || diff != "" {
			t.Errorf("paused at check %d: %v\n%s", pauseAt, err, diff)
		}
	}
}
