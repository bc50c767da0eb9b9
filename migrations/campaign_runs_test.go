package migrations_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// process is one run of the program in a campaign.
type process struct {
	*exec.Cmd
	command        string
	differed       map[string][]string
	stdout, stderr bytes.Buffer
	ended          chan struct{}
	// intrudedLate is set if another CRD came only once the run had made its report, and was tidying up.
	intrudedLate    *atomic.Bool
	mayBeTerminated bool
}

// isTidying reports whether a write is one of those after a run's report: storing that, its last Events, or freeing its lock.
func (c call) isTidying() bool {
	if c.isReport() {
		return true
	}
	if c.writes("/events") {
		return !bytes.Contains(c.body, []byte(`Started"`))
	}
	return c.Method == http.MethodPatch && bytes.Contains(c.body, []byte(`"`+marks.LockAnnotation+`":null`))
}

// start runs the program, with each of its requests going through handle.
func (c *campaign) start(command string, flags []string, handle func(call)) *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tell("%s %v", command, flags)
	p := &process{command: command, differed: c.differing(), ended: make(chan struct{}), intrudedLate: new(atomic.Bool)}
	c.agePartsForRun()
	if c.neighbours != nil {
		clear(c.neighbours.late)
	}
	if c.options.HostWebhook != "" {
		c.host() // as a new pod has an address of its own
	}
	c.intercept(handle)
	if p.Cmd = c.command(command, "-o", "json"); command == "rollback" {
		p.Args = append(p.Args, c.name())
	}
	p.Args = append(p.Args, flags...)
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	c.must(p.Start())
	go func() {
		_ = p.Wait() // conclude reads the exit status
		close(p.ended)
	}()
	return p
}

// conclude waits for a run's end, judges it unless it was killed, and settles what it names.
func (c *campaign) conclude(p *process) *ending {
	<-p.ended
	c.mu.Lock()
	defer c.mu.Unlock()
	e := &ending{command: p.command, exit: p.ProcessState.ExitCode(), differed: p.differed, intruded: c.intruded, intrudedLate: p.intrudedLate.Load()}
	if e.exit < 0 {
		c.tell("killed")
		return e
	}
	if e.exit == 128+int(syscall.SIGTERM) && p.mayBeTerminated {
		e.exit = 1 // it is held to all that a failure is
	}
	if err := json.Unmarshal(p.stdout.Bytes(), &e.report); err != nil {
		c.Fatalf("exit %d with no report: %v\n%s", e.exit, err, &p.stderr)
	}
	c.tell("exit %d, %s: %.400v", e.exit, e.report.Outcome, e.problems())
	c.verdict(e)
	if e.exit == 0 {
		c.intruded = false
		clear(c.edited)
	}
	c.settle(e)
	return e
}

// disturbedRun makes a run beside the clients, and does something to it at one of its writes.
func (c *campaign) disturbedRun(command string, flags []string) {
	c.mu.Lock()
	at := int32(2 + c.script.IntN(8+3*len(c.model)))
	c.mu.Unlock()
	var (
		disturbance = []string{"", "", "kill", "kill", "kill", "kill", "SIGTERM", "SIGINT", "CRD", "CRD", "CRD", "pause", "lag", "lag"}[c.script.IntN(14)]
		intruder    = shape(c.script.IntN(2))
		budget      atomic.Int32 // of the writes that aim at the object which the run is about to write
		writes      atomic.Int32
		woken       atomic.Bool
		isLate      atomic.Bool
		started     = make(chan *process, 1)
		paused      = make(chan struct{})
	)
	budget.Store(int32(c.script.IntN(30)))
	if disturbance == "pause" && command == "migrate" && len(flags) == 1 {
		flags = append(flags, "--rollback-on-failure")
	}
	var lagging *lag
	if disturbance == "lag" {
		lagging = c.startLag()
	}
	if lagging != nil {
		defer lagging.catchUp()
	}
	// A request that a run has given up on can arrive after its end.
	signal := func(signal os.Signal) (isAlive bool) {
		if isAlive = (<-started).Process.Signal(signal) == nil; isAlive {
			c.counts.add("runs disturbed by " + disturbance)
		}
		return isAlive
	}
	p := c.start(command, flags, func(r call) {
		if !r.isWrite() || strings.Contains(r.URL.Path, "/leases") {
			r.forward()
			return
		}
		if woken.Load() {
			c.wantRefused(r)
			return
		}
		c.race(r, &budget)
		c.wantOwnersServed(r)
		if !r.isTidying() {
			isLate.Store(false)
		}
		write := writes.Add(1)
		if lagging != nil {
			c.lagBefore(r, lagging, write >= at)
		}
		if write != at {
			r.forward()
			return
		}
		switch disturbance {
		case "kill":
			r.land()
			signal(os.Kill)
		case "SIGTERM":
			signal(syscall.SIGTERM)
			r.forward()
		case "SIGINT":
			signal(os.Interrupt)
			r.forward()
		case "pause":
			isPaused := signal(syscall.SIGSTOP)
			r.forward()
			if isPaused {
				close(paused)
			}
		case "CRD":
			isLate.Store(r.isTidying())
			c.intrude(intruder)
			r.forward()
		default:
			r.forward()
		}
	})
	p.intrudedLate, p.mayBeTerminated = &isLate, disturbance == "SIGTERM"
	started <- p
	defer c.keepWriting()()
	select {
	case <-p.ended:
		c.conclude(p)
	case <-paused:
		c.conclude(c.start(command, flags, c.oversee)) // it waits for the lock to expire
		woken.Store(true)
		c.must(p.Process.Signal(syscall.SIGCONT))
		<-p.ended
	}
}

