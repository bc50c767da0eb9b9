package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/managedfields"
	"github.com/crdshift/crdshift/internal/migrate/bridge"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// carried is an object in the old shape, and what has had no way back.
type carried struct {
	after *jsontree.Node
	// origin is set if it has gone through steps. Else original, which may be nil, is the object from before the upgrade.
	origin   managedfields.Origin
	original *jsontree.Node
	// isAsEdited is true if a part stays as someone has written it in the old shape, with nothing from the backup.
	isAsEdited bool
	// unstashed is what the stash has held for a version, or a shape, that the old CRD lacks.
	unstashed []engine.Stashed
	// dropped holds what --force drops.
	dropped          []objpath.Path
	faults, warnings problem.Faults
}

// carryBack runs the inverse steps, and accounts for all that the old CRD would prune or refuse.
func (u undoing) carryBack(live *jsontree.Node) (c carried) {
	isOpenToOldWrites := u.Bridged && !u.Held
	if (u.mayBeOld() || isOpenToOldWrites) && !u.Force && u.hasOldData(live) && u.hasNewData(live) {
		return carried{faults: problem.Faults{u.Run.inDoubt("it has fields of both shapes, and the steps cannot tell which are meant")}}
	}
	var err error
	if c, err = u.invert(live); err != nil {
		c.faults = problem.Faults{problem.New(u.refusalCode(), "the steps cannot take it back: %s", StepFault(err).Cause).WithCure("edit the object, and roll back again")}
		return c
	}
	for _, pruned := range schemacheck.Pruned(u.Inverse.Old.Schema, c.after) {
		if pruned.Path[0].Name != "metadata" {
			setAt(c.after, pruned.Path, nil)
		}
	}
	losses := u.losses(live, c.after)
	for _, path := range losses {
		u.giveUp(&c, path, "the old CRD has no place for its value")
	}
	u.restoreSources(c.after, live, losses)
	for _, value := range c.unstashed {
		if schemacheck.HasData(value.Value) && !u.isDefault(value) {
			u.giveUp(&c, value.Path, "the old CRD has no place for its value at "+value.Version)
		}
	}
	u.keepCarriedValid(&c)
	u.carryLastApplied(c.after)
	return c
}

// invert runs the inverse steps. What the run has dropped comes back, unless an edit rules that out.
func (u undoing) invert(object *jsontree.Node) (carried, error) {
	how := u.wayBack(cr.Version(object))
	if target := u.Facts.Record.Target; u.hasOldOriginal() {
		how.Earlier, how.Migrated = u.History.Entries[0].Original(), u.History.Entries[0].Meant()
		how.Served = bridge.HasWebhook(target.Spec) && bridge.Serves(target, cr.Version(how.Earlier))
	}
	return u.reshape(object, how)
}

// restoreSources is for a status that the run has made from the spec, and whose later value has no
// way back. That value is given up, so it must not keep the backup's from returning to the spec.
func (u undoing) restoreSources(after, live *jsontree.Node, losses []objpath.Path) {
	latest := u.History.Latest()
	if latest == nil || !slices.ContainsFunc(losses, inStatus) {
		return
	}
	reset := live.Clone()
	for _, path := range losses {
		if inStatus(path) {
			setAt(reset, path.OutsideLists(), latest.Meant().Find(path.OutsideLists()))
		}
	}
	again, err := u.invert(reset)
	if err != nil {
		return
	}
	for _, d := range jsontree.Diff(cr.Spec(after), cr.Spec(again.after)) {
		if d.Old == nil && u.Inverse.Old.Schema.Keeps(d.Path) {
			setAt(after, d.Path, d.New)
		}
	}
}

