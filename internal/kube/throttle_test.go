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

func TestSteadySlowWritesDoNotKeepTheWindowShut(t *testing.T) {
	throttle, now := newThrottle(16), time.Unix(0, 0)
	// run sends a window of requests at a time, for so many rounds, and returns how many it has sent.
	run := func(rounds int, took func(inFlight int) time.Duration) (sent int) {
		for range rounds {
			start, n := now.Add(time.Millisecond), int(throttle.window)
			now, sent = start.Add(took(n)), sent+n
			for range n {
				throttle.inFlight++
				throttle.leave(start, now, false)
			}
		}
		return sent
	}
	run(1, func(int) time.Duration { return 5 * time.Millisecond }) // as a read is
	// As through a slow webhook, for five minutes.
	if sent := run(1000, func(int) time.Duration { return 300 * time.Millisecond }); sent < 15_000 {
		t.Errorf("it sent %d of 16,000", sent)
	}
	// The webhook is quick again, and now the requests queue behind each other.
	run(500, func(inFlight int) time.Duration { return time.Duration(inFlight) * 60 * time.Millisecond })
	if throttle.window > 6 {
		t.Errorf("the window is %v", throttle.window)
	}
}
