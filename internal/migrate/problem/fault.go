// Package problem holds what goes wrong in a run: faults, their codes, and the list
// that groups them by cause for the report.
package problem

import (
	"errors"
	"fmt"

	"github.com/crdshift/crdshift/internal/object/objpath"
)

// Fault is why one object, or a whole run, cannot go on, or what deserves a warning.
// Faults that differ only in their object become one Group.
type Fault struct {
	Code, Cause, Cure string
	// Path is the field concerned, if it is known.
	Path objpath.Path
}

// New returns a fault whose cause is formatted.
func New(code, format string, args ...any) *Fault {
	return &Fault{Code: code, Cause: fmt.Sprintf(format, args...)}
}

// WithCure sets what to do about the fault, and returns it.
func (f *Fault) WithCure(format string, args ...any) *Fault {
	f.Cure = fmt.Sprintf(format, args...)
	return f
}

func (f *Fault) Error() string { return f.Cause }

// Faults is all that is wrong with one object.
type Faults []*Fault

func (f Faults) Error() string { return f[0].Cause }

// In returns the faults in an error, or nil if that concerns more than one object.
func In(err error) Faults {
	if f, ok := errors.AsType[*Fault](err); ok {
		return Faults{f}
	}
	all, _ := errors.AsType[Faults](err)
	return all
}
