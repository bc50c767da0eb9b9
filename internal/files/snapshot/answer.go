package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

var requests = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// RoundTrip answers as a cluster that holds nothing else, has every namespace, and takes every dry run.
func (s *Snapshot) RoundTrip(r *http.Request) (*http.Response, error) {
	code := http.StatusOK
	value, failure := s.answer(r)
	if failure != nil {
		status := failure.Status()
		status.Kind, status.APIVersion = "Status", "v1"
		value, code = status, int(status.Code)
	}
	body, err := json.Marshal(value)
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body)), Request: r}, err
}

// answer returns a JSON value.
func (s *Snapshot) answer(r *http.Request) (any, *apierrors.StatusError) {
	info, _ := requests.NewRequestInfo(r) // what it cannot read is no resource
	resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
	switch {
	case r.Method != http.MethodGet && r.URL.Query().Has("dryRun"):
		var body json.RawMessage
		_ = json.NewDecoder(r.Body).Decode(&body) // with none, the answer is null
		return body, nil
	case r.Method != http.MethodGet:
		return nil, apierrors.NewMethodNotSupported(resource, r.Method)
	case !info.IsResourceRequest:
		return s.discovery(r.URL.Path), nil
	case resource == schema.GroupResource{Resource: "namespaces"} && info.Name != "":
		return metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: info.Name}}, nil
	}
	page, failure := s.list(resource, info, r.URL.Query())
	switch {
	case failure != nil:
		return nil, failure
	case info.Name == "":
		return page, nil
	case len(page.Items) == 0:
		return nil, apierrors.NewNotFound(resource, info.Name)
	}
	return page.Items[0], nil
}

// list has the one kind that both a metadata client and an untyped one take.
type list struct {
	Kind       string           `json:"kind"`
	APIVersion string           `json:"apiVersion"`
	Metadata   metav1.ListMeta  `json:"metadata"`
	Items      []*jsontree.Node `json:"items"`
}

func (s *Snapshot) list(resource schema.GroupResource, info *request.RequestInfo, query url.Values) (list, *apierrors.StatusError) {
	page := list{
		Kind: "PartialObjectMetadataList", APIVersion: metav1.SchemeGroupVersion.String(),
		Metadata: metav1.ListMeta{ResourceVersion: "1"}, Items: []*jsontree.Node{},
	}
	for _, c := range s.crds {
		if resource == apiextensionsv1.Resource("customresourcedefinitions") && (info.Name == "" || info.Name == c.Name) {
			item, _ := jsontree.FromAny(c) // it was JSON
			page.Items = append(page.Items, item)
		}
		if c.Name != resource.String() {
			continue
		}
		names := s.selected(crd.GroupKind(c), info, query.Get("continue"))
		if limit, _ := strconv.Atoi(query.Get("limit")); limit > 0 && limit < len(names) {
			remaining := int64(len(names) - limit)
			page.Metadata.Continue, page.Metadata.RemainingItemCount = names[limit], &remaining
			names = names[:limit]
		}
		for _, name := range names {
			item, err := s.at(c, s.objects[crd.GroupKind(c)][name], info.APIVersion)
			if err != nil {
				return list{}, apierrors.NewBadRequest(err.Error())
			}
			page.Items = append(page.Items, item)
		}
	}
	return page, nil
}

// selected returns the names of the objects that a request asks for, starting at first, which is a continue token.
func (s *Snapshot) selected(kind schema.GroupKind, info *request.RequestInfo, first string) []string {
	names := s.names[kind]
	from := func(name string) int {
		i, _ := slices.BinarySearch(names, name)
		return i
	}
	switch name := path.Join(info.Namespace, info.Name); {
	case info.Name != "" && s.objects[kind][name] == nil:
		return nil
	case info.Name != "":
		return []string{name}
	case info.Namespace != "":
		names = names[from(info.Namespace+"/"):from(info.Namespace+"0")] // 0 is the character after /
	}
	return names[from(first):]
}

// at returns an object as the saved CRD would serve it at a version.
func (s *Snapshot) at(c *definition, saved versions, version string) (*jsontree.Node, error) {
	gvk, data := crd.GroupKind(c).WithVersion(version), saved.at(version)
	if data == nil {
		other := slices.MinFunc(saved, func(a, b savedVersion) int { return strings.Compare(a.version, b.version) }).version
		if c.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter {
			return nil, fmt.Errorf("they were saved at %s, and only the cluster's webhook knows them at %s: add the output of kubectl get %s.%[2]s.%[4]s -A -o yaml --show-managed-fields",
				other, version, c.Spec.Names.Plural, c.Spec.Group)
		}
		data = saved.at(other)
	}
	if s.schemas.Get(gvk) == nil {
		return nil, fmt.Errorf("the saved CRD has no version %s", version)
	}
	object, _ := jsontree.Parse(data) // Bytes wrote it
	object.Set("apiVersion", jsontree.NewString(gvk.GroupVersion().String()))
	return schemacheck.Read(s.schemas.Get(gvk), object), nil
}

// discovery lists the saved CRDs' groups. Asked for one that is built in, it has that too.
func (s *Snapshot) discovery(at string) any {
	switch at {
	case "/api":
		return metav1.APIVersions{}
	case "/apis":
		var groups metav1.APIGroupList
		for _, c := range s.crds {
			gv := schema.GroupVersion{Group: c.Spec.Group, Version: crd.ServedVersion(c)}
			i := slices.IndexFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == gv.Group })
			version := metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version}
			if i < 0 {
				i, groups.Groups = len(groups.Groups), append(groups.Groups, metav1.APIGroup{Name: gv.Group, PreferredVersion: version})
			}
			if !slices.Contains(groups.Groups[i].Versions, version) {
				groups.Groups[i].Versions = append(groups.Groups[i].Versions, version)
			}
		}
		return groups
	}
	gv, _ := schema.ParseGroupVersion(strings.TrimPrefix(strings.TrimPrefix(at, "/apis/"), "/api/")) // any other has no resources
	resources := metav1.APIResourceList{GroupVersion: gv.String()}
	verbs := metav1.Verbs{"get", "list", "create", "update", "patch", "delete"}
	for _, c := range s.crds {
		if v := crd.Version(c, gv.Version); c.Spec.Group == gv.Group && v != nil && v.Served {
			resources.APIResources = append(resources.APIResources, metav1.APIResource{
				Name: c.Spec.Names.Plural, Kind: c.Spec.Names.Kind, Namespaced: c.Spec.Scope == apiextensionsv1.NamespaceScoped, Verbs: verbs,
			})
		}
	}
	for kind := range scheme.Scheme.KnownTypes(gv) {
		plural, _ := meta.UnsafeGuessKindToResource(gv.WithKind(kind))
		resources.APIResources = append(resources.APIResources, metav1.APIResource{Name: plural.Resource, Kind: kind, Namespaced: true, Verbs: verbs})
	}
	return resources
}
