// Package snapshot holds CRDs and objects that were saved from a cluster, and answers reads as that cluster would.
package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

type definition = apiextensionsv1.CustomResourceDefinition

// Snapshot does not change once it is loaded.
type Snapshot struct {
	crds    []*definition
	schemas *crd.Schemas
	// objects holds, by kind and by namespace/name, each object at the versions that it was saved in.
	objects map[schema.GroupKind]map[string]versions
	// names holds the keys of objects in order, for lists.
	names map[schema.GroupKind][]string
	// undefined are the kinds of the objects whose CRD was not saved.
	undefined []schema.GroupKind
}

// versions holds one object's JSON at each version, which is mostly one. A map would take more memory than the object.
type versions []savedVersion

type savedVersion struct {
	version string
	json    []byte
}

func (v versions) at(version string) []byte {
	if i := slices.IndexFunc(v, func(s savedVersion) bool { return s.version == version }); i >= 0 {
		return v[i].json
	}
	return nil
}

// Read returns the documents of a file, a directory or a Velero archive.
func Read(name string) (docs []input.Document, _ error) {
	if !input.IsArchive(name) {
		return input.ReadObjects(name)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Velero has a folder for each resource. One with no group in its name is built in, as Secrets are.
	files, err := input.Unpack(name, file, func(file string) bool {
		parts := strings.Split(file, "/")
		return input.HasExtension(file) && (parts[0] != "resources" || len(parts) < 3 || strings.Count(parts[1], ".") > 1)
	})
	if err != nil {
		return nil, err
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		found, err := input.ParseObjects(filepath.Join(name, file), files[file].Data)
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
		delete(files, file)
	}
	return docs, nil
}

// New takes the CRDs among docs, and their objects.
func New(docs []input.Document) (_ *Snapshot, err error) {
	s := &Snapshot{objects: map[schema.GroupKind]map[string]versions{}, names: map[schema.GroupKind][]string{}}
	if s.crds, err = crd.FromDocuments(docs); err != nil {
		return nil, err
	}
	if len(s.crds) == 0 {
		return nil, errors.New("no CRD was saved: add the output of kubectl get crd -o yaml")
	}
	if s.schemas, err = crd.NewSchemas(s.crds); err != nil {
		return nil, err
	}
	for _, c := range s.crds {
		establish(c)
		s.objects[crd.GroupKind(c)] = map[string]versions{}
	}
	for _, doc := range docs {
		if err := s.add(doc); err != nil {
			return nil, err
		}
	}
	for kind, byName := range s.objects {
		s.names[kind] = slices.Sorted(maps.Keys(byName))
	}
	return s, nil
}

// establish gives a CRD from a release's file the status of one that is installed.
func establish(c *definition) {
	if c.ResourceVersion != "" && len(c.Status.StoredVersions) > 0 {
		return
	}
	c.UID, c.ResourceVersion, c.Generation = types.UID(c.Name), "1", 1
	c.Status.AcceptedNames = c.Spec.Names
	c.Status.Conditions = []apiextensionsv1.CustomResourceDefinitionCondition{
		{Type: apiextensionsv1.NamesAccepted, Status: apiextensionsv1.ConditionTrue}, {Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue},
	}
}

func (s *Snapshot) add(doc input.Document) error {
	gvk := schema.FromAPIVersionAndKind(doc.APIVersion, doc.Kind)
	if gvk.Group == "" && hasItems(doc) { // a List has been taken apart by now
		return &input.Error{File: doc.File, Line: doc.Line, Cause: fmt.Sprintf("this has items, and its kind is %q: write kind: List", doc.Kind)}
	}
	byName := s.objects[gvk.GroupKind()]
	if byName == nil {
		if !slices.Contains(s.undefined, gvk.GroupKind()) {
			s.undefined = append(s.undefined, gvk.GroupKind())
		}
		return nil
	}
	data, err := doc.JSON()
	if err != nil {
		return err
	}
	object, err := jsontree.Parse(data)
	metadata := object.Get("metadata")
	switch {
	case err != nil:
		return fmt.Errorf("%s:%d: %w", doc.File, doc.Line, err)
	case metadata.Get("name").Text() == "":
		return fmt.Errorf("%s:%d: this %s has no metadata.name", doc.File, doc.Line, doc.Kind)
	case s.schemas.Get(gvk) == nil:
		return fmt.Errorf("%s:%d: this %s is of %s, which the saved CRD does not have", doc.File, doc.Line, doc.Kind, gvk.Version)
	case !s.schemas.Get(gvk).Namespaced():
		metadata.Delete("namespace")
	case metadata.Get("namespace").Text() == "":
		metadata.Set("namespace", jsontree.NewString(metav1.NamespaceDefault))
	}
	name := path.Join(metadata.Get("namespace").Text(), metadata.Get("name").Text())
	metadata.Set("uid", cmp.Or(metadata.Get("uid"), jsontree.NewString(gvk.GroupKind().String()+"/"+name)))
	metadata.Set("resourceVersion", cmp.Or(metadata.Get("resourceVersion"), jsontree.NewString("1")))
	if earlier := byName[name].at(gvk.Version); earlier != nil && !sameContent(earlier, object) {
		return fmt.Errorf("%s:%d: %s %s was saved twice, and differs", doc.File, doc.Line, doc.Kind, name)
	}
	others := slices.DeleteFunc(byName[name], func(s savedVersion) bool { return s.version == gvk.Version })
	byName[name] = append(others, savedVersion{gvk.Version, object.Bytes()})
	return nil
}

func hasItems(doc input.Document) bool {
	data, _ := doc.JSON() // a document that has none is of no kind that is read
	object, _ := jsontree.Parse(data)
	return object.Get("items") != nil
}

func sameContent(earlier []byte, object *jsontree.Node) bool {
	other, _ := jsontree.Parse(earlier) // Bytes wrote it
	return jsontree.Equal(other.Get("spec"), object.Get("spec")) && jsontree.Equal(other.Get("status"), object.Get("status"))
}

// Lacks reports whether objects of a kind were saved without their CRD.
func (s *Snapshot) Lacks(kind schema.GroupKind) bool { return slices.Contains(s.undefined, kind) }

// Host stands for the address of a cluster that is only saved.
const Host = "saved.invalid"

// Config returns one whose requests the Snapshot answers, in this process.
func (s *Snapshot) Config() *rest.Config {
	return &rest.Config{Host: "http://" + Host, Transport: s, QPS: -1}
}

// Is reports whether a config is one of those.
func Is(config *rest.Config) bool {
	_, ok := config.Transport.(*Snapshot)
	return ok
}
