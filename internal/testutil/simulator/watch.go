package simulator

import (
	"context"
	"io"
	"slices"
	"strconv"
	"time"
)

// teardown is how long a watch goes on after its CRD has changed.
const teardown = time.Second

type event struct {
	resource string
	revision int
	data     []byte
}

// watcher is the stream of one watch. It reads objects by the CRD under which it was opened.
type watcher struct {
	resource string
	read     func([]byte) object
	events   chan []byte
	unread   []byte
	ctx      context.Context
	isOpen   bool
}

func (c *Cluster) watch(r call, read func([]byte) object) io.ReadCloser {
	w := &watcher{resource: r.resource(), read: read, events: make(chan []byte, 256), ctx: r.Context(), isOpen: true}
	c.watches = append(c.watches, w)
	if r.URL.Query().Has("fieldSelector") { // it is for no object
		w.read = func([]byte) object { return nil }
	}
	since, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	for _, e := range c.log {
		if e.revision > since {
			w.send(e)
		}
	}
	return w
}

func (c *Cluster) notify(e event) {
	c.log = append(c.log, e)
	for _, w := range c.watches {
		w.send(e)
	}
}

func (w *watcher) send(e event) {
	if !w.isOpen || w.ctx.Err() != nil || e.resource != w.resource {
		return
	}
	if value := w.read(e.data); value != nil {
		w.events <- encode(object{"type": "MODIFIED", "object": value})
	}
}

func (c *Cluster) closeWatchesSoon(resource string) {
	earlier := slices.Clone(c.watches)
	time.AfterFunc(teardown, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, w := range earlier {
			if w.isOpen && w.resource == resource {
				w.isOpen = false
				close(w.events)
			}
		}
	})
}

func (w *watcher) Read(into []byte) (int, error) {
	if len(w.unread) == 0 {
		select {
		case <-w.ctx.Done():
			return 0, w.ctx.Err()
		case w.unread = <-w.events:
		}
	}
	if len(w.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(into, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

func (*watcher) Close() error { return nil }
