package convert

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/convert/yamledit"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// object is one manifest on its way.
type object struct {
	*job
	node   *yaml.Node
	lines  *input.Lines
	gvk    schema.GroupVersionKind
	before *jsontree.Node
	// kind holds the Migrations as they are for this manifest. It is nil if there are none, or if it moves.
	kind *engine.Kind
	// missingFields holds the required fields that validate has not found.
	missingFields []string
}

// migrated is what the steps made of a value.
type migrated struct {
	value *jsontree.Node
	// result is nil for a kind with no Migration.
	result *engine.Result
}

func (j *job) newObject(n *yaml.Node, gvk schema.GroupVersionKind, value *jsontree.Node) *object {
	o := &object{job: j, node: n, lines: input.NewLines(n), gvk: gvk, before: value, kind: j.histories[gvk.GroupKind()]}
	if j.route(gvk).stepsTo == "" || j.journey(gvk) != nil {
		o.kind = nil
	}
	return o
}

func (j *job) object(n *yaml.Node, gvk schema.GroupVersionKind) *yamledit.Change {
	before, err := yamledit.Value(n)
	if err != nil {
		j.fail(Failed, n.Line, err)
		return nil
	}
	o := j.newObject(n, gvk, before)
	var after migrated
	var ok bool
	isPatch := j.role.Patch || hasPatchDirective(before)
	o.findAge(isPatch)
	switch {
	case j.seal != "":
		o.sealed()
	case j.masked != nil:
		after, ok = o.templated(isPatch)
	case j.hasYTT:
		after, ok = o.annotated()
	case isPatch:
		after, ok = o.patch()
	case j.role.Patched[n.Line]:
		after, ok = o.base()
	default:
		after, ok = o.whole()
	}
	if !ok {
		return nil
	}
	o.noteRelabelling()
	o.keptKeys(after.value)
	return o.change(after)
}

// findAge leaves out the Migrations that the manifest has been through.
func (o *object) findAge(partial bool) {
	if o.kind == nil {
		return
	}
	r := o.route(o.gvk)
	upgrade := history.Upgrade{Kind: o.kind, Old: o.oldSchemas.Get(o.gvk), Target: o.schemas.Get(o.gvk.GroupKind().WithVersion(r.end))}
	var doubt *jsontree.Change
	if o.kind, doubt = upgrade.For(o.labelled(o.before, r.stepsFrom), r.stepsTo, engine.Options{Partial: partial, Schemas: o.schemas}); doubt != nil {
		o.note(Ambiguous, doubt.Path, "this name has had two meanings: check the result, or give --crd, and with --old-crd the release that the manifest is written for")
	}
}

// whole converts an object that is complete as it stands.
func (o *object) whole() (migrated, bool) {
	after, err := o.migrateWithDefaults()
	if err == nil && o.kind != nil {
		err = o.kind.CheckIdempotent(after.result)
	}
	if err != nil {
		o.failed(Failed, err)
		return after, false
	}
	for _, path := range findStrings(o.before, variable) {
		if step := o.stepThatInspects(path); step != nil {
			o.note(Placeholder, path, "the %s at %s saw the variable and not its value: check what is put in for it", step.Action, step.Position)
		}
	}
	o.settleDrift(after.value)
	o.validate(after.value)
	return after, true
}

func (o *object) migrate(value *jsontree.Node, partial bool) (migrated, error) {
	if journey := o.journey(o.gvk); journey != nil {
		return o.move(journey, value, partial)
	}
	r := o.route(o.gvk)
	if o.kind == nil {
		return migrated{value: o.labelled(value.Clone(), r.end)}, nil
	}
	result, err := o.kind.Migrate(o.labelled(value, r.stepsFrom).Bytes(), r.stepsTo, engine.Options{Partial: partial, Schemas: o.schemas})
	if err != nil {
		return migrated{}, err
	}
	if value, err = jsontree.Parse(result.Object); err != nil {
		return migrated{}, err
	}
	return migrated{value: o.labelled(value, r.end), result: result}, nil
}

