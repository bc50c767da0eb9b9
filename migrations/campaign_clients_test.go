package migrations_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// clients are all who write Widgets beside the migrator. They write one at a time, so
// that the model knows the order of their writes. Each value that they write is new.
type clients struct {
	*world
	rest rest.Interface
	// versions holds the version at which each shape is written.
	versions [2]string
	counts   *campaignCounts

	mu     sync.Mutex
	random *rand.Rand
	model  map[string]*widget
	// fields are those that they change. A name that is used again is only written at the start, while it has one sense.
	fields []scalar
	serial int
	// statusOnly keeps them to status and labels, which a rollback has to carry back.
	statusOnly bool
	// edited names the objects that they have written since the last run that succeeded.
	edited map[string]bool
	// log holds each object's acknowledged writes, for the message of a failure.
	log map[string][]string
}

func newClients(w *world, seed int, counts *campaignCounts) *clients {
	return &clients{
		world: w, rest: kubernetes.NewForConfigOrDie(w.cluster.Config).RESTClient(), versions: [2]string{"v1", "v2"}, counts: counts,
		random: rand.New(rand.NewPCG(uint64(seed), 2)), model: map[string]*widget{}, log: map[string][]string{}, edited: map[string]bool{},
		fields: slices.DeleteFunc(slices.Clone(scalars), func(s scalar) bool { return s.name == "note" || s.name == "title" }),
	}
}

func (c *clients) chance(p float64) bool { return c.random.Float64() < p }

func pick[T any](c *clients, items ...T) T { return items[c.random.IntN(len(items))] }

func (c *clients) fresh(text bool) any {
	if c.serial++; text {
		return fmt.Sprint("t", c.serial)
	}
	return float64(c.serial)
}

func (c *clients) path(version, name string) string {
	return fmt.Sprintf("/apis/%s/%s/namespaces/%s/widgets/%s", c.group, version, namespace, name)
}

// send reports whether the API server acknowledged a write.
func (c *clients) send(manager, method string, patch types.PatchType, path string, body any) bool {
	return c.request(manager, method, patch, path, body) != nil
}

// request returns the reply to a write, or nil for a refusal. Strict validation makes the
// API server refuse what it would prune. The lax client and the typed one do without that.
func (c *clients) request(manager, method string, patch types.PatchType, path string, body any) (reply map[string]any) {
	data, err := json.Marshal(body)
	c.check(err)
	request := c.rest.Verb(method).AbsPath(path).SetHeader("Content-Type", "application/json").MaxRetries(0)
	if method != http.MethodDelete {
		request = request.Body(data).Param("fieldManager", manager)
	}
	if method != http.MethodDelete && manager != "lax" && manager != "typed" {
		request = request.Param("fieldValidation", "Strict")
	}
	if patch != "" {
		request = request.SetHeader("Content-Type", string(patch))
	}
	if patch == types.ApplyPatchType {
		request = request.Param("force", "true")
	}
	text, err := c.do(request)
	if _, answered := errors.AsType[*apierrors.StatusError](err); apierrors.IsTimeout(err) || err != nil && !answered {
		// 1.29 can drop a request while its CRD changes. Should one have landed, the verdict fails.
		c.Logf("%s %s has no answer, and counts as refused: %v", method, path, err)
		c.counts.add("client writes with no answer")
	}
	if err != nil {
		c.counts.add("client writes refused")
		return nil
	}
	c.counts.add("client writes acknowledged")
	c.check(json.Unmarshal(text, &reply))
	name, _ := valueAt(reply, "metadata.name").(string) // the reply to a deletion has none
	c.edited[name] = true
	c.note(name, "%s %s %s %s %s\n    reply %s", manager, method, patch, strings.TrimPrefix(path, "/apis/"+c.group), data, bytes.TrimSpace(text))
	return reply
}

