package simulator

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// answerCustom is for the objects of a CRD. It deletes at once, whatever finalizers an object has.
func (c *Cluster) answerCustom(r call, k *kind) (any, *apierrors.StatusError) {
	if v := crd.Version(k.definition, r.APIVersion); v == nil || !v.Served {
		return nil, apierrors.NewGenericServerResponse(http.StatusNotFound, r.Method, schema.GroupResource{}, "", "", 0, true)
	}
	read := func(data []byte) object { return k.read(data, r.APIVersion) }
	if r.Verb == "create" {
		r.Name, _ = metadata(decode(r.body))["name"].(string)
	}
	for key, data := range c.etcd[r.resource()] {
		if (r.Verb == "list" || key == r.key()) && read(data) == nil {
			return nil, apierrors.NewInternalError(fmt.Errorf("request to convert CR from an invalid group/version: %s", decode(data)["apiVersion"]))
		}
	}
	switch r.Verb {
	case "watch":
		return c.watch(r, read), nil
	case "list":
		return c.list(r, read), nil
	}

	stored := c.etcd[r.resource()][r.key()]
	old := read(stored)
	next, failure := requested(r, old)
	if failure == nil && next != nil {
		next, failure = c.prepare(r, k, old, next)
	}
	if failure == nil && r.Verb != "get" {
		failure = c.admit(r, old, next)
	}
	switch {
	case failure != nil:
		return nil, failure
	case r.Verb == "get":
		return old, nil
	case r.isDryRun():
		return next, nil
	case next == nil:
		c.put(r.resource(), r.key(), nil)
		return old, nil
	}
	next = k.convert(next, crd.StorageVersion(k.definition))
	if !bytes.Equal(stored, encode(next)) {
		c.put(r.resource(), r.key(), next)
		c.notify(event{r.resource(), c.revision, encode(next)})
	}
	return read(encode(next)), nil
}

// prepare takes a write through decoding, the field manager, the strategy and validation.
func (c *Cluster) prepare(r call, k *kind, old, next object) (object, *apierrors.StatusError) {
	schema := k.schemas[r.APIVersion]
	live := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(old)}
	if old == nil {
		live.SetGroupVersionKind(schema.GroupVersionKind())
	}
	manager := k.fieldManager(r.APIVersion, r.Subresource)
	if r.isApply() {
		applied, err := manager.Apply(live, &unstructured.Unstructured{Object: next}, r.manager(), r.URL.Query().Has("force"))
		if err != nil {
			return nil, apierrors.NewInternalError(err)
		}
		next = applied.(*unstructured.Unstructured).Object
	}
	if unknown := schema.Prune(next); len(unknown) > 0 && r.URL.Query().Get("fieldValidation") == "Strict" {
		return nil, apierrors.NewBadRequest("strict decoding error: unknown field " + unknown[0])
	}
	schema.Default(next)
	if !r.isApply() {
		next = manager.UpdateNoErrors(live, &unstructured.Unstructured{Object: next}, r.manager()).(*unstructured.Unstructured).Object
	}
	next = c.withServerFields(r, old, next)
	errs := schema.Validate(next)
	if old != nil {
		errs = schema.ValidateUpdate(next, old)
	}
	if len(errs) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupVersionKind().GroupKind(), r.Name, errs)
	}
	return next, nil
}

// withServerFields keeps the part that a write cannot change, and sets what only the API server can.
func (c *Cluster) withServerFields(r call, old, next object) object {
	copyField := func(to, from object, key string) {
		if delete(to, key); from[key] != nil {
			to[key] = from[key]
		}
	}
	if old == nil {
		delete(next, "status")
		maps.Copy(metadata(next), object{"uid": fmt.Sprint("uid-", c.revision), "generation": int64(1), "namespace": r.Namespace})
		return next
	}
	if r.Subresource == "status" {
		merged := runtime.DeepCopyJSON(old)
		copyField(merged, next, "status")
		copyField(metadata(merged), metadata(next), "managedFields")
		return merged
	}
	copyField(next, old, "status")
	for _, key := range []string{"uid", "generation", "namespace", "resourceVersion"} {
		copyField(metadata(next), metadata(old), key)
	}
	content := func(value object) object {
		value = maps.Clone(value)
		delete(value, "metadata")
		return value
	}
	if !reflect.DeepEqual(content(old), content(next)) {
		metadata(next)["generation"] = metadata(old)["generation"].(int64) + 1
	}
	return next
}
