package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// specWebhook converts by a function of the spec, and may refuse.
func specWebhook(convert func(spec map[string]any, forward bool, object *unstructured.Unstructured) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review apiextensionsv1.ConversionReview
		_ = json.NewDecoder(r.Body).Decode(&review) // crdshift wrote it
		object := &unstructured.Unstructured{}
		_ = object.UnmarshalJSON(review.Request.Objects[0].Raw)
		spec, _ := object.Object["spec"].(map[string]any)
		review.Response = &apiextensionsv1.ConversionResponse{Result: metav1.Status{Status: metav1.StatusSuccess}}
		if err := convert(spec, strings.HasSuffix(review.Request.DesiredAPIVersion, "v2"), object); err != nil {
			review.Response.Result = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
		}
		object.SetAPIVersion(review.Request.DesiredAPIVersion)
		review.Response.ConvertedObjects = []runtime.RawExtension{{Object: object}}
		_ = json.NewEncoder(w).Encode(review)
	}
}

// fieldChange is a webhook's work on one field. A function returns nil for no value.
type fieldChange struct {
	oldName, oldSchema, newName, newSchema string
	forward, back                          func(any) any
}

func (r fieldChange) reversed() fieldChange {
	return fieldChange{r.newName, r.newSchema, r.oldName, r.oldSchema, r.back, r.forward}
}

func (r fieldChange) convert(spec map[string]any, forward bool, _ *unstructured.Unstructured) error {
	if !forward {
		r = r.reversed()
	}
	if value := spec[r.oldName]; value != nil {
		delete(spec, r.oldName)
		if value = r.forward(value); value != nil {
			spec[r.newName] = value
		}
	}
	return nil
}

func first(list any) any {
	if elements := list.([]any); len(elements) > 0 {
		return elements[0]
	}
	return nil
}

func TestTheLearnerSeesNegationsListsAndMaps(t *testing.T) {
	const text, flag = "{type: string}", "{type: boolean}"
	const pair = "{type: object, required: [key, val], properties: {key: {type: string}, val: {type: string}}}"
	not := func(v any) any { return !v.(bool) }
	notOrAbsent := func(v any) any { return map[bool]any{false: true}[v.(bool)] }
	for _, tt := range []struct {
		fieldChange
		old, next string
	}{
		{fieldChange{"quiet", flag, "loud", flag, not, not}, `{"quiet":false}`, `{"loud":true}`},
		{fieldChange{"mute", flag, "sound", flag, notOrAbsent, notOrAbsent}, `{"mute":false}`, `{"sound":true}`},
		{fieldChange{"strict", flag, "strict", flag, not, not}, `{"strict":true}`, `{"strict":false}`},
		{fieldChange{"server", text, "endpoints", "{type: array, items: " + text + "}", func(v any) any { return []any{v} }, first}, `{"server":"a"}`, `{"endpoints":["a"]}`},
		{fieldChange{"owner", pair, "people", "{type: array, items: " + pair + "}", func(v any) any { return []any{v} }, first},
			`{"owner":{"key":"a","val":"b"}}`, `{"people":[{"key":"a","val":"b"}]}`},
		{fieldChange{"image", text, "pictures", "{type: object, additionalProperties: " + text + "}",
			func(v any) any { return map[string]any{"main": v} }, func(v any) any { return v.(map[string]any)["main"] }}, `{"image":"a"}`, `{"pictures":{"main":"a"}}`},
		{fieldChange{"env", "{type: object, additionalProperties: " + text + "}", "variables", "{type: array, items: " + pair + "}",
			func(v any) any {
				list := []any{}
				for _, key := range slices.Sorted(maps.Keys(v.(map[string]any))) {
					list = append(list, map[string]any{"key": key, "val": v.(map[string]any)[key]})
				}
				return list
			},
			func(v any) any {
				entries := map[string]any{}
				for _, e := range v.([]any) {
					entries[e.(map[string]any)["key"].(string)] = e.(map[string]any)["val"]
				}
				return entries
			}}, `{"env":{"a":"b"}}`, `{"variables":[{"key":"a","val":"b"}]}`},
	} {
		learns := func(t *testing.T, r fieldChange, old, want string) {
			const others = ", size: {type: integer}, dry: {type: boolean}"
			t.Chdir(writeFiles(t, map[string]string{"crd.yaml": twoVersions("Widget", r.oldName+": "+r.oldSchema+others, r.newName+": "+r.newSchema+others)}))
			learnt := crdshift(t, "", append([]string{"diff", "crd.yaml", "crd.yaml", "--scaffold"}, against(t, specWebhook(r.convert))...)...)
			m := writeFiles(t, map[string]string{"m.yaml": todoLine.ReplaceAllString(learnt.stdout, "")})
			got := crdshift(t, `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w"},"spec":`+old+"}", "convert", "-m", m, "-o", "json")
			if !strings.Contains(strings.Join(strings.Fields(got.stdout), ""), `"spec":`+want) || strings.Contains(learnt.stdout, "is a guess") {
				t.Errorf("want %s, got %s%s from\n%s%s", want, got.stdout, got.stderr, learnt.stdout, learnt.stderr)
			}
		}
		t.Run(tt.oldName, func(t *testing.T) { learns(t, tt.fieldChange, tt.old, tt.next) })
		t.Run(tt.newName, func(t *testing.T) { learns(t, tt.reversed(), tt.next, tt.old) })
	}
}

