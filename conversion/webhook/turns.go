package webhook

import (
	"time"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

const (
	// shortObject is a length below which no object is dense, so that it need not be measured.
	shortObject = 2 * denseObject
	// denseObject is the number of values above which an object takes many megabytes while steps run on it.
	denseObject = 20_000
	// longObject is the length above which an object counts as dense, since a cast can make values of its text.
	longObject = 128 << 10
	// plainTurns is enough for over a gigabyte of objects a second.
	plainTurns = 8
)

// turns bounds how many objects are converted at once, since one can take a hundred times its
// size meanwhile. Dense ones go one by one, and hold up no others.
type turns struct{ plain, dense turn }

// turn holds a token for each object that is being converted.
type turn chan struct{}

func newTurns() turns { return turns{make(turn, plainTurns), make(turn, 1)} }

// take waits for the turn of an object of this size, which the caller has to end.
func (t turns) take(size jsontree.Size, deadline time.Time) (turn, error) {
	queue := t.plain
	if size.Exceeds(jsontree.Size{Bytes: longObject, Values: denseObject}) {
		queue = t.dense
	}
	select {
	case queue <- struct{}{}:
		return queue, nil
	default:
	}
	select {
	case queue <- struct{}{}:
		return queue, nil
	case <-time.After(time.Until(deadline)):
		return nil, errTimeout
	}
}

func (t turn) end() { <-t }
