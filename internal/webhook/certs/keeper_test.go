package certs

import (
	"testing"
	"time"
)

func TestTheNextStepOfARenewal(t *testing.T) {
	now := time.Now()
	pairs := map[string]*Pair{
		"young":     issue(t, "hook", now.Add(-year/2+time.Hour)),
		"halfway":   issue(t, "hook", now.Add(-year/2-time.Hour)),
		"next":      issue(t, "hook", now),
		"expired":   issue(t, "hook", now.Add(-2*year)),
		"misnamed":  issue(t, "other", now),
		"(nothing)": nil,
	}
	nameOf := func(p *Pair) string {
		for name, known := range pairs {
			if p == known {
				return name
			}
		}
		if p.usable([]string{"hook"}, now) {
			return "(new)"
		}
		return "(unusable)"
	}
	for _, c := range []struct {
		name string
		// The Secret has current and next. The replica has serving, and has seen trusted in every CRD for trustedFor.
		current, next, serving, trusted string
		trustedFor                      time.Duration
		want                            [2]string
	}{
		{name: "the first certificate is served at once", want: [2]string{"(new)", "(nothing)"}},
		{name: "a young one stays", current: "young", want: [2]string{"young", "(nothing)"}},
		{name: "halfway, the next is issued and not served", current: "halfway", want: [2]string{"halfway", "(new)"}},
		{name: "the next waits until it is in every CRD", current: "halfway", next: "next", trustedFor: time.Hour, want: [2]string{"halfway", "next"}},
		{name: "and until API servers have seen it", current: "halfway", next: "next", trusted: "next", trustedFor: 4 * time.Minute, want: [2]string{"halfway", "next"}},
		{name: "and is then served", current: "halfway", next: "next", trusted: "next", trustedFor: 5 * time.Minute, want: [2]string{"next", "(nothing)"}},
		{name: "an emptied Secret asks for a renewal, and not for an outage", serving: "young", want: [2]string{"young", "(new)"}},
		{name: "an expired one gives way to the next at once", current: "expired", next: "next", want: [2]string{"next", "(nothing)"}},
		{name: "or to a new one", current: "expired", next: "expired", want: [2]string{"(new)", "(nothing)"}},
		{name: "one for another host is replaced", current: "misnamed", want: [2]string{"(new)", "(nothing)"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			k := &Keeper{
				Options: Options{Lifetime: year}, hosts: []string{"hook"}, now: func() time.Time { return now },
				trusted: pairs[c.trusted], trustedAt: now.Add(-c.trustedFor),
			}
			k.serving.Store(pairs[c.serving])
			s, err := k.advance(state{current: pairs[c.current], next: pairs[c.next]})
			if got := [2]string{nameOf(s.current), nameOf(s.next)}; err != nil || got != c.want {
				t.Errorf("the Secret is to have %v, want %v: %v", got, c.want, err)
			}
		})
	}
}