// change describes the result to the editor and to the user. It returns nil if there is none.
func (o *object) change(after migrated) *yamledit.Change {
	change := &yamledit.Change{Value: after.value}
	if after.result != nil {
		change.Append = o.appended(after.result)
	}
	if len(change.Append) == 0 && jsontree.Equal(o.before, after.value) {
		return nil
	}
	o.changesSecret = o.changesSecret || o.gvk.GroupKind() == secretKind
	if to := typeOf(after.value.Get("apiVersion").Text(), after.value.Get("kind").Text()); to != o.gvk {
		o.retyped = append(o.retyped, retyping{o.gvk, to})
	}
	if after.result != nil {
		drops := after.result.Dropped()
		for _, drop := range after.result.LostOf(drops) {
			if old := o.before.Find(drop.Path); old != nil { // and not a default that was filled in
				o.note(Dropped, drop.Path, "%s", o.show(old))
			}
		}
		for _, drop := range drops {
			if o.before.Find(drop.Path) != nil && !o.feedsAnother(drop.Path) {
				change.Dropped = append(change.Dropped, drop.Path)
			}
		}
		change.Moves = o.moves(after)
	}
	return change
}

// moves adds two things to the engine's moves: which elements are left of a
// list that shrank, and the field that a computed one replaces.
func (o *object) moves(after migrated) []yamledit.Move {
	var moves []yamledit.Move
	moved, copies := map[string]bool{}, map[string]bool{}
	for _, move := range after.result.Moves() {
		moves, moved[move.From.String()] = append(moves, yamledit.Move(move)), true
		copies[move.To.String()] = move.Copied
	}
	after.value.Walk(func(path objpath.Path, n *jsontree.Node) bool {
		old := o.before.Find(path)
		if copies[path.String()] || old != nil && jsontree.Equal(old, n) && (len(path) == 0 || path[len(path)-1].Kind != objpath.Index) {
			return false
		}
		sources, derived := after.result.Origin(path)
		if derived {
			gone := func(from objpath.Path) bool { return after.value.Find(from) == nil && !moved[from.String()] }
			if i := slices.IndexFunc(sources, gone); i >= 0 && old == nil {
				moves, moved[sources[i].String()] = append(moves, yamledit.Move{From: sources[i], To: path.Join()}), true
			}
			return false
		}
		if len(sources) == 1 && path[len(path)-1].Kind == objpath.Index && !moved[sources[0].String()] && o.before.Find(sources[0]).IsContainer() {
			moves = append(moves, yamledit.Move{From: sources[0], To: path.Join()})
		}
		return true
	})
	return moves
}

// show returns a value for a message.
func (o *object) show(value *jsontree.Node) string {
	if o.gvk.GroupKind() == secretKind {
		return "a value of a Secret, which is not shown"
	}
	return brief(value.Bytes())
}

// note adds a note at the line of a path, or of as much of it as the manifest has.
func (o *object) note(code Code, path objpath.Path, format string, args ...any) {
	o.noteAt(code, o.lines.Of(path), path, format, args...)
}

func (o *object) noteAt(code Code, line int, path objpath.Path, format string, args ...any) {
	note := Note{Code: code, Line: line, Object: engine.Describe(o.before), Message: fmt.Sprintf(format, args...)}
	if len(path) > 0 {
		note.Path = path.String()
	}
	o.Notes, o.unfinished = append(o.Notes, note), o.unfinished || code == Manual
}

func (o *object) failed(code Code, err error) {
	var path objpath.Path
	message := engine.Cause(err)
	if failure, ok := errors.AsType[*engine.StepError](err); ok {
		if path = failure.Path; o.gvk.GroupKind() == secretKind { // the cause may quote its data
			message = fmt.Sprintf("the %s at %s fails on this Secret", failure.Action, failure.Position)
		}
	}
	o.noteAt(code, o.lines.Of(path), nil, "%s", message)
}
