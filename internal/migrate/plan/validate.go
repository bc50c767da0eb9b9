package plan

import (
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/method"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// hashSet remembers results that fit the target as they are. Validation is most of the
// work on an object, and each is converted twice: in the check and in the rewrite.
type hashSet struct {
	mu     sync.Mutex
	hashes map[uint64]struct{}
}

var hashSeed = maphash.MakeSeed()

func (s *hashSet) has(hash uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.hashes[hash]
	return ok
}

func (s *hashSet) add(hash uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hashes == nil {
		s.hashes = map[uint64]struct{}{}
	}
	s.hashes[hash] = struct{}{}
}

// validate prunes c.after, and judges it as a stored object under the target.
func (f Forward) validate(c *conversion) (faults problem.Faults) {
	hash := maphash.Bytes(hashSeed, c.after.Bytes())
	if f.Target.valid.has(hash) {
		return nil
	}
	judged := cr.Assemble(c.after, c.after, c.after)
	judged.Get("metadata").Delete("managedFields") // no schema or rule sees them, and they take a quarter of the time
	verdict := schemacheck.Judge(f.Target.Schema, judged.Map(), schemacheck.Update)
	if verdict.Takes() {
		f.Target.valid.add(hash)
	}
	if len(verdict.Unknown) > 0 {
		faults = f.accountForPruned(c)
	}
	for _, err := range verdict.Errors {
		faults = append(faults, invalidFault(err))
	}
	return faults
}

// accountForPruned prunes c.after, and returns a fault for each value that would be lost by that.
func (f Forward) accountForPruned(c *conversion) (faults problem.Faults) {
	for _, pruned := range schemacheck.Pruned(f.Target.Schema, c.after) {
		if pruned.Path[0].Name == "metadata" {
			continue
		}
		from, derived := c.origin(pruned.Path)
		switch path := pruned.Path.Pattern(); {
		case !schemacheck.HasData(pruned.Old):
		case len(from) == 1 && !derived && f.wasHidden(cr.Version(c.before), from[0]):
			c.hidden = append(c.hidden, from[0])
		default:
			faults = append(faults, unaccountedFault(path))
		}
		setAt(c.after, pruned.Path, nil)
	}
	return faults
}

func unaccountedFault(path objpath.Path) *problem.Fault {
	fault := problem.New(problem.UnaccountedField, "%s has data, and the new schema has no such field", path).
		WithCure("add a step that says what becomes of it: `%s`, or `remove: %s`", moveStep(path), path)
	fault.Path = path
	return fault
}

// moveStep sketches a move, which inside a list needs an at.
func moveStep(path objpath.Path) string {
	rest := len(path)
	for rest > 0 && path[rest-1].Kind == objpath.Field {
		rest--
	}
	move := "move: {from: " + inFlow(path[rest:].String()) + ", to: ...}"
	if rest == 0 {
		return move
	}
	return "{at: " + inFlow(path[:rest].String()) + ", " + move + "}"
}

// inFlow quotes a path whose brackets would break YAML's flow style.
func inFlow(path string) string {
	if !strings.Contains(path, "[") {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", "''") + "'"
}

// wasHidden reports whether no client could read a path before the run.
func (f Forward) wasHidden(version string, path objpath.Path) bool {
	versions := []string{version}
	if f.Strategy.Method == method.InPlace {
		versions = append(versions, f.Strategy.OtherVersions...)
	}
	known := false
	for _, name := range versions {
		schema := f.oldSchema(name)
		if schema.Keeps(path) || schema == nil && slices.Contains(f.Facts.LostVersions, name) {
			return false
		}
		known = known || schema != nil
	}
	return known
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// invalidFault leaves the value out, so that objects with the same fault group together.
func invalidFault(err *field.Error) *problem.Fault {
	path := listIndex.ReplaceAllString(err.Field, "[*]")
	f := problem.New(problem.InvalidObject, "%s: %s", path, err.Type)
	if detail := strings.TrimPrefix(err.Detail, err.Field+" in body "); detail != "" {
		f.Cause += ": " + detail
	}
	f.Path, _ = objpath.Parse(path) // a key with dots in it gives no path, or a wrong one
	switch {
	case err.Type == field.ErrorTypeRequired:
		return f.WithCure("add a step that fills it: `default: {path: %s, value: ...}`, or a move from its old place", inFlow(path))
	case err.Type == field.ErrorTypeNotSupported:
		return f.WithCure("add a step: `map: {path: %s, values: {OLD: NEW}}`", inFlow(path))
	case err.Type == field.ErrorTypeTypeInvalid:
		return f.WithCure("add a step: `cast: {path: %s, from: ..., to: ...}`, or a wrap or a move", inFlow(path))
	case strings.Contains(err.Detail, "no such key"):
		return f.WithCure("the rule fails on every update of these objects: guard it with has() in the CRD, or add a `default` step for the field that it reads")
	}
	return f.WithCure("edit the objects, or add a `set` step that gives them a valid value")
}

// JudgeCopy returns what a schema holds against the copy of a moved object, and the copy as it would be stored.
func JudgeCopy(schema *crd.Schema, object *jsontree.Node) (stored *jsontree.Node, faults problem.Faults) {
	content := object.Map()
	verdict := schemacheck.Judge(schema, content, schemacheck.Create)
	if len(verdict.Unknown) > 0 {
		for _, path := range schemacheck.Lost(schema, object) {
			faults = append(faults, unaccountedFault(path.Pattern()))
		}
	}
	for _, err := range verdict.Errors {
		faults = append(faults, invalidFault(err))
	}
	stored, _ = jsontree.FromAny(content) // it was JSON before
	return stored, faults
}

// JudgeEmitted returns what a schema holds against an object that a step emits.
func JudgeEmitted(schema *crd.Schema, object *jsontree.Node) (faults problem.Faults) {
	verdict := schemacheck.Judge(schema, object.Map(), schemacheck.Create)
	add := func(cause string) {
		faults = append(faults, problem.New(problem.EmitFailed, "the emitted %s is invalid: %s", schema.GroupVersionKind().Kind, cause).WithCure("mend the emit step"))
	}
	for _, path := range verdict.Unknown {
		add(listIndex.ReplaceAllString(path, "[*]") + ": its schema has no such field")
	}
	for _, err := range verdict.Errors {
		add(invalidFault(err).Cause)
	}
	return faults
}
