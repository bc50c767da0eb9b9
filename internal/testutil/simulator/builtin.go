package simulator

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

const (
	crds     = "customresourcedefinitions.apiextensions.k8s.io"
	policies = "validatingadmissionpolicies.admissionregistration.k8s.io"
	bindings = "validatingadmissionpolicybindings.admissionregistration.k8s.io"
)

// answerBuiltIn is for CRDs, Secrets and policies. They have no field managers, and an apply replaces them.
func (c *Cluster) answerBuiltIn(r call) (any, *apierrors.StatusError) {
	if r.Verb == "list" {
		selector, _ := labels.Parse(r.URL.Query().Get("labelSelector")) // the product's are right
		return c.list(r, func(data []byte) object {
			if item := decode(data); selector.Matches(labels.Set((&unstructured.Unstructured{Object: item}).GetLabels())) {
				return item
			}
			return nil
		}), nil
	}
	if r.Verb == "create" {
		r.Name, _ = metadata(decode(r.body))["name"].(string)
	}
	old := decode(c.etcd[r.resource()][r.key()])
	next, failure := requested(r, old)
	switch {
	case failure != nil:
		return nil, failure
	case r.Verb == "get":
		return old, nil
	case next != nil:
		delete(metadata(next), "managedFields")
	}
	if r.resource() == crds && next != nil {
		if next, failure = completeCRD(r, old, next); failure != nil {
			return nil, failure
		}
	}
	if failure := c.admit(r, old, next); failure != nil || r.isDryRun() {
		return next, failure
	}
	c.put(r.resource(), r.key(), next)
	switch r.resource() {
	case crds:
		if old != nil && next != nil && !reflect.DeepEqual(old["spec"], next["spec"]) {
			c.closeWatchesSoon(r.Name)
		}
	case policies, bindings:
		c.takeUpPoliciesSoon()
	}
	return next, nil
}

// list returns the items that read makes of a resource, leaving out nil. It has one page.
func (c *Cluster) list(r call, read func([]byte) object) object {
	items, stored := []object{}, c.etcd[r.resource()]
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if item := read(stored[key]); item != nil && strings.HasPrefix(key, r.Namespace) {
			items = append(items, item)
		}
	}
	return object{"kind": "PartialObjectMetadataList", "apiVersion": "meta.k8s.io/v1", "metadata": object{"resourceVersion": strconv.Itoa(c.revision)}, "items": items}
}

// requested returns what a request asks an object to be, or nil for its deletion. old may be nil.
func requested(r call, old object) (object, *apierrors.StatusError) {
	data := r.body
	switch {
	case old != nil && r.Verb == "create":
		return nil, apierrors.NewAlreadyExists(r.groupResource(), r.Name)
	case old == nil && r.Verb != "create" && !r.isApply():
		return nil, apierrors.NewNotFound(r.groupResource(), r.Name)
	case r.Verb == "get", r.Verb == "delete":
		return nil, nil
	case r.Verb == "patch" && !r.isApply():
		data, _ = jsonpatch.MergePatch(encode(old), r.body) // what fails is no object
	}
	next := decode(data)
	if next == nil {
		return nil, apierrors.NewBadRequest("the body is no object")
	}
	for _, key := range []string{"resourceVersion", "uid"} {
		if value := metadata(next)[key]; old != nil && value != nil && value != metadata(old)[key] {
			return nil, apierrors.NewConflict(r.groupResource(), r.Name, errors.New("the object has been modified"))
		}
	}
	return next, nil
}

func (r call) isApply() bool { return r.Header.Get("Content-Type") == string(types.ApplyPatchType) }

// completeCRD gives a CRD its defaults, its generation and its stored versions.
func completeCRD(r call, old, next object) (object, *apierrors.StatusError) {
	if r.Subresource == "" && reflect.DeepEqual(old["spec"], next["spec"]) { // most writes are of a lock or a mark
		next["status"], metadata(next)["uid"], metadata(next)["generation"] = old["status"], metadata(old)["uid"], metadata(old)["generation"]
		return next, nil
	}
	var was, is definition
	if err := errors.Join(json.Unmarshal(encode(old), &was), json.Unmarshal(encode(next), &is)); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if r.Subresource != "status" {
		is.Status = was.Status
	}
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&is.Spec)
	is.Status.Conditions = []apiextensionsv1.CustomResourceDefinitionCondition{{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue}}
	is.UID, is.Generation = types.UID(is.Name), was.Generation
	if !bytes.Equal(encode(was.Spec), encode(is.Spec)) {
		is.Generation++
	}
	if storage := crd.StorageVersion(&is); !slices.Contains(is.Status.StoredVersions, storage) {
		is.Status.StoredVersions = append(is.Status.StoredVersions, storage)
	}
	for _, name := range is.Status.StoredVersions {
		if crd.Version(&is, name) == nil {
			return nil, apierrors.NewInvalid(is.GroupVersionKind().GroupKind(), is.Name, field.ErrorList{field.Invalid(field.NewPath("status", "storedVersions"), name, "must appear in spec.versions")})
		}
	}
	return decode(encode(is)), nil
}
