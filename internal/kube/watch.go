package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/crdshift/crdshift/internal/jsontree"
)

// Watch is one open watch. It is never opened again, since its end is news: the
// server closes it once it has stopped serving a CRD's earlier schema.
type Watch struct {
	// Done is closed when the watch has ended. Err and Ended are set by then.
	Done <-chan struct{}
	// Err is nil if the server closed the watch.
	Err   error
	Ended time.Time

	cancel context.CancelFunc
}

// Watch calls visit, from another goroutine, for each object that is created or
// changed after a resourceVersion.
func (c *Client) Watch(ctx context.Context, path, resourceVersion string, visit func(*jsontree.Node)) (*Watch, error) {
	ctx, cancel := context.WithCancel(ctx)
	request := Request{Method: http.MethodGet, Path: path, Query: url.Values{"watch": {"true"}, "resourceVersion": {resourceVersion}}}
	var body io.ReadCloser
	// A server that cannot read the objects never opens the watch.
	giveUp := time.AfterFunc(30*time.Second, cancel)
	err := retry(ctx, true, func() error {
		response, err := c.open(ctx, request) //nolint:bodyclose // The goroutine below closes it.
		if err == nil {
			body = response.Body
		}
		return err
	})
	if giveUp.Stop(); err != nil {
		cancel()
		return nil, err
	}
	done := make(chan struct{})
	w := &Watch{Done: done, cancel: cancel}
	go func() {
		defer close(done)
		w.Err = readEvents(body, visit)
		w.Ended = time.Now()
		_ = body.Close()
	}()
	return w, nil
}

func readEvents(body io.Reader, visit func(*jsontree.Node)) error {
	for decoder := json.NewDecoder(body); ; {
		var event struct {
			Type   watch.EventType
			Object *jsontree.Node
		}
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch event.Type {
		case watch.Added, watch.Modified:
			visit(event.Object)
		case watch.Error:
			var status metav1.Status
			return errors.Join(json.Unmarshal(event.Object.Bytes(), &status), &apierrors.StatusError{ErrStatus: status})
		default:
		}
	}
}

// Stop ends the watch and waits for its last call of visit. w may be nil.
func (w *Watch) Stop() {
	if w != nil {
		w.cancel()
		<-w.Done
	}
}
