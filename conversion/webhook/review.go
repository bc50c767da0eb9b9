package webhook

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/jsontree"
)

var errTimeout = errors.New("the conversion timed out")

// review is one ConversionReview, converted while it is scanned.
type review struct {
	*Handler
	body     *body
	deadline time.Time
	// includes names the last Migration that the calling CRD includes, or is "" for all.
	includes string

	apiVersion, kind, uid, desired string
	// objectsAt is the offset of request.objects, and converted whether they are done.
	objectsAt int
	converted bool

	objectKind   string
	objects      int
	stashIgnored int
	stashEdited  int
	largestStash int
	// failure is why failedObject, and with it the review, could not be converted.
	failure      error
	failedObject string
}

// read returns an error only for what is not a review. It never quotes the body.
func (r *review) read() error {
	s := jsontree.NewScanner(r.body.data)
	err := fields(s, map[string]func() error{
		"apiVersion": text(s, &r.apiVersion),
		"kind":       text(s, &r.kind),
		"request": func() error {
			return fields(s, map[string]func() error{
				"uid":               text(s, &r.uid),
				"desiredAPIVersion": text(s, &r.desired),
				"objects":           func() error { return r.readObjects(s) },
			})
		},
	})
	if err == nil {
		err = s.End()
	}
	switch {
	case err != nil:
		return err
	case r.kind != "ConversionReview" || r.apiVersion != "apiextensions.k8s.io/v1" && r.apiVersion != "apiextensions.k8s.io/v1beta1":
		return errors.New("its kind has to be ConversionReview, and its apiVersion apiextensions.k8s.io/v1 or v1beta1")
	case r.desired == "":
		return errors.New("it has no request.desiredAPIVersion")
	case r.objectsAt > 0 && !r.converted:
		return r.convertAll(jsontree.NewScanner(r.body.data[r.objectsAt:]), r.objectsAt)
	}
	return nil
}

func (r *review) readObjects(s *jsontree.Scanner) error {
	switch kind := s.Peek(); {
	case kind == jsontree.Null:
	case kind != jsontree.Array:
		return fmt.Errorf("request.objects is %s", kind)
	case r.desired != "":
		return r.convertAll(s, 0)
	default:
		// API servers send the version first. Other clients cost a second scan.
		r.objectsAt = s.Offset()
	}
	_, err := s.Value(0)
	return err
}

// convertAll reads the list of objects from a scanner that began at the offset base.
func (r *review) convertAll(s *jsontree.Scanner, base int) error {
	r.converted = true
	return s.Array(func() error {
		if r.failure != nil {
			_, err := s.Value(0)
			return err
		}
		object, size, err := nextObject(s)
		if err != nil {
			return err
		}
		r.failure = r.convertInTurn(object, size, base+s.Offset())
		return nil
	})
}

// nextObject opens the top of a short object, and measures any other.
func nextObject(s *jsontree.Scanner) (*jsontree.Node, jsontree.Size, error) {
	if object := s.ShortValue(2, shortObject); object != nil {
		return object, jsontree.Size{}, nil
	}
	object, err := s.Value(0)
	return object, object.Size(), err
}

// convertInTurn adds to the reply an object that ends at the offset consumed.
func (r *review) convertInTurn(object *jsontree.Node, size jsontree.Size, consumed int) error {
	if err := engine.CheckSize(size); err != nil {
		return fmt.Errorf("object %d of the review: %w", r.objects+1, err) // its name would have to be opened
	}
	turn, err := r.turns.take(size, r.deadline)
	if err != nil {
		return err
	}
	defer turn.end()
	if err := r.convert(object); err != nil {
		r.failedObject = engine.Describe(object)
		return err
	}
	out := r.body.scratch()
	if r.objects++; r.objects > 1 {
		out = append(out, ',')
	}
	r.body.emit(object.Append(out), consumed)
	return r.body.reserveReply(r.body.overflow.Len())
}

func (r *review) convert(object *jsontree.Node) error {
	if r.objects == 0 {
		r.objectKind = strings.Clone(object.Get("kind").Text())
	} else if time.Until(r.deadline) < 0 {
		return errTimeout
	}
	stats, err := r.set.ServeIncluding(r.includes, object, r.desired, r.schemas)
	r.stashIgnored += stats.Ignored
	r.stashEdited += stats.Outdated
	r.largestStash = max(r.largestStash, stats.StashBytes)
	return err
}

// fields reads an object, each known field once, and skips the rest.
func fields(s *jsontree.Scanner, known map[string]func() error) error {
	return s.Object(func(key string) error {
		read, ok := known[key]
		if !ok {
			_, err := s.Value(0)
			return err
		}
		if read == nil {
			return fmt.Errorf("it has %s twice", key)
		}
		// The map would keep key, whose bytes read may overwrite.
		known[strings.Clone(key)] = nil
		return read()
	})
}

// text reads a string, and copies it out of the body.
func text(s *jsontree.Scanner, into *string) func() error {
	return func() error {
		value, err := s.Value(0)
		if err == nil && !value.Is(jsontree.String) {
			return fmt.Errorf("%s ends at byte %d, where a string belongs", value.Kind(), s.Offset())
		}
		*into = strings.Clone(value.Text())
		return err
	}
}
