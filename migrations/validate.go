package migrations

import (
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/objpath"
)

// validResults remembers results that fit the target as they are. Validation is most
// of the work on an object, and each is converted twice: in the check and in the rewrite.
type validResults struct {
	mu     sync.Mutex
	hashes map[uint64]struct{}
}

func (v *validResults) has(hash uint64) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	_, ok := v.hashes[hash]
	return ok
}

func (v *validResults) add(hash uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.hashes == nil {
		v.hashes = map[uint64]struct{}{}
	}
	v.hashes[hash] = struct{}{}
}

// validate prunes c.after, and judges it as the API server would under the target CRD.
func (j *job) validate(c *change) (found faults) {
	hash := maphash.Bytes(hashSeed, c.after.Bytes())
	if j.valid.has(hash) {
		return nil
	}
	content := c.after.Map()
	pruned := len(j.schema.Prune(content)) > 0
	if pruned {
		found = j.accountForPruned(c, content)
	}
	j.schema.Default(content)
	for _, err := range j.schema.Validate(content) {
		found = append(found, invalidFault(err))
	}
	if !pruned && len(found) == 0 {
		j.valid.add(hash)
	}
	return found
}

// accountForPruned takes out of c.after what pruning took out of content, and
// returns a fault for each value that would be lost by that.
func (j *job) accountForPruned(c *change, content map[string]any) (found faults) {
	pruned, err := jsontree.FromAny(content)
	if err != nil {
		return faults{stepFault(err)}
	}
	for _, d := range jsontree.Diff(c.after, pruned) {
		last := len(d.Path) - 1
		if d.New != nil || d.Path[0].Name == "metadata" {
			continue
		}
		from, derived := c.origin(d.Path)
		switch path := d.Path.Pattern(); {
		case !hasData(d.Old):
		case len(from) == 1 && !derived && j.wasHidden(versionOf(c.before), from[0]):
			c.hidden = append(c.hidden, from[0])
		default:
			found = append(found, &fault{
				code: "UnaccountedField", path: path,
				cause: fmt.Sprintf("%s has data, and the new schema has no such field", path),
				cure:  fmt.Sprintf("add a step that says what becomes of it: `%s`, or `remove: %s`", moveStep(path), path),
			})
		}
		c.after.Find(d.Path[:last]).Delete(d.Path[last].Name)
	}
	return found
}

// moveStep sketches a move, which inside a list needs an at.
func moveStep(path objpath.Path) string {
	rest := len(path)
	for rest > 0 && path[rest-1].Kind == objpath.Field {
		rest--
	}
	move := fmt.Sprintf("move: {from: %s, to: ...}", inFlow(path[rest:].String()))
	if rest == 0 {
		return move
	}
	return fmt.Sprintf("{at: %s, %s}", inFlow(path[:rest].String()), move)
}

// inFlow quotes a path whose brackets would break YAML's flow style.
func inFlow(path string) string {
	if !strings.Contains(path, "[") {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", "''") + "'"
}

func hasData(n *jsontree.Node) bool {
	if !n.IsContainer() {
		return !n.Is(jsontree.Null)
	}
	return slices.ContainsFunc(n.Members(), func(m jsontree.Member) bool { return hasData(m.Value) })
}

// wasHidden reports whether no client could read a path before the run.
func (j *job) wasHidden(version string, path objpath.Path) bool {
	if j.old == nil {
		return false
	}
	versions := []string{version}
	if j.method == methodInPlace {
		versions = append(versions, j.others...)
	}
	known := false
	for _, name := range versions {
		schema := j.oldSchemas.Get(crd.GroupKind(j.old).WithVersion(name))
		if keeps(schema, path) || schema == nil && slices.Contains(j.lost, name) {
			return false
		}
		known = known || schema != nil
	}
	return known
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// invalidFault leaves the value out, so that objects with the same fault group together.
func invalidFault(err *field.Error) *fault {
	path := listIndex.ReplaceAllString(err.Field, "[*]")
	f := &fault{code: "InvalidObject", cause: fmt.Sprintf("%s: %s", path, err.Type)}
	if detail := strings.TrimPrefix(err.Detail, err.Field+" in body "); detail != "" {
		f.cause += ": " + detail
	}
	f.path, _ = objpath.Parse(path) // a key with dots in it gives no path, or a wrong one
	switch err.Type {
	case field.ErrorTypeRequired:
		f.cure = fmt.Sprintf("add a step that fills it: `default: {path: %s, value: ...}`, or a move from its old place", inFlow(path))
	case field.ErrorTypeNotSupported:
		f.cure = fmt.Sprintf("add a step: `map: {path: %s, values: {OLD: NEW}}`", inFlow(path))
	case field.ErrorTypeTypeInvalid:
		f.cure = fmt.Sprintf("add a step: `cast: {path: %s, from: ..., to: ...}`, or a wrap or a move", inFlow(path))
	default:
		f.cure = "edit the objects, or add a `set` step that gives them a valid value"
	}
	return f
}