// race has a client write just ahead of one of the run's writes.
func (c *campaign) race(r call, budget *atomic.Int32) {
	c.mu.Lock()
	now, careful, owns, isTyped := c.chance(0.3), c.chance(0.6), c.chance(0.05), c.chance(0.03)
	c.mu.Unlock()
	_, below, _ := strings.Cut(r.URL.Path, "/widgets/")
	name, _, _ := strings.Cut(below, "/")
	if now && budget.Add(-1) >= 0 {
		c.act(name, careful)
	}
	if isTyped && name != "" {
		c.updateWithEarlierTypes()
	}
	if now {
		c.writeNeighbour()
	}
	if owns && name != "" {
		c.addPart(name)
	}
}

// updateWithEarlierTypes is for the time of a bridge. Between runs, only the guard and stopping the operator help against it.
func (c *campaign) updateWithEarlierTypes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	live, in := c.liveCRD(), oldShape
	isKnown := func(known *definition) bool {
		return slices.EqualFunc(known.Spec.Versions, live.Spec.Versions, sameVersion)
	}
	// What it erases of a client's own write, no run has had a part in.
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(c.model)), func(name string) bool { return c.edited[name] })
	if len(names) == 0 || slices.ContainsFunc(c.definitions[:], isKnown) {
		return
	}
	if c.state() == marks.RollingBack {
		in = newShape
	}
	types, err := crd.NewSchema(c.definitions[in], c.versions[in])
	c.check(err)
	if c.updateWithTypes(pick(c.clients, names...), in, types) && !c.holds() {
		c.intruded = true
	}
}

// oversee handles the requests of a run that nothing disturbs.
func (c *campaign) oversee(r call) {
	c.wantOwnersServed(r)
	r.forward()
}

// keepWriting has a careful client write at its own pace, until stop is called.
func (c *campaign) keepWriting() (stop func()) {
	var running sync.WaitGroup
	done := make(chan struct{})
	running.Go(func() {
		for range 40 {
			select {
			case <-done:
				return
			case <-time.After(150 * time.Millisecond):
				c.act("", true)
			}
		}
	})
	return func() {
		close(done)
		running.Wait()
	}
}

// wantRefused lets through a write of a run that has lost its lock. One that was on its
// way at the pause may still come, and has to fail by its precondition. A run that was paused before
// it had a lock may take and free one that is free by now.
func (c *campaign) wantRefused(r call) {
	if bytes.HasPrefix(r.body, []byte(`{"metadata":{"annotations":{"`+marks.LockAnnotation)) && !r.isRenewal() && !c.isLocked(r) {
		r.forward()
		return
	}
	if r.land().Code < http.StatusBadRequest {
		c.violation("a run that has lost its lock wrote: %s %s %.500s", r.Method, r.URL.Path, r.body)
	}
	r.reply(http.StatusConflict, `{"kind":"Status","reason":"Conflict"}`)
}

// isLocked reports whether a request is for a CRD that has a lock, and does not free that.
func (c *campaign) isLocked(r call) bool {
	live, err := c.crds().Get(c.Context(), path.Base(r.URL.Path), metav1.GetOptions{})
	isFreeing := bytes.Contains(r.body, []byte(marks.LockAnnotation+`":null`))
	return err != nil || live.Annotations[marks.LockAnnotation] != "" && !isFreeing
}
