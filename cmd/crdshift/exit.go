package main

import (
	"errors"
	"fmt"
	"io"
)

const (
	exitDone       = 0
	exitFailed     = 1
	exitNotStarted = 2
	// exitTerminated is what a shell reports for SIGTERM. The Job tries such a pod again.
	exitTerminated = 143
)

// errFindings ends a command with status 1 after its report has said why.
var errFindings = errors.New("findings")

// failure is an error of a command that did start.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// failed marks err as a refusal or an unfinished job, status 1. Any other
// error means that the command could not start. failed(nil) is nil.
func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

// exitStatus prints err and returns the status that it stands for.
func exitStatus(err error, stderr io.Writer) int {
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errFindings):
		return exitFailed
	}
	fmt.Fprintln(stderr, "crdshift:", err)
	if errors.As(err, new(failure)) {
		return exitFailed
	}
	return exitNotStarted
}
