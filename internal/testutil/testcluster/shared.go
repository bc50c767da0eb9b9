package testcluster

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
)

var (
	inMain bool
	// atExit is written under the two OnceValues below, which may run at once.
	atExit struct {
		sync.Mutex
		funcs []func()
	}
)

func onExit(f func()) {
	atExit.Lock()
	defer atExit.Unlock()
	atExit.funcs = append(atExit.funcs, f)
}

// Main runs a package's tests and then cleans up after Shared and Binary. Call
// it from TestMain.
func Main(m *testing.M) {
	inMain = true
	// Cluster tests mostly wait for the server, so more of them than there are
	// cores can run at once. The command line, read later, still wins.
	_ = flag.Set("test.parallel", strconv.Itoa(max(parallelTests, runtime.GOMAXPROCS(0))))
	code := m.Run()
	for _, f := range atExit.funcs {
		f()
	}
	os.Exit(code)
}

var shared = sync.OnceValues(func() (*Cluster, error) {
	c, err := Start()
	if err == nil {
		onExit(c.Stop)
	}
	return c, err
})

// Shared returns the test package's one server, and starts it on first use.
func Shared(tb testing.TB) *Cluster {
	tb.Helper()
	if !inMain {
		tb.Fatal("call testcluster.Main from TestMain, or the shared server is never stopped")
	}
	c, err := shared()
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("CRDSHIFT_BIN"); path != "" {
		return path, nil
	}
	dir, err := os.MkdirTemp("", "crdshift-bin-")
	if err != nil {
		return "", err
	}
	onExit(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "crdshift")
	out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "github.com/crdshift/crdshift/cmd/crdshift").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building crdshift: %w\n%s", err, out)
	}
	return path, nil
})

// Binary returns the path of the crdshift binary: $CRDSHIFT_BIN, or else one
// that it builds on first use and that Main deletes.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := binary()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}
