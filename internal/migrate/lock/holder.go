package lock

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
)

// holder identifies a run, well enough that the next one on the same machine can
// see at once that it was killed.
type holder struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Processes stands for the table in which PID means something. Only Linux has it.
	Processes string `json:"processes,omitempty"`
}

// active holds the IDs of this process's own locks.
var active sync.Map

func newHolder() holder {
	host, _ := os.Hostname() // it is only shown
	h := holder{ID: rand.Text(), Host: host, PID: os.Getpid(), Processes: processTable()}
	active.Store(h.ID, true)
	return h
}

func (h holder) leave() { active.Delete(h.ID) }

func (h holder) String() string {
	return fmt.Sprintf("process %d on %s", h.PID, h.Host)
}

func processTable() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	host, hostErr := os.Hostname() // machines cloned from a snapshot share the other two
	if errors.Join(bootErr, namespaceErr, hostErr) != nil {
		return ""
	}
	sum := sha256.Sum256(append(boot, namespace+host...))
	return fmt.Sprintf("%x", sum[:8])
}

// isDead is true only where that is certain.
func (h holder) isDead() bool {
	if h.Processes == "" || h.Processes != processTable() {
		return false
	}
	if h.PID == os.Getpid() {
		_, running := active.Load(h.ID)
		return !running
	}
	process, err := os.FindProcess(h.PID)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