// do makes a write. A hosted webhook can end between that and its reply, which is then an
// error. etcd tells whether it has landed.
func (c *clients) do(request *rest.Request) ([]byte, error) {
	if c.options.HostWebhook == "" {
		return request.DoRaw(c.Context())
	}
	before := c.raw()
	text, err := request.DoRaw(c.Context())
	if err == nil || !bytes.Contains(text, []byte("conversion webhook")) {
		return text, err
	}
	after := c.raw()
	for key, stored := range after {
		isThisOne := strings.Contains(request.URL().Path, path.Base(key)) || before[key] == ""
		if isThisOne && stored != before[key] {
			c.counts.add("client writes that landed with an error")
			return []byte(stored), nil
		}
	}
	if len(after) < len(before) {
		return []byte("{}"), nil
	}
	return text, err
}

func (c *clients) note(name, format string, args ...any) {
	c.log[name] = append(c.log[name], fmt.Sprintf(format, args...))
}

// read returns nil if the version is not served.
func (c *clients) read(version, name string) (object map[string]any) {
	data, err := c.rest.Get().AbsPath(c.path(version, name)).MaxRetries(0).DoRaw(c.Context())
	if err == nil {
		c.check(json.Unmarshal(data, &object))
	}
	return object
}

func (c *clients) manifest(in shape, name string, spec any) map[string]any {
	return map[string]any{"apiVersion": c.group + "/" + c.versions[in], "kind": "Widget", "metadata": map[string]any{"name": name}, "spec": spec}
}

func subresourceOf(path string) string {
	if strings.HasPrefix(path, "status.") {
		return "/status"
	}
	return ""
}

// act makes one write, to the named object or else to any. A careful client writes the
// shape that it sees, and any other writes either.
func (c *clients) act(name string, careful bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.model) == 0 || !c.statusOnly && c.chance(0.06) {
		c.create(pick(c, oldShape, newShape), false)
		return
	}
	if c.model[name] == nil {
		name = pick(c, slices.Sorted(maps.Keys(c.model))...)
	}
	in := pick(c, oldShape, newShape)
	if careful {
		in = newShape
		if object := c.read(c.versions[newShape], name); valueAt(object, "spec.replicas") == nil {
			in = oldShape
		}
	}
	if c.statusOnly {
		field := scalarNamed(pick(c, "ready", "ready", "beat", "connectors", "label", "hint"))
		if !strings.HasPrefix(field.paths[in], "spec.") {
			pick(c, c.patchScalar, c.updateScalar, c.deleteScalar)(name, field, in)
		}
		return
	}
	switch n := c.random.IntN(100); {
	case n < 20:
		c.patchScalar(name, pick(c, c.fields...), in)
	case n < 35:
		c.patchLaxly(name, pick(c, c.fields...), in)
	case n < 50:
		c.updateScalar(name, pick(c, c.fields...), in)
	case n < 60:
		c.deleteScalar(name, scalarNamed(pick(c, "hint", "image", "ready", "cpu")), in)
	case n < 73:
		c.applyManifest(name, in)
	case n < 81:
		c.scale(name, in)
	case n < 90:
		c.deleteElement(name, in)
	case n < 97:
		c.replaceAllow(name, in)
	default:
		c.delete(name)
	}
}

// patchScalar sets a value, and mostly clears its place in the other shape.
func (c *clients) patchScalar(name string, field scalar, in shape) {
	path, other := field.paths[in], field.paths[in.other()]
	if path == "" {
		return
	}
	value, patch := c.fresh(field.text), map[string]any{}
	if other != "" && subresourceOf(other) == subresourceOf(path) && c.chance(0.9) {
		setAt(patch, other, nil)
	}
	setAt(patch, path, value)
	if c.send("patcher", http.MethodPatch, types.MergePatchType, c.path(c.versions[in], name)+subresourceOf(path), patch) {
		c.model[name].set(field, value)
	}
}

// patchLaxly sets a value, which is acknowledged if the reply has it.
func (c *clients) patchLaxly(name string, field scalar, in shape) {
	path, value, patch := field.paths[in], c.fresh(field.text), map[string]any{}
	if path == "" {
		return
	}
	setAt(patch, path, value)
	if valueAt(c.request("lax", http.MethodPatch, types.MergePatchType, c.path(c.versions[in], name)+subresourceOf(path), patch), path) == value {
		c.model[name].set(field, value)
	}
}

