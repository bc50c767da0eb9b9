package engine

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

type cast struct {
	path     objpath.Path
	from, to v1alpha1.Type
}

type family uint8

const (
	scalars family = iota + 1
	durations
	documents
)

// castTypes gives each type's family, and the JSON type that holds it.
var castTypes = map[v1alpha1.Type]struct {
	family family
	kind   jsontree.Kind
}{
	v1alpha1.TypeString:       {scalars, jsontree.String},
	v1alpha1.TypeInteger:      {scalars, jsontree.Number},
	v1alpha1.TypeNumber:       {scalars, jsontree.Number},
	v1alpha1.TypeBoolean:      {scalars, jsontree.Bool},
	v1alpha1.TypeDuration:     {durations, jsontree.String},
	v1alpha1.TypeSeconds:      {durations, jsontree.Number},
	v1alpha1.TypeMilliseconds: {durations, jsontree.Number},
	v1alpha1.TypeYAML:         {documents, jsontree.String},
	v1alpha1.TypeJSON:         {documents, jsontree.String},
	v1alpha1.TypeObject:       {documents, jsontree.Object},
}

func compileCast(a argument, written *v1alpha1.Cast) (action, action, error) {
	from, to := written.From, written.To
	if castTypes[from].family == 0 || castTypes[from].family != castTypes[to].family || from == to {
		return nil, nil, a.errorf("no cast from %q to %q: it goes between string, integer, number and boolean; "+
			"between duration, seconds and milliseconds; or between yaml, json and object", from, to)
	}
	path, err := a.field("path").path()
	return cast{path, from, to}, cast{path, to, from}, err
}

func (s cast) apply(r *run, self *jsontree.Node) error {
	from, to := castTypes[s.from], castTypes[s.to]
	return r.each(self, s.path, func(n *jsontree.Node) (err error) {
		kind := n.Kind()
		if kind == jsontree.Array && from.family == documents {
			kind = jsontree.Object
		}
		var value *jsontree.Node
		switch {
		case kind == jsontree.Null || kind == to.kind && kind != from.kind:
			return nil
		case kind != from.kind:
			return fmt.Errorf("cannot cast from %s to %s: it is %s", s.from, s.to, n.Kind())
		case from.family == scalars:
			value, err = s.scalar(n, r.stashing)
		case from.family == durations:
			value, err = s.duration(n)
		default:
			value, err = s.document(r, n)
		}
		if err != nil {
			return r.misfit(n, fmt.Errorf("cannot cast from %s to %s: %w", s.from, s.to, err))
		}
		if err := r.grow(value.Size()); err != nil {
			return err
		}
		r.record.absorb(n)
		replace(n, value)
		return nil
	})
}

// scalar drops a fraction only where the stash keeps it.
func (s cast) scalar(n *jsontree.Node, stashing bool) (*jsontree.Node, error) {
	text := n.Text()
	switch {
	case s.to == v1alpha1.TypeString:
		if n.Is(jsontree.Number) {
			text = string(n.AppendCanonical(nil))
		}
		return jsontree.NewString(text), nil
	case s.to == v1alpha1.TypeBoolean:
		v, err := strconv.ParseBool(text)
		if err != nil {
			return nil, errors.New("it is none of true, false, 1 and 0")
		}
		return jsontree.NewBool(v), nil
	case n.Is(jsontree.Bool) && text == "true":
		return jsontree.NewInt(1), nil
	case n.Is(jsontree.Bool):
		return jsontree.NewInt(0), nil
	}
	whole, err := strconv.ParseInt(text, 10, 64)
	if err == nil {
		return jsontree.NewInt(whole), nil
	}
	tooLarge := errors.Is(err, strconv.ErrRange)
	f, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsNaN(f):
		return nil, errors.New("the text is not a number")
	case s.to == v1alpha1.TypeNumber:
		return jsontree.NewFloat(f)
	case tooLarge || math.Abs(f) >= 1<<63:
		return nil, errors.New("it does not fit 64 bits")
	case f != math.Trunc(f) && !stashing:
		return nil, errors.New("it has a fraction: to drop that, use set with int()")
	}
	return jsontree.NewInt(int64(f)), nil
}

