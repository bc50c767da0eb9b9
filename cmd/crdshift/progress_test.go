package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/crdshift/crdshift/migrations"
)

// progressOver plays one update, or none, in each second, and returns what is shown.
func progressOver(width, seconds int, updates map[int]migrations.Progress) string {
	var out strings.Builder
	start := time.Unix(0, 0)
	p := newProgress(&out, start)
	p.width = width
	for second := 1; second <= seconds; second++ {
		if update, ok := updates[second]; ok {
			p.update(update)
		}
		p.tick(start.Add(time.Duration(second) * time.Second))
	}
	p.end()
	return out.String()
}

func TestProgress(t *testing.T) {
	type updates = map[int]migrations.Progress
	rewrite := func(crd string, done, total int) migrations.Progress {
		return migrations.Progress{Phase: migrations.PhaseRewrite, CRD: crd, Done: done, Total: total}
	}
	steady := updates{}
	for second := 1; second <= 10; second++ {
		steady[second] = rewrite("widgets", second, 10)
	}
	for name, c := range map[string]struct {
		width, seconds int
		updates        updates
		want           string
	}{
		"a phase ends on its true count": {0, 10, steady, "rewrite  8/10 widgets\nrewrite  10/10 widgets\n"},
		"CRDs are added up":              {0, 2, updates{1: rewrite("a", 2, 2), 2: rewrite("b", 3, 3)}, "rewrite  5/5 in 2 CRDs\n"},
		"a wait is not silent":           {0, 19, updates{9: {Phase: migrations.PhaseFinish, CRD: "a"}}, "working (8s)\nfinish   a\nfinish   a (18s)\n"},
		"a terminal gets a bar":          {45, 2, updates{2: rewrite("widgets", 1, 4)}, "\r\x1b[Krewrite  [######------------------] 1/4 widg\r\x1b[K"},
	} {
		if diff := cmp.Diff(c.want, progressOver(c.width, c.seconds, c.updates)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

// slowly is a file that takes some time to read.
type slowly struct {
	io.Reader
	pause time.Duration
}

func (s *slowly) Read(p []byte) (int, error) {
	time.Sleep(s.pause)
	s.pause = 0
	return s.Reader.Read(p)
}

func TestASlowCommandShowsThatItIsAtWork(t *testing.T) {
	text, err := os.ReadFile(testedCRD)
	if err != nil {
		t.Fatal(err)
	}
	// Each reads one path of CRDs. A second would wait for a mutex, which stops the test's own clock.
	for _, args := range [][]string{
		{"crdshift", "diff", "-", "--kubeconfig", filepath.Join(t.TempDir(), "none")},
		{"crdshift", "convert", "--check", "--crd", "-", testedCRD},
	} {
		synctest.Test(t, func(t *testing.T) {
			var stdout, stderr strings.Builder
			run(t.Context(), args, &slowly{bytes.NewReader(text), 20 * time.Second}, &stdout, &stderr)
			if !strings.HasPrefix(stderr.String(), "working (8s)\nworking (16s)\n") || stdout.Len() > 0 {
				t.Errorf("%s prints %q, and on standard error %q", args[1], &stdout, &stderr)
			}
		})
	}
}