// updateWithTypes does as a Go controller that sets a label: it sends back only the fields that it knows, and means to change no other.
func (c *clients) updateWithTypes(name string, in shape, types *crd.Schema) (isTaken bool) {
	object, label := c.read(c.versions[in], name), scalarNamed("label")
	if object == nil || c.model[name] == nil {
		return false
	}
	types.Prune(object)
	value := c.fresh(true)
	setAt(object, label.paths[in], value)
	if isTaken = c.send("typed", http.MethodPut, "", c.path(c.versions[in], name), object); isTaken {
		c.model[name].set(label, value)
	}
	return isTaken
}

// update reads an object, and writes back what edit makes of it.
func (c *clients) update(name string, in shape, subresource string, edit func(object map[string]any) bool) bool {
	object := c.read(c.versions[in], name)
	if object == nil || !edit(object) {
		return false
	}
	if c.chance(0.5) { // as a controller whose cache strips them
		unstructured.RemoveNestedField(object, "metadata", "managedFields")
	}
	return c.send("updater", http.MethodPut, "", c.path(c.versions[in], name)+subresource, object)
}

func removeAt(object map[string]any, path string) {
	unstructured.RemoveNestedField(object, strings.Split(path, ".")...)
}

func (c *clients) updateScalar(name string, field scalar, in shape) {
	path, value := field.paths[in], c.fresh(field.text)
	if path != "" && c.update(name, in, subresourceOf(path), func(object map[string]any) bool {
		removeAt(object, field.paths[in.other()])
		setAt(object, path, value)
		return true
	}) {
		c.model[name].set(field, value)
	}
}

// deleteScalar deletes a value that it sees in one place only. A rollback brings back what the steps drop, whoever has deleted it.
func (c *clients) deleteScalar(name string, field scalar, in shape) {
	path, other := field.paths[in], field.paths[in.other()]
	if !field.removed() && c.update(name, in, subresourceOf(path), func(object map[string]any) bool {
		seen := valueAt(object, path)
		removeAt(object, path)
		return seen != nil && seen == c.model[name].values[field.name] && valueAt(object, other) == nil
	}) {
		c.model[name].set(field, nil)
	}
}

// released returns the part of a spec that Helm owns.
func released(m *widget, in shape) map[string]any {
	spec := m.render(in)["spec"].(map[string]any)
	for _, key := range []string{"tier", "class", "hint", "legacy", "limits", "resources", "note", "title", "comment"} {
		delete(spec, key)
	}
	return spec
}

func (c *clients) applyManifest(name string, in shape) {
	next := c.model[name].clone()
	next.values["count"], next.values["image"] = c.fresh(false), c.fresh(true)
	for _, port := range slices.Sorted(maps.Keys(next.ports)) {
		next.ports[port] = c.fresh(false)
	}
	if len(next.allow) > 1 && c.chance(0.5) {
		next.allow = next.allow[1:]
	}
	leftOut := slices.Min(slices.Collect(maps.Keys(next.ports)))
	if len(next.ports) > 1 && c.chance(0.4) {
		delete(next.ports, leftOut)
	}
	reply := c.request("helm", http.MethodPatch, types.ApplyPatchType, c.path(c.versions[in], name), c.manifest(in, name, released(next, in)))
	if reply == nil {
		return
	}
	// An apply removes only what nobody else owns: an element may stay, with or without its number.
	if port := portNamed(reply, leftOut); port != nil && next.ports[leftOut] == nil {
		next.ports[leftOut] = nil
		if port["port"] != nil || port["number"] != nil {
			next.ports[leftOut] = c.model[name].ports[leftOut]
		}
	}
	c.model[name] = next
}

func (c *clients) scale(name string, in shape) {
	count := c.fresh(false)
	if c.send("autoscaler", http.MethodPatch, types.MergePatchType, c.path(c.versions[in], name)+"/scale", map[string]any{"spec": map[string]any{"replicas": count}}) {
		c.model[name].values["count"] = count
	}
}