var units = map[v1alpha1.Type]time.Duration{v1alpha1.TypeSeconds: time.Second, v1alpha1.TypeMilliseconds: time.Millisecond}

func (s cast) duration(n *jsontree.Node) (*jsontree.Node, error) {
	from, to := units[s.from], units[s.to]
	count, whole := n.Int()
	var d time.Duration
	switch {
	case s.from == v1alpha1.TypeDuration:
		var err error
		if d, err = time.ParseDuration(n.Text()); err != nil {
			return nil, errors.New("the text is not a duration such as 1h30m or 250ms")
		}
	case whole && s.to == v1alpha1.TypeSeconds:
		return jsontree.NewInt(count / 1000), nil
	case whole && s.to == v1alpha1.TypeMilliseconds && count*1000/1000 == count:
		return jsontree.NewInt(count * 1000), nil
	case math.Abs(n.Float())*float64(from) >= 1<<63:
		return nil, errors.New("it is more than the 292 years that a duration can hold")
	case whole:
		d = time.Duration(count) * from
	default:
		d = time.Duration(math.Round(n.Float() * float64(from)))
	}
	if s.to == v1alpha1.TypeDuration {
		return jsontree.NewString(d.String()), nil
	}
	return jsontree.NewInt(int64(d / to)), nil
}

func (s cast) document(r *run, n *jsontree.Node) (value *jsontree.Node, err error) {
	switch value = n; {
	case s.from == v1alpha1.TypeObject:
	case s.from == v1alpha1.TypeYAML || n.Text() == "":
		value, err = r.parseYAML(n.Text())
	default:
		value, err = jsontree.Parse([]byte(n.Text()))
	}
	switch {
	case err != nil:
		return nil, err
	case !value.IsContainer():
		return nil, fmt.Errorf("the text holds %s", value.Kind())
	case s.to == v1alpha1.TypeObject:
		return value, nil
	case s.to == v1alpha1.TypeJSON:
		return jsontree.NewString(string(value.AppendCanonical(nil))), nil
	}
	if value.Size().Exceeds(maxSize) || indentation(value.Clone(), 0) > maxSize.Bytes {
		return nil, errOutgrown
	}
	text, err := yaml.Marshal(value.Any())
	return jsontree.NewString(string(text)), err
}

// indentation returns about how many spaces the lines of n start with in YAML. With deep
// nesting they take a thousand times the room of the JSON.
func indentation(n *jsontree.Node, depth int) int {
	const step, width = 2, 80
	text, indent := n.Text(), step*depth
	spaces := indent * (1 + strings.Count(text, "\n") + min(strings.Count(text, " "), len(text)/max(width-indent, 1)))
	for _, m := range n.Members() {
		spaces += indentation(m.Value, depth+1)
	}
	return spaces
}

// parseYAML reads text under the limits that hold for files, with all texts of an object as one document.
// No text is an empty object.
func (r *run) parseYAML(text string) (*jsontree.Node, error) {
	first, count := jsontree.NewObject(), 0
	parser := input.NewParser("the text")
	for _, part := range input.Split([]byte(text)) {
		roots, err := parser.Parse(part)
		if err != nil {
			return nil, err
		}
		r.aliased += parser.Surplus()
		if r.aliased > input.MaxAliasedNodes {
			return nil, errOverAliased
		}
		for _, root := range roots {
			data, err := input.NodeJSON(root)
			if err != nil {
				return nil, err
			}
			value, err := jsontree.Parse(data)
			if err != nil {
				return nil, err
			}
			if value.Is(jsontree.Null) {
				continue
			}
			if count == 0 {
				first = value
			}
			count++
		}
	}
	if count > 1 {
		return nil, fmt.Errorf("the text holds %d documents", count)
	}
	return first, nil
}

func (s cast) effects() []Effect {
	return []Effect{{Action: "cast", Input: Edits, Output: Cast, Path: s.path, CastFrom: s.from, CastTo: s.to}}
}

func (cast) pass(_ Effect, here, below objpath.Path) Passage { return stays(here, below) }
