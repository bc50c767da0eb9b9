package migrations_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// call is one request on its way through the proxy.
type call struct {
	http.ResponseWriter
	*http.Request
	body   []byte
	server http.Handler
}

func (c call) forward() { c.server.ServeHTTP(c.ResponseWriter, c.Request) }

// land lets the request take effect, and returns the reply, which the client does not get.
func (c call) land() *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	c.server.ServeHTTP(reply, c.Request)
	return reply
}

// relay is forward for a request with a short reply, and returns the status.
func (c call) relay() int {
	reply := c.land()
	c.send(reply)
	return reply.Code
}

// send gives the client the reply to a request that has landed.
func (c call) send(reply *httptest.ResponseRecorder) {
	maps.Copy(c.ResponseWriter.Header(), reply.Header())
	c.reply(reply.Code, reply.Body.String())
}

func (call) cut() { panic(http.ErrAbortHandler) }

func (c call) reply(code int, status string) {
	c.WriteHeader(code)
	_, _ = io.WriteString(c.ResponseWriter, status)
}

func (c call) isWrite() bool {
	return c.Method != http.MethodGet && !c.URL.Query().Has("dryRun") && !strings.HasSuffix(c.URL.Path, "reviews")
}

// isRenewal reports whether it keeps a lock alive. How many of those a run makes depends on its speed.
func (c call) isRenewal() bool {
	if strings.Contains(c.URL.Path, "/leases") {
		return c.Method != http.MethodDelete
	}
	return c.Method == http.MethodPatch && bytes.Contains(c.body, []byte("renewals"))
}

// isReport reports whether it stores a command's report.
func (c call) isReport() bool {
	return strings.Contains(c.URL.Path, "/secrets") && strings.Contains(c.URL.Path+string(c.body), marks.ReportName(""))
}

// tellsOutcome is true for the report and the Events, which a refusal leaves too.
func (c call) tellsOutcome() bool { return c.isReport() || c.writes("/events") }

// writes reports whether it is a write to a path that ends like this.
func (c call) writes(suffix string) bool { return c.isWrite() && strings.HasSuffix(c.URL.Path, suffix) }

func (c call) isList() bool {
	return c.Method == http.MethodGet && strings.HasSuffix(c.URL.Path, "/widgets") && !c.URL.Query().Has("watch")
}

// intercept sends the migrator's requests through a function, on loopback.
func (w *world) intercept(handle func(call)) {
	w.Helper()
	target, err := url.Parse(w.cluster.Config.Host)
	w.must(err)
	forwarder := httputil.NewSingleHostReverseProxy(target)
	forwarder.FlushInterval, forwarder.ErrorLog = -1, log.New(io.Discard, "", 0)
	forwarder.Transport, err = rest.TransportFor(w.cluster.Config)
	w.must(err)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		// Until the body has been read, net/http does not notice that the client has gone. The
		// API server may answer without reading it, and a stopped process would never send the rest.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		if w.noHold && strings.Contains(r.URL.Path, "/validatingadmissionpolic") {
			http.NotFound(rw, r)
			return
		}
		handle(call{rw, r, body, forwarder})
	}))
	w.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	w.config = &rest.Config{Host: server.URL}
}

// before runs do once, ahead of the first request that matches.
func (w *world) before(match func(call) bool, do func()) {
	var once sync.Once
	ran := false
	w.intercept(func(c call) {
		if match(c) {
			once.Do(func() { do(); ran = true })
		}
		c.forward()
	})
	w.Cleanup(func() {
		if once.Do(func() {}); !ran {
			w.Error("the request that the test waits for never came")
		}
	})
}

