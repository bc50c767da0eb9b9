package migrate

import (
	"cmp"
	"math"
	"time"

	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
)

// cost adds up what the changes of a CRD's objects take.
type cost struct {
	writes int
	// written and listed are bytes.
	written, listed int64
}

const (
	// writesPerSecond is what a small API server takes.
	writesPerSecond = 250
	// fixedTime is for the changes of the CRD and of the hold.
	fixedTime = 4 * time.Second
)

// add takes in the work on an object of about that size.
func (c *cost) add(work *objectWork, size int) {
	c.listed += int64(size)
	if work.Faults != nil || !work.Writes() {
		return
	}
	writes := 1
	if work.Rewrites() && !cr.Same(cr.Status, work.Current, work.Want) {
		writes++
	}
	if work.Rewrites() && work.Owners != nil {
		writes++
	}
	c.writes, c.written = c.writes+writes, c.written+int64(writes*size)
}

// estimate returns what a plan says of a CRD's run. etcd keeps a copy of each write until it compacts.
func (p *pipeline) estimate(u *crdUpgrade) (e Estimate) {
	c := u.predictions.cost
	if e.EtcdBytes = c.written; p.run.BackupDir == "" {
		e.EtcdBytes += c.listed // before and after are alike, and compress to less than one of them
	}
	if u.hold.isPossible && len(u.strategy.Held) > 0 {
		writes := 0
		for _, other := range p.upgrades { // no hold goes before the objects of every CRD are written
			writes += other.predictions.cost.writes
		}
		rate := min(writesPerSecond, cmp.Or(p.run.QPS, writesPerSecond))
		e.Held = journal.PrintPaths(u.strategy.Held)
		e.HoldSeconds = int(math.Ceil((fixedTime + 2*p.run.Settle.Time()).Seconds() + float64(writes)/rate))
	}
	return e
}
