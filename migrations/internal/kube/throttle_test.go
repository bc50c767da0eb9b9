package kube

import (
	"testing"
	"time"
)

func TestTheWindowFollowsTheServer(t *testing.T) {
	throttle, now := newThrottle(16), time.Unix(0, 0)
	// round is one window of requests, all sent at once.
	round := func(took time.Duration, overloaded bool) int {
		start := now.Add(time.Millisecond)
		now = start.Add(took)
		for range int(throttle.window) {
			throttle.inFlight++
			throttle.leave(start, now, overloaded)
		}
		return int(throttle.window)
	}
	for i, c := range []struct {
		took       time.Duration
		overloaded bool
		want       int
	}{
		{20 * time.Millisecond, false, 16},
		{time.Second, false, 8},
		{time.Millisecond, true, 4},
		{time.Second, false, 2},
		{time.Second, false, 1},
		{time.Second, false, 1},
		{30 * time.Millisecond, false, 2},
	} {
		if got := round(c.took, c.overloaded); got != c.want {
			t.Fatalf("after round %d the window is %d, want %d", i, got, c.want)
		}
	}
	for range 20 {
		round(30*time.Millisecond, false)
	}
	if throttle.window != 16 {
		t.Errorf("the window recovered only to %v", throttle.window)
	}
}
