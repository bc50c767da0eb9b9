package diff

import (
	"fmt"
	"slices"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/coverage"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// walk compares each field of the old schema with the place where the steps leave it.
type walk struct {
	pair
	steps coverage.Index
	// filters are the steps that thin a value out. hasCode is true if any step isCode.
	filters coverage.Steps
	hasCode bool
	changes []Change
	// reached holds the new paths at which an old field lands, and those above them.
	reached map[string]arrival
}

type arrival uint8

const (
	above arrival = iota + 1
	landed
	// retyped is for a value of another type, whose insides cannot be compared.
	retyped
)

// compare returns the changes that are left after the steps.
func (p pair) compare(steps coverage.Steps) []Change {
	w := &walk{pair: p, steps: steps.Index(), hasCode: slices.ContainsFunc(steps, isCode), reached: map[string]arrival{}}
	for _, e := range steps {
		if e.Input == engine.Thins {
			w.filters = append(w.filters, e)
		}
	}
	w.old(nil, p.from.root)
	w.added(nil, p.to.root)
	return w.changes
}

// field is one old field beside its new schema.
type field struct {
	*walk
	path      objpath.Path
	fate      coverage.Fate
	old, next *props
}

func (f field) add(code Code, status Status, format string, args ...any) *Change {
	what := fmt.Sprintf(format, args...)
	message := what
	if !slices.Equal(f.path, f.fate.Path) {
		message += " (at " + f.fate.Path.String() + ")"
	}
	f.changes = append(f.changes, Change{
		CRD: f.to.owner.Name, From: f.from.name, To: f.to.name, Code: code, Status: status, Path: f.path.String(), Message: message,
		what: what, at: f.fate.Path, old: f.old, next: f.next,
	})
	return &f.changes[len(f.changes)-1]
}

// old reports whether all of the value at path is pruned.
func (w *walk) old(path objpath.Path, node *props) (lost bool) {
	f := field{walk: w, path: path, fate: w.steps.Trace(path), old: node}
	first := len(w.changes)
	if !f.fate.Removed {
		if f.next = w.to.at(f.fate.Path); f.next != nil {
			w.land(f.fate.Path)
			if f.next == anything && isObjectMeta(path) || !f.fate.Reshaped && !f.compare() {
				return false
			}
		}
	}
	lost = f.next == nil && !f.fate.Removed && !f.fate.Computed && !w.steps.Guards(path)
	for _, segment := range segments(node) {
		lost = w.old(path.Join(segment), crd.ChildNode(node, segment)) && lost
	}
	if lost {
		w.changes = w.changes[:first]
		f.add(FieldRemoved, Breaking, "the API server will drop its data")
	}
	return lost
}

// isObjectMeta reports whether a path is one that every object has, whatever its schema says.
func isObjectMeta(path objpath.Path) bool {
	return len(path) > 0 && (path[0].Name == "metadata" || path[0].Name == "apiVersion" || path[0].Name == "kind")
}

func (w *walk) land(path objpath.Path) {
	w.reached[path.String()] = landed
	for end := len(path) - 1; end >= 0 && w.reached[path[:end].String()] == 0; end-- {
		w.reached[path[:end].String()] = above
	}
}

// compare reports whether the two schemas are alike enough for their insides to be compared.
func (f field) compare() bool {
	if typeName(f.old) != typeName(f.next) && !f.retype() {
		return typeName(f.next) == "any" && len(f.next.Properties) > 0 || f.touches(moves)
	}
	first := len(f.changes)
	if f.values(); len(f.changes) > first && f.allowsEveryOldValue() {
		f.markHarmless(first, "every value of the old enum meets that")
	}
	if len(f.changes) > first && (f.fate.Computed || f.steps.Guards(f.path) || f.isFiltered()) {
		f.changes = f.changes[:first]
	}
	first = len(f.changes)
	f.rules()
	if len(f.changes) > first && f.hasCode && f.touches(isCode) {
		f.changes = f.changes[:first]
	}
	f.defaults()
	f.required()
	f.others()
	return true
}

// retype reports a change of type, and whether the steps or the types themselves bridge it.
func (f field) retype() bool {
	old, next := typeName(f.old), typeName(f.next)
	if next == "any" || old == "integer" && next == "number" || next == intOrString && (old == "integer" || old == "string") {
		f.add(TypeChanged, Breaking, "%s to %s: stored values stay valid, and typed clients may not read new ones", old, next).stepless = true
		return next != "any"
	}
	bridged := f.fate.Computed || len(f.fate.Maps) > 0 || f.steps.Guards(f.path) || f.touches(moves) && f.steps.Fills(f.fate.Path) && len(f.old.Properties) > 0
	for i, e := range f.steps.Steps {
		if e.Output == engine.Cast && slices.Equal(f.steps.Steps[i+1:].Trace(e.Path).Path, f.fate.Path) {
			bridged = castFits(e.CastTo, next) || f.steps.Steps[i+1:].Trace(e.Path).Computed
		}
	}
	if !bridged {
		f.add(TypeChanged, Breaking, "%s to %s", old, next)
		f.reached[f.fate.Path.String()] = retyped
	}
	return false
}

func castFits(to v1alpha1.Type, schemaType string) bool {
	switch to {
	case v1alpha1.TypeDuration, v1alpha1.TypeYAML, v1alpha1.TypeJSON, v1alpha1.TypeString:
		return schemaType == "string" || schemaType == intOrString
	case v1alpha1.TypeSeconds, v1alpha1.TypeMilliseconds, v1alpha1.TypeInteger:
		return schemaType == "integer" || schemaType == "number" || schemaType == intOrString
	}
	return string(to) == schemaType || to == v1alpha1.TypeObject && schemaType == "array"
}

const intOrString = "integer or string"

func typeName(node *props) string {
	if node.XIntOrString {
		return intOrString
	}
	if node.Type == "" {
		return "any"
	}
	return node.Type
}

func moves(e engine.Effect) bool { return e.Input == engine.Takes }

// isCode reports whether a step can see to any rule.
func isCode(e engine.Effect) bool {
	return e.Output == engine.Verdict || e.Output == engine.Opaque || e.Assigns()
}

// touches reports whether a step of one sort reads or writes the field, or something in it.
func (f field) touches(counts func(engine.Effect) bool) bool {
	for i, e := range f.steps.Steps {
		if !counts(e) {
			continue
		}
		at := f.steps.Steps[:i].Trace(f.path).Path
		if e.Output != engine.Verdict && e.Path.Under(at) || slices.ContainsFunc(e.Reads, func(read objpath.Path) bool { return read.Under(at) }) {
			return true
		}
	}
	return false
}

func (f field) isFiltered() bool {
	return slices.ContainsFunc(f.filters, func(e engine.Effect) bool {
		// Only CEL looks inside what it keeps.
		sees := func(path objpath.Path) bool {
			return path.Under(e.Path) && (len(e.Reads) > 0 || len(path) == len(e.Path))
		}
		return sees(f.path) || sees(f.fate.Path)
	})
}

func (f field) inner(name string) field {
	key := objpath.Key(name)
	return field{walk: f.walk, path: f.path.Join(key), fate: coverage.Fate{Path: f.fate.Path.Join(key)}, next: crd.ChildNode(f.next, key)}
}

func (f field) required() {
	for _, name := range f.next.Required {
		f.inner(name).require()
	}
	for _, name := range without(f.old.Required, f.next.Required) {
		if inner := f.inner(name); inner.next != nil {
			inner.add(RequiredRemoved, Safe, "now optional")
		}
	}
}

// require reports a required field of the new schema unless every migrated object has it.
func (f field) require() {
	origins, made := f.steps.Origins(f.fate.Path)
	for _, origin := range origins {
		if len(origin) == 0 || f.steps.Guards(origin) {
			return
		}
		parent, last := f.from.at(origin[:len(origin)-1]), origin[len(origin)-1]
		if parent == nil {
			continue
		}
		old := crd.ChildNode(parent, last)
		always := last == every || slices.Contains(parent.Required, last.Name) || len(f.steps.Steps) > 0 && old != nil && old.Default != nil
		if fate := f.steps.Trace(origin); always && !fate.Removed && (fate.Path.Under(f.fate.Path) || f.steps.Fills(f.fate.Path)) {
			return
		}
	}
	switch {
	case made || len(f.path) == 1 && isObjectMeta(f.path):
	case f.next != nil && f.next.Default != nil:
		f.add(RequiredAdded, Safe, "now required, and its default fills it")
	default:
		f.add(RequiredAdded, Breaking, "objects without it can no longer be written")
	}
}

// added reports the fields of the new schema at which no old one lands.
func (w *walk) added(path objpath.Path, node *props) {
	for _, segment := range segments(node) {
		at, next := path.Join(segment), crd.ChildNode(node, segment)
		f := field{walk: w, path: at, fate: coverage.Fate{Path: at}, next: next}
		switch w.reached[at.String()] {
		case retyped:
		case above: // a move creates it
			for _, name := range next.Required {
				f.inner(name).require()
			}
			w.added(at, next)
		case landed:
			w.added(at, next)
		default:
			f.appear()
		}
	}
}

func (f field) appear() {
	fate := f.steps.Trace(f.path)
	stays := !fate.Computed && !fate.Removed && slices.Equal(fate.Path, f.path) && !f.steps.Guards(f.path)
	switch old := f.from.at(f.path); {
	case old == anything && isObjectMeta(f.path):
		f.old = &props{}
		f.values() // a schema may restrict the name
		f.added(f.path, f.next)
	case old == anything && typeName(f.next) != "any" && stays:
		f.old = old
		f.add(TypeChanged, Breaking, "any to %s: objects could hold anything here", typeName(f.next))
	case f.next.Default != nil:
		f.add(FieldAdded, Safe, "new, with the default %s", text(f.next.Default))
	default:
		f.add(FieldAdded, Safe, "new")
	}
}