// recordWrites returns a function that lists the writes so far.
func (w *world) recordWrites(except ...func(call) bool) func() []string {
	var (
		mu     sync.Mutex
		writes []string
	)
	w.intercept(func(c call) {
		if c.isWrite() && !slices.ContainsFunc(except, func(is func(call) bool) bool { return is(c) }) {
			mu.Lock()
			writes = append(writes, c.Method+" "+strings.ReplaceAll(c.URL.Path, w.group, "GROUP"))
			mu.Unlock()
		}
		c.forward()
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return writes
	}
}

// command returns the real program, with the options that the world has, one write at a time.
func (w *world) command(args ...string) *exec.Cmd {
	w.Helper()
	dir := w.TempDir()
	w.must(testcluster.WriteKubeconfig(filepath.Join(dir, "kubeconfig"), w.config, w.options.Namespace))
	args = append(args, "--kubeconfig", filepath.Join(dir, "kubeconfig"), "--settle=0", "--concurrency=1", "--backup-dir="+w.options.BackupDir)
	args = append(args, "--host-webhook="+w.options.HostWebhook)
	for _, resource := range w.options.OwnedResources {
		args = append(args, "--owned-resource="+resource.String())
	}
	if args[0] != "rollback" {
		for _, workload := range w.options.Stop {
			args = append(args, "--stop="+workload)
		}
		crds, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": w.options.CRDs})
		w.must(err)
		w.must(os.WriteFile(filepath.Join(dir, "crds.json"), crds, 0o600))
		args = append(args, "--crd", filepath.Join(dir, "crds.json"))
	}
	if len(w.texts) > 0 && (args[0] != "rollback" || w.options.HostWebhook != "") {
		w.must(os.WriteFile(filepath.Join(dir, "m.yaml"), []byte(strings.Join(w.texts, "---\n")), 0o600))
		args = append(args, "-m", filepath.Join(dir, "m.yaml"))
	}
	return exec.CommandContext(w.Context(), testcluster.Binary(w), args...)
}

// signalAt runs a command, and sends it a signal once the nth request that matches
// has taken effect, before it has the reply. The test fails if there is no such request.
func (w *world) signalAt(signal os.Signal, n int, match func(call) bool, args ...string) (exitCode int) {
	w.Helper()
	var (
		mu        sync.Mutex
		cmd       *exec.Cmd
		signalled bool
	)
	direct := w.config
	w.intercept(func(c call) {
		mu.Lock()
		if match(c) {
			if n--; n == 0 {
				defer mu.Unlock()
				c.land()
				signalled = cmd.Process.Signal(signal) == nil
				await(w, "the end of the signalled request", c.Context().Done())
				return
			}
		}
		mu.Unlock()
		c.forward()
	})
	var output strings.Builder
	mu.Lock()
	cmd = w.command(args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	err := cmd.Start()
	mu.Unlock()
	w.must(err)
	err = cmd.Wait()
	mu.Lock()
	defer mu.Unlock()
	w.config = direct
	if !signalled {
		w.Fatalf("it ended %d requests before the one at which it was to get %v: %v\n%s", n, signal, err, &output)
	}
	return cmd.ProcessState.ExitCode()
}

// await receives from a channel. After three minutes it fails the test instead, which would
// otherwise hold up its package until that is timed out. Any goroutine may call it.
func await[T any](tb testing.TB, what string, from <-chan T) (received T) {
	tb.Helper()
	select {
	case received = <-from:
	case <-time.After(3 * time.Minute):
		tb.Errorf("%s never came", what)
	}
	return received
}

func TestTheProxyNoticesThatAClientHasGoneWhoseBodyNobodyReads(t *testing.T) {
	w := newWorld(t)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	noticed := make(chan struct{})
	w.intercept(func(c call) {
		hangUp()
		select {
		case <-c.Context().Done():
			close(noticed)
		case <-t.Context().Done():
		}
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.config.Host, strings.NewReader("{}"))
	w.must(err)
	if response, err := http.DefaultClient.Do(request); err == nil {
		t.Error("the request was answered", response.Body.Close())
	}
	await(t, "the end of the request's context", noticed)
}
