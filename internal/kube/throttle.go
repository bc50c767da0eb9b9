package kube

import (
	"sync"
	"time"
)

// queueTarget is how much longer than the quickest request one may take before
// that counts as a sign of a busy server.
const queueTarget = 250 * time.Millisecond

// floorLife is how long the time of a lone request stands for the quickest. After it
// the throttle finds out anew, at the price of a few slow rounds.
const floorLife = time.Minute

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
	// floor is what a slow request took that had no other of ours to wait for. A webhook
	// or the network makes it so, and a smaller window would not help.
	floor      time.Duration
	floorUntil time.Time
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
	if end.After(t.floorUntil) {
		t.floor = 0
	}
	baseline := max(t.quickest, t.floor)
	switch {
	case !overloaded && took <= baseline+max(queueTarget, baseline):
		t.grow()
	case !start.After(t.lastCut): // those sent before the last cut bring no news
	case !overloaded && t.window < 2:
		t.floor, t.floorUntil = took, end.Add(floorLife)
	default:
		t.window, t.lastCut = max(1, t.window/2), end
	}
	t.free.Broadcast()
}

// grow adds one place a round, or doubles the window if it has just found its floor.
func (t *throttle) grow() {
	step := 1 / t.window
	if t.floor > 0 && t.lastCut.Before(t.floorUntil.Add(-floorLife)) {
		step = 1
	}
	t.window = min(t.limit, t.window+step)
}