// losses returns the values of live that a new upgrade would not make of after.
func (u undoing) losses(live, after *jsontree.Node) (paths []objpath.Path) {
	there, err := u.reshape(after, u.wayThere(cr.Version(live)))
	again := there.after
	if err != nil {
		return []objpath.Path{objpath.Of("spec")}
	}
	// A step may fill in what the old shape lacks, as default does.
	if kind := u.Inverse.Kind; kind != nil && len(kind.Migrations) == u.Inverse.NewAge && u.hasRoute(cr.Version(after), cr.Version(live)) {
		if result, err := kind.Including(u.Inverse.OldAge).Migrate(after.Bytes(), cr.Version(live), engine.Options{}); err == nil {
			again, _ = jsontree.Parse(result.Object) // the engine wrote it
		}
	}
	shown := func(object *jsontree.Node) *jsontree.Node {
		return cr.Without(schemacheck.Read(u.Facts.UpgradedSchema, object), "metadata", "apiVersion")
	}
	for _, d := range jsontree.Diff(shown(live), shown(again)) {
		if schemacheck.HasData(d.Old) && live.Find(d.Path) != nil {
			paths = append(paths, d.Path)
		}
	}
	// Under the bridge, someone may have written the old shape too.
	for _, path := range schemacheck.Lost(u.Facts.UpgradedSchema, live) {
		if u.Inverse.Old.Schema.Keeps(path) && !u.isDropped(path) && !jsontree.Equal(live.Find(path), after.Find(path)) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (u undoing) isDefault(value engine.Stashed) bool {
	schema := u.Inverse.New.Get(u.Facts.UpgradedSchema.GroupVersionKind().GroupKind().WithVersion(value.Version))
	return schema != nil && hasDefault(schema, value.Path, value.Value)
}

func (u undoing) refusalCode() string {
	if len(u.History.Entries) == 0 {
		return problem.CreatedSince
	}
	return problem.EditedSince
}

// giveUp accounts for a value that has no way back. The operator writes a status anew.
func (u undoing) giveUp(c *carried, path objpath.Path, why string) {
	switch pattern := path.Pattern(); {
	case inStatus(path):
		c.warnings = append(c.warnings, problem.New(problem.StatusReset, "%s has no way back, since %s", pattern, why).WithCure("its operator writes the status anew"))
	case u.Force:
		c.dropped = append(c.dropped, path)
		c.warnings = append(c.warnings, problem.New(problem.ValueDropped, "%s has no way back, since %s; the run's backup keeps the object as it was", pattern, why))
	default:
		f := problem.New(u.refusalCode(), "%s has no way back, since %s", pattern, why).
			WithCure("change or remove the value, and roll back again; or with --force, which backs it up and drops it")
		f.Path, c.faults = pattern, append(c.faults, f)
	}
}

// keepCarriedValid gives each value that the old CRD refuses the original's, or none.
func (u undoing) keepCarriedValid(c *carried) {
	errorsOf := func(object *jsontree.Node) field.ErrorList {
		return schemacheck.Judge(u.Inverse.Old.Schema, object.Map(), schemacheck.Update).Errors
	}
	var original *jsontree.Node
	var tolerated field.ErrorList
	if len(u.History.Entries) > 0 {
		original = u.History.Entries[0].Original()
		tolerated = errorsOf(original)
	}
	for _, err := range errorsOf(c.after) {
		wasSo := func(old *field.Error) bool { return old.Error() == err.Error() }
		if slices.ContainsFunc(tolerated, wasSo) || err.Field == "<nil>" && len(c.faults)+len(c.warnings) > 0 {
			continue
		}
		path, parseErr := objpath.Parse(err.Field)
		if parseErr != nil || err.Field == "<nil>" {
			path = objpath.Of("spec")
		}
		u.giveUp(c, path, "the old CRD refuses it: "+invalidFault(err).Cause)
		switch {
		case inStatus(path) && err.Type == field.ErrorTypeRequired && original.Find(path) == nil:
			c.after.Delete("status")
		case len(path) > 1 && path[len(path)-1].Kind == objpath.Field && c.after.Find(path[:len(path)-1]) != nil:
			setAt(c.after, path, original.Find(path))
		}
	}
}
