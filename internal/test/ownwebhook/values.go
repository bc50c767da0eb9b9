package ownwebhook

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// A flavour makes a value of one form from a number, and another from any other.
type flavour func(n int64) *jsontree.Node

func text(format string) flavour {
	return func(n int64) *jsontree.Node { return jsontree.NewString(fmt.Sprintf(format, n)) }
}

var (
	plain      = text("x%d")
	apiVersion = text("x%d.example.com/v1")
	// Go's types decode these from a string, and a schema often says no more than that it is one.
	duration  flavour = func(n int64) *jsontree.Node { return jsontree.NewString((time.Duration(n) * time.Second).String()) }
	timestamp flavour = func(n int64) *jsontree.Node {
		return jsontree.NewString(time.Unix(1_700_000_000+n, 0).UTC().Format(time.RFC3339))
	}
	flavours = []flavour{plain, duration, text("%d"), timestamp, apiVersion, text("https://x%d.example.com"), text(`{"x":%d}`)}
)

// replace gives a value a new one of a flavour, if the schema allows that.
func (q *Quiz) replace(path objpath.Path, value *jsontree.Node, f flavour) bool {
	q.serial++
	fresh := f(q.serial)
	if !q.source.Allows(path, fresh.Bytes()) {
		return false
	}
	*value = *fresh
	return true
}

// makeUnique gives each string and each whole number a value that no other has, where the schema leaves the choice.
func (q *Quiz) makeUnique(object *jsontree.Node) {
	q.eachLeaf(object, func(path objpath.Path, value *jsontree.Node) {
		node, _ := q.source.At(path)
		choices := flavours
		switch {
		case value.Is(jsontree.Number):
			choices = []flavour{jsontree.NewInt}
		case !value.Is(jsontree.String) || len(crd.Limits(node).Enum) > 0:
			return
		case strings.EqualFold(path[len(path)-1].Name, "apiVersion"):
			choices = []flavour{apiVersion}
		}
		for _, f := range choices {
			if q.replace(path, value, f) {
				return
			}
		}
	})
}

func (q *Quiz) eachString(object *jsontree.Node, visit func(objpath.Path, *jsontree.Node)) {
	q.eachLeaf(object, func(path objpath.Path, value *jsontree.Node) {
		if value.Is(jsontree.String) {
			visit(path, value)
		}
	})
}

// taste asks about each string of a refused object alone, and where that is refused, about it in each flavour.
// It reports whether it has found one.
func (q *Quiz) taste(ctx context.Context, object *jsontree.Node) (hasLearnt bool, err error) {
	isTaken := func(path objpath.Path, value *jsontree.Node) bool {
		out, _, failure := q.Convert(ctx, holding(object, path, value))
		err = cmp.Or(err, failure)
		return out != nil
	}
	q.eachString(object, func(path objpath.Path, value *jsontree.Node) {
		if _, isKnown := q.flavours[path.String()]; isKnown || err != nil || isTaken(path, value) {
			return
		}
		q.flavours[path.String()] = nil
		for _, f := range flavours {
			if sample := value.Clone(); err == nil && q.replace(path, sample, f) && isTaken(path, sample) {
				q.flavours[path.String()], hasLearnt = f, true
				return
			}
		}
	})
	return hasLearnt, err
}

// holding returns an object like another, with nothing but a value at a path of its schema.
func holding(like *jsontree.Node, path objpath.Path, value *jsontree.Node) *jsontree.Node {
	var concrete objpath.Path
	like.Each(path, func(found objpath.Path, _ *jsontree.Node) { concrete = found.Join() })
	for i := len(concrete) - 1; i >= 0; i-- {
		if concrete[i].Kind == objpath.Field {
			value = jsontree.NewObject(jsontree.Member{Key: concrete[i].Name, Value: value})
		} else {
			value = jsontree.NewArray(value)
		}
	}
	for _, key := range []string{"apiVersion", "kind", "metadata"} {
		value.Set(key, like.Get(key))
	}
	return value
}