// It ends with the steps that the manual gives for this case.
func TestAWebhookThatKeepsACopyOfTheObject(t *testing.T) {
	const key = "example.com/copy"
	rename := fieldChange{oldName: "plan", newName: "tier", forward: func(v any) any { return v }, back: func(v any) any { return v }}
	flags := against(t, specWebhook(func(spec map[string]any, forward bool, object *unstructured.Unstructured) error {
		if forward {
			var kept struct{ Spec struct{ Priority *int } }
			if json.Unmarshal([]byte(object.GetAnnotations()[key]), &kept) == nil && kept.Spec.Priority != nil {
				spec["priority"] = *kept.Spec.Priority
			}
			unstructured.RemoveNestedField(object.Object, "metadata", "annotations", key)
		} else {
			text, _ := json.Marshal(map[string]any{"apiVersion": object.GetAPIVersion(), "kind": object.GetKind(), "spec": spec})
			_ = unstructured.SetNestedField(object.Object, string(text), "metadata", "annotations", key)
			delete(spec, "priority")
		}
		return rename.convert(spec, forward, object)
	}))
	page := manualPages(t)["../../docs/replacing-a-webhook.md"]
	t.Chdir(writeFiles(t, map[string]string{"crd.yaml": twoVersions("Widget", "plan: {type: string}", "tier: {type: string}, priority: {type: integer}")}))
	learnt := crdshift(t, "", append([]string{"diff", "crd.yaml", "crd.yaml", "--scaffold"}, flags...)...)
	if todos := todoLine.FindAllString(learnt.stdout, -1); len(todos) != 1 || !strings.Contains(todos[0], "a copy of the whole object") || !strings.Contains(learnt.stdout, "to: spec.tier") {
		t.Fatalf("the scaffold is:\n%s%s", learnt.stdout, learnt.stderr)
	}
	_, steps, _ := strings.Cut(page[strings.Index(page, "### A copy of the whole object"):], "```yaml\n")
	steps, _, _ = strings.Cut(steps, "```")
	m := writeFiles(t, map[string]string{"m.yaml": toV2With("Widget", "steps:\n"+steps)})
	wantSaid(t, crdshift(t, "", append([]string{"test", "-m", m, "--crd", "crd.yaml", "--objects=30"}, flags...)...), 0, "0 errors, 0 warnings")
}

func TestAStepThatWasNeverComparedIsNamed(t *testing.T) {
	rename := fieldChange{oldName: "life", newName: "span", forward: func(v any) any { return v }, back: func(v any) any { return v }}
	flags := against(t, specWebhook(func(spec map[string]any, forward bool, object *unstructured.Unstructured) error {
		if value := cmp.Or(spec["life"], spec["span"]); value != nil && value != "ABC/1234567" {
			return errors.New("malformed")
		}
		return rename.convert(spec, forward, object)
	}))
	const object = "{apiVersion: example.com/%s, kind: Widget, metadata: {name: w}, spec: {%s: ABC/1234567}}"
	t.Chdir(writeFiles(t, map[string]string{
		"crd.yaml":         twoVersions("Widget", "life: {type: string}, size: {type: integer}", "span: {type: string}, size: {type: integer}"),
		"m.yaml":           toV2With("Widget", "steps: [move: {from: spec.life, to: spec.span}]"),
		"golden/a.in.yaml": fmt.Sprintf(object, "v1", "life"), "golden/a.golden.yaml": fmt.Sprintf(object, "v2", "span"),
	}))
	args := append([]string{"test", "-m", "m.yaml", "--crd", "crd.yaml", "--objects=30"}, flags...)
	wantSaid(t, crdshift(t, "", args...), 0, "warning NotCompared", "the move of spec.life (m.yaml:10)")
	if got := crdshift(t, "", append(args, "golden")...); got.status != 0 || strings.Contains(got.stdout, "NotCompared") {
		t.Errorf("with a golden file: %+v", got)
	}
}
