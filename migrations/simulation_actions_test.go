package migrations_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// actions are what other writers do in a story. Unless they say so, they do not ask for strict validation.
var actions = map[string]func(*play){
	"nothing":               func(*play) {},
	"patch a label":         func(p *play) { p.patchAtAnyVersion("label", "new") },
	"patch the image":       func(p *play) { p.patchAtAnyVersion("image", "new") },
	"write a heartbeat":     func(p *play) { p.patchAtAnyVersion("beat", 7.0) },
	"write the old spec":    func(p *play) { p.patch(p.config, "user", oldShape, "count", 7.0) },
	"write the new spec":    func(p *play) { p.patch(p.config, "user", newShape, "count", 7.0) },
	"write the old status":  func(p *play) { p.patch(p.config, "operator", oldShape, "ready", 7.0) },
	"write the new status":  func(p *play) { p.patch(p.config, "operator", newShape, "hint", "new") },
	"write a dropped field": func(p *play) { p.patch(p.config, "user", oldShape, "legacy", "new") },
	"apply the old manifest": func(p *play) {
		next := p.model["a"].clone()
		next.values["count"], next.allow = 7.0, []any{"new"}
		if p.request(p.config, "helm", string(types.ApplyPatchType), p.path(oldShape, "a")+"?force=true", p.manifest("a", next, oldShape)) != nil {
			p.model["a"] = next
		}
	},
	"create in the old shape": func(p *play) { p.create("b", oldShape) },
	"create in the new shape": func(p *play) { p.create("b", newShape) },
	"delete it": func(p *play) {
		if p.request(p.config, "", http.MethodDelete, p.path(p.servedShape(), "a"), nil) != nil {
			delete(p.model, "a")
		}
	},
	"update it with the earlier types": whileUnconfirmed((*play).updateWithEarlierTypes),
	"write through a lagging server":   whileUnconfirmed(func(p *play) { p.patch(p.laggard, "operator", p.earlierShape(), "beat", 7.0) }),
	"apply the old CRD and write":      whileUnconfirmed(func(p *play) { p.replaceCRD(oldShape) }),
	"apply the new CRD and write":      whileUnconfirmed(func(p *play) { p.replaceCRD(newShape) }),
}

// whileUnconfirmed is for what loses values between runs too, where only the guard and stopping the operator help.
func whileUnconfirmed(action func(*play)) func(*play) {
	return func(p *play) {
		if !p.isConfirmed {
			action(p)
		}
	}
}

// earlierShape is the one that the disturbed command is leaving.
func (p *play) earlierShape() shape {
	return map[string]shape{"migrate": oldShape, "rollback": newShape}[p.command]
}

func (p *play) servedShape() shape {
	if p.request(p.config, "", http.MethodGet, p.path(oldShape, ""), nil) == nil {
		return newShape
	}
	return oldShape
}

func (p *play) patchAtAnyVersion(field string, value any) {
	p.patch(p.config, "user", p.servedShape(), field, value)
}

// patch writes one value of the object a. It is acknowledged if the reply has it.
func (p *play) patch(config *rest.Config, manager string, in shape, name string, value any) {
	field, patch := scalarNamed(name), map[string]any{}
	setAt(patch, field.paths[in], value)
	reply := p.request(config, manager, string(types.MergePatchType), p.path(in, "a")+subresourceOf(field.paths[in]), patch)
	if valueAt(reply, field.paths[in]) == value {
		p.model["a"].set(field, value)
	}
}

func (p *play) manifest(name string, m *widget, in shape) map[string]any {
	return map[string]any{"apiVersion": p.group + "/" + p.versionOf(in), "kind": "Widget", "metadata": map[string]any{"name": name}, "spec": released(m, in)}
}

func (p *play) create(name string, in shape) bool {
	m := &widget{values: map[string]any{"count": 1.0, "image": "i", "tier": [2]string{oldTier, "standard"}[in]}, allow: []any{"A", "B"}, ports: map[string]any{"web": 80.0}}
	manifest := p.manifest(name, m, in)
	if in == newShape { // no default is stored under the bridge
		manifest["spec"].(map[string]any)["class"] = m.values["tier"]
	}
	method, path := string(types.ApplyPatchType), p.path(in, name)
	if p.request(p.config, "helm", method, path, manifest) == nil {
		return false
	}
	p.model[name] = m
	return true
}

// updateWithEarlierTypes does as a Go controller that adds a label: it sends back only the fields that it knows, and means to change no other.
func (p *play) updateWithEarlierTypes() {
	in := p.earlierShape()
	object := p.request(p.config, "", http.MethodGet, p.path(in, "a"), nil)
	if object == nil {
		return
	}
	types, err := crd.NewSchema(p.definitions[in], p.versionOf(in))
	p.must(err)
	types.Prune(object)
	setAt(object, scalarNamed("label").paths[in], "typed")
	if p.request(p.config, "operator", http.MethodPut, p.path(in, "a"), object) != nil {
		p.model["a"].set(scalarNamed("label"), "typed")
	}
}

// replaceCRD does as a GitOps tool does. Before the run has marked the CRD, that is no part of it.
func (p *play) replaceCRD(in shape) {
	path := "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets." + p.group
	live := p.request(p.config, "", http.MethodGet, path, nil)
	if mark := fmt.Sprint(valueAt(live, "metadata.annotations")); !strings.Contains(mark, `"running"`) && !strings.Contains(mark, `"rollingBack"`) {
		return
	}
	if p.request(p.config, "gitops", string(types.MergePatchType), path, map[string]any{"spec": map[string]any{"versions": p.definitions[in].Spec.Versions}}) != nil {
		time.Sleep(2 * time.Second)
		p.patchAtAnyVersion("beat", 7.0)
	}
}
