package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// Watch is one watch. If it is cut, it goes on from the last event. Once ExpectEnd has been called, its
// end is news: the API server closes it when it has stopped serving a CRD's earlier schema.
type Watch struct {
	// Done is closed when the watch has ended. Err and Ended are set by then.
	Done <-chan struct{}
	// Err is nil if the server closed the watch.
	Err   error
	Ended time.Time

	cancel     context.CancelFunc
	expectsEnd atomic.Bool
}

// Watch calls visit, from another goroutine, for each object that is created or
// changed after a resourceVersion.
func (c *Client) Watch(ctx context.Context, path, resourceVersion string, visit func(*jsontree.Node)) (*Watch, error) {
	return c.watch(ctx, path, url.Values{"resourceVersion": {resourceVersion}}, visit)
}

// WatchForEnd opens a watch that has no events.
func (c *Client) WatchForEnd(ctx context.Context, path string) (*Watch, error) {
	return c.watch(ctx, path, url.Values{"fieldSelector": {"metadata.name=-"}, "resourceVersion": {"0"}}, func(*jsontree.Node) {})
}

func (c *Client) watch(ctx context.Context, path string, query url.Values, visit func(*jsontree.Node)) (*Watch, error) {
	ctx, cancel := context.WithCancel(ctx)
	query.Set("watch", "true")
	open := func() (body io.ReadCloser, err error) {
		// A server that cannot read the objects never opens the watch.
		defer time.AfterFunc(30*time.Second, cancel).Stop()
		err = retry(ctx, true, func() error {
			response, err := c.open(ctx, Request{Method: http.MethodGet, Path: path, Query: query}) //nolint:bodyclose // The goroutine below closes it.
			if err == nil {
				body = response.Body
			}
			return err
		})
		return body, err
	}
	body, err := open()
	if err != nil {
		cancel()
		return nil, err
	}
	done := make(chan struct{})
	w := &Watch{Done: done, cancel: cancel}
	go func() {
		defer close(done)
		defer func() { w.Ended = time.Now() }()
		for w.Err == nil {
			w.Err = readEvents(body, func(object *jsontree.Node) {
				query.Set("resourceVersion", object.Get("metadata", "resourceVersion").Text())
				visit(object)
			})
			_ = body.Close()
			if w.expectsEnd.Load() || answered(w.Err) || Sleep(ctx, 50*time.Millisecond) != nil {
				return
			}
			body, w.Err = open()
		}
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

// ExpectEnd keeps the watch from being opened again. w may be nil.
func (w *Watch) ExpectEnd() {
	if w != nil {
		w.expectsEnd.Store(true)
	}
}

// Stop ends the watch and waits for its last call of visit. w may be nil.
func (w *Watch) Stop() {
	if w != nil {
		w.cancel()
		<-w.Done
	}
}
