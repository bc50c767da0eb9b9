package migrations_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// The campaign's model: what the acknowledged writes have made of each Widget of
// testdata/reshaping, whatever shape they came in. It uses no code of the product.

type shape int

const (
	oldShape shape = iota
	newShape
)

func (s shape) other() shape { return 1 - s }

// scalar is one value of a Widget, and its path in each shape. A removed one has no new path.
type scalar struct {
	name  string
	paths [2]string
	text  bool
}

var scalars = []scalar{
	{"count", [2]string{"spec.size", "spec.replicas"}, false},
	{"image", [2]string{"spec.image", "spec.image"}, true},
	{"tier", [2]string{"spec.tier", "spec.class"}, true},
	{"hint", [2]string{"spec.hint", "status.hint"}, true},
	{"legacy", [2]string{"spec.legacy", ""}, true},
	{"ready", [2]string{"status.ready", "status.available"}, false},
	{"beat", [2]string{"status.beat", "status.beat"}, false},
	{"connectors", [2]string{"status.connectors", ""}, false},
	{"cpu", [2]string{"spec.limits.cpu", "spec.resources.limits.cpu"}, false},
	{"memory", [2]string{"spec.limits.memory", "spec.resources.limits.memory"}, false},
	{"note", [2]string{"spec.note", "spec.comment"}, true},
	{"title", [2]string{"spec.title", "spec.note"}, true},
	{"label", [2]string{"metadata.labels.team", "metadata.labels.team"}, true},
}

func scalarNamed(name string) scalar {
	return scalars[slices.IndexFunc(scalars, func(s scalar) bool { return s.name == name })]
}

func (s scalar) removed() bool { return s.paths[newShape] == "" }

// The field of an element that the steps rename, in each shape.
var (
	allowKeys = [2]string{"ip", "cidr"}
	portKeys  = [2]string{"port", "number"}
)

// oldTier is the old CRD's default, which etcd need not hold.
const oldTier = "basic"

// widget holds values as encoding/json gives them.
type widget struct {
	values map[string]any
	allow  []any
	// ports holds each element's number, which may be nil.
	ports map[string]any
}

func (m *widget) set(field scalar, value any) {
	if value == nil {
		delete(m.values, field.name)
		return
	}
	m.values[field.name] = value
}

func (m *widget) clone() *widget {
	return &widget{maps.Clone(m.values), slices.Clone(m.allow), maps.Clone(m.ports)}
}

func valueAt(object map[string]any, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, strings.Split(path, ".")...)
	return value
}

// setAt writes a value, nil included, which in a merge patch deletes.
func setAt(object map[string]any, path string, value any) {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		object[key] = value
		return
	}
	if object[key] == nil {
		object[key] = map[string]any{}
	}
	setAt(object[key].(map[string]any), rest, value)
}

func (m *widget) allowList(in shape) []any {
	list := []any{}
	for _, value := range m.allow {
		list = append(list, map[string]any{allowKeys[in]: value})
	}
	return list
}

func (m *widget) portList(in shape) []any {
	list := []any{}
	for _, name := range slices.Sorted(maps.Keys(m.ports)) {
		port := map[string]any{"name": name}
		if number := m.ports[name]; number != nil {
			port[portKeys[in]] = number
		}
		list = append(list, port)
	}
	return list
}

// portNamed returns an element of an object's spec.ports, or nil.
func portNamed(object map[string]any, name string) map[string]any {
	ports, _ := valueAt(object, "spec.ports").([]any)
	for _, element := range ports {
		if port := element.(map[string]any); port["name"] == name {
			return port
		}
	}
	return nil
}

// render returns the spec, the status and the labels in one shape.
func (m *widget) render(in shape) map[string]any {
	object := map[string]any{"spec": map[string]any{"allow": m.allowList(in), "ports": m.portList(in)}, "status": map[string]any{}}
	for _, field := range scalars {
		if value, has := m.values[field.name]; has && field.paths[in] != "" {
			setAt(object, field.paths[in], value)
		}
	}
	return object
}

// differences returns the fields in which etcd's object has lost or altered a value,
// in whichever shape it holds each.
func (m *widget) differences(stored map[string]any) (fields []string) {
	holds := func(want, old, next any) bool {
		if want == nil {
			return old == nil && next == nil
		}
		return want == old || want == next
	}
	for _, field := range scalars {
		old, next := valueAt(stored, field.paths[oldShape]), valueAt(stored, field.paths[newShape])
		if field.name == "note" && old == m.values["title"] { // the name is in its other sense
			old = nil
		}
		if field.name == "title" && next == m.values["note"] {
			next = nil
		}
		if field.name == "tier" && old == nil && next == nil {
			old = oldTier
		}
		if !field.removed() && !holds(m.values[field.name], old, next) {
			fields = append(fields, field.name)
		}
	}
	allow, _ := valueAt(stored, "spec.allow").([]any)
	if !slices.EqualFunc(m.allow, allow, func(want, element any) bool {
		return holds(want, element.(map[string]any)["ip"], element.(map[string]any)["cidr"])
	}) {
		fields = append(fields, "allow")
	}
	ports, _ := valueAt(stored, "spec.ports").([]any)
	if len(ports) != len(m.ports) || slices.ContainsFunc(ports, func(element any) bool {
		port := element.(map[string]any)
		want, has := m.ports[port["name"].(string)]
		return !has || !holds(want, port["port"], port["number"])
	}) {
		fields = append(fields, "ports")
	}
	return fields
}

// mismatch says how etcd's object is not exactly the model in one shape, or is "".
func (m *widget) mismatch(stored map[string]any, in shape) string {
	want := m.render(in)
	got := map[string]any{"spec": map[string]any{}, "status": map[string]any{}}
	for key, part := range got {
		own, _ := stored[key].(map[string]any)
		maps.Copy(part.(map[string]any), runtime.DeepCopyJSON(own))
	}
	for _, path := range []string{"spec.limits", "spec.resources.limits", "spec.resources"} { // the deletion of their last values leaves them
		if holder, is := valueAt(got, path).(map[string]any); is && len(holder) == 0 {
			removeAt(got, path)
		}
	}
	if label := valueAt(stored, "metadata.labels.team"); label != nil {
		setAt(got, "metadata.labels.team", label)
	}
	if ports, ok := valueAt(got, "spec.ports").([]any); ok {
		setAt(got, "spec.ports", slices.SortedFunc(slices.Values(ports), func(a, b any) int {
			return strings.Compare(a.(map[string]any)["name"].(string), b.(map[string]any)["name"].(string))
		}))
	}
	if in == oldShape && valueAt(got, "spec.tier") == nil {
		setAt(got, "spec.tier", oldTier)
	}
	if fmt.Sprint(got) == fmt.Sprint(want) {
		return ""
	}
	return fmt.Sprintf("\n  model %v\n  etcd  %v", want, got)
}
