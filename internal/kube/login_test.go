package kube

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// These stand in for the way to an API server, and not for the server.

// newClient returns one whose credential plugin runs a script, and prints the token in a file.
func newClient(t *testing.T, script string, serve http.HandlerFunc) (client *Client, tokenFile string) {
	t.Helper()
	server := httptest.NewTLSServer(serve)
	t.Cleanup(server.Close)
	tokenFile = filepath.Join(t.TempDir(), "token")
	issue(t, tokenFile, "first")
	client, err := New(&rest.Config{
		Host:            server.URL,
		TLSClientConfig: rest.TLSClientConfig{CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		ExecProvider: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command: "sh", Args: []string{"-c", script + `; cat "$0"`, tokenFile},
		},
	}, 1, 0)
	if err != nil {
		t.Fatal(err)
	}
	return client, tokenFile
}

func issue(t *testing.T, file, token string) {
	t.Helper()
	credential := `{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"` + token + `"}}`
	if err := os.WriteFile(file, []byte(credential), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestARevokedTokenIsReplacedAndABadOneIsNotTriedForEver(t *testing.T) {
	var valid atomic.Value
	valid.Store("Bearer first")
	client, tokenFile := newClient(t, "true", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != valid.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	for _, c := range []struct {
		issued, valid string
		works         bool
	}{{"first", "first", true}, {"second", "second", true}, {"second", "third", false}} {
		issue(t, tokenFile, c.issued)
		valid.Store("Bearer " + c.valid)
		if err := client.Get(t.Context(), "/apis", nil); (err == nil) != c.works {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if err := client.reach(t.Context(), patience{time.Minute, time.Hour}); err == nil {
		t.Error("first contact took a bad token")
	}
}

func TestFirstContactDoesNotCountTheLogin(t *testing.T) {
	client, _ := newClient(t, "sleep 3", func(http.ResponseWriter, *http.Request) {})
	if err := client.reach(t.Context(), patience{attempt: 2500 * time.Millisecond}); err != nil {
		t.Error(err)
	}
}

func TestFirstContactEndsIfThereIsNoAnswer(t *testing.T) {
	// A handler that returned when the client gives up would answer 200, in a race with that.
	client, _ := newClient(t, "true", func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	if err := client.reach(t.Context(), patience{attempt: 50 * time.Millisecond}); err == nil || !strings.Contains(err.Error(), "no answer within") {
		t.Errorf("got %v", err)
	}
}

func TestFirstContactIsTriedAgainOnlyInAPod(t *testing.T) {
	for host, reached := range map[string]bool{"": false, "127.0.0.1": true} {
		t.Setenv("KUBERNETES_SERVICE_HOST", host)
		var tries atomic.Int32
		client, _ := newClient(t, "true", func(http.ResponseWriter, *http.Request) {
			if tries.Add(1) == 1 {
				panic(http.ErrAbortHandler)
			}
		})
		if err := client.Reach(t.Context()); (err == nil) != reached {
			t.Errorf("with the host %q: got %v", host, err)
		}
	}
}

func TestAConflictAfterALostReplyIsNoProofThatTheWriteDidNotLand(t *testing.T) {
	for lostReplies, certain := range []bool{true, false} {
		var tries atomic.Int32
		client, _ := newClient(t, "true", func(w http.ResponseWriter, _ *http.Request) {
			if int(tries.Add(1)) <= lostReplies {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(http.StatusConflict)
		})
		if _, err := client.Do(t.Context(), Request{Method: http.MethodPut, Path: "/x"}); err == nil || NeverLanded(err) != certain {
			t.Errorf("after %d lost replies: got %v", lostReplies, err)
		}
	}
}
