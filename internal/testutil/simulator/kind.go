package simulator

import (
	"encoding/json"
	"fmt"
	"path"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/crdshift/crdshift/internal/schema/crd"
)

// kind is a compiled CRD. It converts as the strategy None does.
type kind struct {
	*definition
	schemas map[string]*crd.Schema
	types   managedfields.TypeConverter
}

// kinds holds them by the JSON of their spec, and kindsByCRD by that of the whole CRD.
var kinds, kindsByCRD sync.Map

func kindOf(data []byte) *kind {
	if known, ok := kindsByCRD.Load(string(data)); ok {
		return known.(*kind)
	}
	k := &kind{schemas: map[string]*crd.Schema{}}
	must(json.Unmarshal(data, &k.definition))
	known, ok := kinds.Load(string(encode(k.Spec)))
	if !ok {
		k.compile()
		known, _ = kinds.LoadOrStore(string(encode(k.Spec)), k)
	}
	kindsByCRD.Store(string(data), known)
	return known.(*kind)
}

// must is for what only a wrong test can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (k *kind) compile() {
	models := map[string]*spec.Schema{}
	for _, version := range crd.VersionNames(k.definition) {
		schema, err := crd.NewSchema(k.definition, version)
		must(err)
		model, anyObject := schema.Structural().ToKubeOpenAPI(), new(spec.Schema).Typed("object", "")
		anyObject.AddExtension("x-kubernetes-preserve-unknown-fields", true)
		model.SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty()).SetProperty("metadata", *anyObject)
		model.AddExtension("x-kubernetes-group-version-kind", []any{object{"group": k.Spec.Group, "version": version, "kind": k.Spec.Names.Kind}})
		k.schemas[version], models[version] = schema, model
	}
	var err error
	k.types, err = managedfields.NewTypeConverter(models, false)
	must(err)
}

// read returns what etcd holds as a version shows it. The defaults are those of the stored version. It is nil if the CRD lacks that.
func (k *kind) read(data []byte, version string) object {
	value := decode(data)
	apiVersion, _ := value["apiVersion"].(string)
	stored := k.schemas[path.Base(apiVersion)]
	if stored == nil {
		return nil
	}
	prune(stored, value)
	stored.Default(value)
	return k.convert(value, version)
}

func (k *kind) convert(value object, version string) object {
	value = runtime.DeepCopyJSON(value)
	value["apiVersion"] = k.Spec.Group + "/" + version
	prune(k.schemas[version], value)
	return value
}

// fieldManager is for a kind whose versions all have the status subresource.
func (k *kind) fieldManager(version, subresource string) *managedfields.FieldManager {
	ignored := fieldpath.NewSet(fieldpath.MakePathOrDie("status"))
	if subresource == "status" {
		ignored = fieldpath.NewSet(fieldpath.MakePathOrDie("spec"), fieldpath.MakePathOrDie("metadata"))
	}
	gvk := k.schemas[version].GroupVersionKind()
	filters := fieldpath.NewExcludeFilterSetMap(map[fieldpath.APIVersion]*fieldpath.Set{fieldpath.APIVersion(gvk.GroupVersion().String()): ignored})
	manager, err := managedfields.NewDefaultCRDFieldManager(k.types, scheme{k: k}, scheme{k: k}, scheme{k: k}, gvk, gvk.GroupVersion(), subresource, filters)
	must(err)
	return manager
}

// scheme is what a field manager needs of one.
type scheme struct {
	runtime.ObjectConvertor
	k *kind
}

func (s scheme) ConvertToVersion(in runtime.Object, to runtime.GroupVersioner) (runtime.Object, error) {
	gvk, _ := to.KindForGroupVersionKinds([]schema.GroupVersionKind{in.GetObjectKind().GroupVersionKind()})
	if s.k.schemas[gvk.Version] == nil {
		return nil, fmt.Errorf("request to convert CR to an invalid group/version: %s", gvk.GroupVersion())
	}
	out := in.DeepCopyObject()
	out.GetObjectKind().SetGroupVersionKind(gvk)
	return out, nil
}

func (scheme) Default(runtime.Object) {}

func (scheme) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	value := new(unstructured.Unstructured)
	value.SetGroupVersionKind(gvk)
	return value, nil
}

// prune leaves out the metadata, which takes the longest and has no unknown field in any story.
func prune(schema *crd.Schema, value object) {
	meta := value["metadata"]
	delete(value, "metadata")
	schema.Prune(value)
	value["metadata"] = meta
}
