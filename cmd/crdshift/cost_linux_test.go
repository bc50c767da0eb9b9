package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// runsPerFigure is how many runs a benchmark takes the median of.
const runsPerFigure = 3

// programCost is what one run of the real program takes.
type programCost struct{ seconds, cpuSeconds, peakBytes float64 }

// measureProgram runs the program with the collector's settings that a user has, and returns its output.
func measureProgram(b *testing.B, args ...string) (string, programCost) {
	b.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(b.Context(), testcluster.Binary(b), args...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, append(os.Environ(), "GOGC=")
	start := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	// The peak that wait4 reports starts at that of this process.
	var cost programCost
	for peak := residentPeakOf(cmd.Process.Pid); peak > 0; peak = residentPeakOf(cmd.Process.Pid) {
		cost.peakBytes = peak
		time.Sleep(5 * time.Millisecond)
	}
	if err := cmd.Wait(); err != nil || cost.peakBytes == 0 {
		b.Fatalf("%v, with a peak of %.0f: %.500s", err, cost.peakBytes, &stderr)
	}
	cost.seconds = time.Since(start).Seconds()
	cost.cpuSeconds = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	return stdout.String(), cost
}

// residentPeakOf returns the most memory that a process has had, in bytes, or 0 once it has ended.
func residentPeakOf(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(line, &kibibytes)
	return kibibytes * 1024
}

func medianCost(runs []programCost) programCost {
	median := func(of func(programCost) float64) float64 {
		var values []float64
		for _, run := range runs {
			values = append(values, of(run))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return programCost{
		seconds:    median(func(c programCost) float64 { return c.seconds }),
		cpuSeconds: median(func(c programCost) float64 { return c.cpuSeconds }),
		peakBytes:  median(func(c programCost) float64 { return c.peakBytes }),
	}
}
