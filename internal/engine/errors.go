package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/phrase"
)

// Position is a place in a Migration file.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

func (p Position) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// StepError says that a step could not apply to an object.
type StepError struct {
	// Object is the object's kind, namespace and name.
	Object   string
	Position Position
	Action   string
	Path     objpath.Path
	// Err may quote the object where it comes from CEL or from a Go function.
	Err error
}

func (e *StepError) Error() string { return e.Object + ": " + e.Cause() }

// Cause is the message without the object's name.
func (e *StepError) Cause() string {
	if len(e.Path) == 0 {
		return fmt.Sprintf("%v (%s at %s)", e.Err, e.Action, e.Position)
	}
	return fmt.Sprintf("%s: %v (%s at %s)", e.Path, e.Err, e.Action, e.Position)
}

func (e *StepError) Unwrap() error { return e.Err }

// objectError is any other failure of one object.
type objectError struct {
	object string
	cause  error
}

func failureOf(object *jsontree.Node, cause error) error {
	return &objectError{Describe(object), cause}
}

func (e *objectError) Error() string { return e.object + ": " + e.cause.Error() }

func (e *objectError) Unwrap() error { return e.cause }

// Cause returns the message of an error without the name of its object.
func Cause(err error) string {
	if failure, ok := errors.AsType[*objectError](err); ok {
		return failure.cause.Error()
	}
	if failure, ok := errors.AsType[*StepError](err); ok {
		return failure.Cause()
	}
	return err.Error()
}

// Describe names an object as messages do: Kind namespace/name.
func Describe(object *jsontree.Node) string {
	name := cmp.Or(object.Get("metadata", "name").Text(), "(no name)")
	return phrase.Object(object.Get("kind").Text(), object.Get("metadata", "namespace").Text(), name)
}
