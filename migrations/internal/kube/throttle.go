package kube

import (
	"sync"
	"time"
)

// queueTarget is how much longer than the quickest request one may take before
// that counts as a sign of a busy server.
const queueTarget = 250 * time.Millisecond

// throttle holds the requests in flight to a window, as TCP does: it halves when
// the server refuses or slows down, and grows again while it keeps up.
type throttle struct {
	mu       sync.Mutex
	free     *sync.Cond
	limit    float64
	window   float64
	inFlight int
	quickest time.Duration
	lastCut  time.Time
}

func newThrottle(limit int) *throttle {
	t := &throttle{limit: float64(limit), window: float64(limit), quickest: time.Hour}
	t.free = sync.NewCond(&t.mu)
	return t
}

// enter waits for a place, and returns the function that gives it up.
func (t *throttle) enter() func(overloaded bool) {
	t.mu.Lock()
	for t.inFlight >= int(t.window) {
		t.free.Wait()
	}
	t.inFlight++
	t.mu.Unlock()
	start := time.Now()
	return func(overloaded bool) { t.leave(start, time.Now(), overloaded) }
}

func (t *throttle) leave(start, end time.Time, overloaded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	took := end.Sub(start)
	if t.inFlight--; !overloaded {
		t.quickest = min(t.quickest, took)
	}
	switch {
	case !overloaded && took <= t.quickest+max(queueTarget, t.quickest):
		t.window = min(t.limit, t.window+1/t.window)
	case start.After(t.lastCut): // those sent before the last cut bring no news
		t.window, t.lastCut = max(1, t.window/2), end
	}
	t.free.Broadcast()
}
