package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/phrase"
	"github.com/crdshift/crdshift/migrations"
)

// longestSilence is the time after which a log gets a line, whether or not anything has changed.
const longestSilence = 8 * time.Second

// progress shows that a command is at work, and how far a run has got. On a terminal it redraws
// one line. Elsewhere it prints a line for each phase once that has come to rest, and one now and
// then while it lasts.
type progress struct {
	w     io.Writer
	width int // of the terminal, or zero

	mu             sync.Mutex
	began, printed time.Time
	// phases are in the order in which they began, and latest is the one last heard of, or nil.
	phases []*phase
	latest *phase
}

// phase adds up one phase over all CRDs.
type phase struct {
	name string
	crds map[string]migrations.Progress
	// seen is its line at the last tick, and printed the one last printed.
	seen, printed string
}

func newProgress(w io.Writer, now time.Time) *progress {
	return &progress{w: w, width: terminalWidth(w), began: now, printed: now}
}

// showProgress returns one that keeps itself up to date until end is called.
func showProgress(w io.Writer) (_ *progress, end func()) {
	p, period := newProgress(w, time.Now()), time.Second
	if p.width > 0 {
		period = 100 * time.Millisecond
	}
	ctx, cancel := context.WithCancel(context.Background())
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for ticks := time.Tick(period); ctx.Err() == nil; {
			select {
			case now := <-ticks:
				p.tick(now)
			case <-ctx.Done():
			}
		}
	})
	return p, sync.OnceFunc(func() {
		cancel()
		ticking.Wait()
		p.end()
	})
}

// whileWorking does some work that prints nothing, and shows meanwhile that it goes on.
func whileWorking[T any](w io.Writer, work func() (T, error)) (T, error) {
	_, end := showProgress(w)
	defer end()
	return work()
}

// showSignOfLife is whileWorking for a command that prints notes meanwhile. Call end before
// its result is printed, which may wait for a pager.
func showSignOfLife(cmd *cobra.Command) (end func()) {
	p, end := showProgress(cmd.ErrOrStderr())
	cmd.SetErr(p)
	return end
}

// Write passes a note on, between two lines of progress.
func (p *progress) Write(note []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.w.Write(note)
}

func (p *progress) update(now migrations.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.For != "" { // each wait has a line of its own
		now.Phase = fmt.Sprintf("%-8s for %s", now.Phase, now.For)
	}
	i := slices.IndexFunc(p.phases, func(known *phase) bool { return known.name == now.Phase })
	if i < 0 {
		i = len(p.phases)
		p.phases = append(p.phases, &phase{name: now.Phase, crds: map[string]migrations.Progress{}})
	}
	p.latest = p.phases[i]
	p.latest.crds[now.CRD] = now
}

func (p *progress) tick(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	elapsed, isDue := now.Sub(p.began).Truncate(time.Second), now.Sub(p.printed) >= longestSilence
	if p.redraws() {
		fmt.Fprintf(p.w, "\r\x1b[K%.*s", p.width-1, p.status(elapsed))
		return
	}
	for _, phase := range p.phases {
		line := phase.line(0)
		if line != phase.printed && (line == phase.seen || phase != p.latest || isDue) {
			fmt.Fprintln(p.w, line)
			phase.printed, p.printed = line, now
		}
		phase.seen = line
	}
	if now.Sub(p.printed) >= longestSilence {
		fmt.Fprintln(p.w, p.status(elapsed))
		p.printed = now
	}
}

// redraws is false before the first phase, when a credential plugin may be asking for a password.
func (p *progress) redraws() bool { return p.width > 0 && p.latest != nil }

func (p *progress) status(elapsed time.Duration) string {
	const barLength = 24
	switch {
	case p.latest == nil:
		return fmt.Sprintf("working (%s)", elapsed)
	case p.width == 0:
		return fmt.Sprintf("%s (%s)", p.latest.line(0), elapsed)
	}
	return fmt.Sprintf("%s (%s)", p.latest.line(barLength), elapsed)
}

func (p *progress) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flush()
}

// flush clears a terminal's line, or brings a log up to date.
func (p *progress) flush() {
	if p.redraws() {
		fmt.Fprint(p.w, "\r\x1b[K")
		return
	}
	for _, phase := range p.phases {
		if line := phase.line(0); line != phase.printed {
			fmt.Fprintln(p.w, line)
			phase.printed = line
		}
	}
}

// line has a bar of some length, which may be zero.
func (p *phase) line(barLength int) string {
	var sum migrations.Progress
	for _, c := range p.crds {
		sum.CRD, sum.Done, sum.Total = c.CRD, sum.Done+c.Done, sum.Total+c.Total
	}
	if len(p.crds) > 1 {
		sum.CRD = "in " + phrase.Count(len(p.crds), "CRD")
	}
	line, isBounded := fmt.Sprintf("%-8s ", p.name), sum.Total > 0 && sum.Done <= sum.Total
	if isBounded && barLength > 0 {
		filled := barLength * sum.Done / sum.Total
		line += "[" + strings.Repeat("#", filled) + strings.Repeat("-", barLength-filled) + "] "
	}
	switch {
	case isBounded:
		line += fmt.Sprintf("%d/%d ", sum.Done, sum.Total)
	case sum.Done > 0:
		line += fmt.Sprintf("%d ", sum.Done)
	}
	return strings.TrimSpace(line + sum.CRD)
}