func (c *clients) deleteElement(name string, in shape) {
	m, path := c.model[name], c.path(c.versions[in], name)
	if len(m.allow) > 0 && c.chance(0.5) {
		i := c.random.IntN(len(m.allow))
		if c.send("patcher", http.MethodPatch, types.JSONPatchType, path, []any{map[string]any{"op": "remove", "path": fmt.Sprint("/spec/allow/", i)}}) {
			m.allow = slices.Delete(m.allow, i, i+1)
		}
		return
	}
	if len(m.ports) < 2 {
		return
	}
	port := pick(c, slices.Sorted(maps.Keys(m.ports))...)
	if c.update(name, in, "", func(object map[string]any) bool {
		list, _ := valueAt(object, "spec.ports").([]any)
		setAt(object, "spec.ports", slices.DeleteFunc(list, func(element any) bool { return element.(map[string]any)["name"] == port }))
		return true
	}) {
		delete(m.ports, port)
	}
}

func (c *clients) replaceAllow(name string, in shape) {
	next := c.model[name].clone()
	next.allow = append(next.allow, c.fresh(true))[c.random.IntN(2):]
	if c.send("patcher", http.MethodPatch, types.MergePatchType, c.path(c.versions[in], name), map[string]any{"spec": map[string]any{"allow": next.allowList(in)}}) {
		c.model[name] = next
	}
}

// create makes an object. If whole, it goes on to fill in what Helm does not own.
func (c *clients) create(in shape, whole bool) {
	name := fmt.Sprintf("w%04v", c.fresh(false))
	m := &widget{
		values: map[string]any{"count": c.fresh(false), "image": c.fresh(true), "tier": oldTier},
		allow:  []any{c.fresh(true), c.fresh(true)}, ports: map[string]any{"a": c.fresh(false), "b": c.fresh(false), "c": c.fresh(false)},
	}
	spec, acknowledged := released(m, in), false
	if in == newShape {
		m.values["tier"] = c.fresh(true)
		spec["class"] = m.values["tier"]
		acknowledged = c.send("creator", http.MethodPost, "", c.path(c.versions[in], ""), c.manifest(in, name, spec))
	} else {
		acknowledged = c.send("helm", http.MethodPatch, types.ApplyPatchType, c.path(c.versions[in], name), c.manifest(in, name, spec))
	}
	if !acknowledged {
		return
	}
	c.model[name] = m
	for _, part := range [][]string{{"hint", "legacy", "cpu", "memory"}, {"ready", "beat", "connectors"}} {
		patch, next := map[string]any{}, m.clone()
		for _, key := range part {
			if field := scalarNamed(key); whole && c.chance(0.8) {
				next.set(field, c.fresh(field.text))
				setAt(patch, field.paths[in], next.values[key])
			}
		}
		if len(patch) > 0 && c.send("operator", http.MethodPatch, types.MergePatchType, c.path(c.versions[in], name)+subresourceOf(scalarNamed(part[0]).paths[in]), patch) {
			*m = *next
		}
	}
}

func (c *clients) delete(name string) {
	for _, version := range c.versions {
		if c.send("", http.MethodDelete, "", c.path(version, name), nil) {
			delete(c.model, name)
			return
		}
	}
}

// repair does what a person does with an object that a run names: writes it anew from the model, with any
// annotation that the cure asks for. The values that the steps drop are in it wherever the CRD takes them.
func (c *clients) repair(name string, in shape, annotations map[string]any) bool {
	for _, withDropped := range []bool{true, false} {
		want := c.model[name].render(in)
		for _, field := range scalars {
			if value := c.model[name].values[field.name]; withDropped && field.removed() && value != nil {
				setAt(want, field.paths[oldShape], value)
			}
		}
		isTaken := c.update(name, in, "", func(object map[string]any) bool {
			object["spec"] = want["spec"]
			delete(object, "crdshiftStoredAs")
			for key, value := range annotations {
				c.check(unstructured.SetNestedField(object, value, "metadata", "annotations", key))
			}
			return true
		}) && c.update(name, in, "/status", func(object map[string]any) bool {
			object["status"] = want["status"]
			return true
		})
		if isTaken {
			return true
		}
	}
	return false
}
