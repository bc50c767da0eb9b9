package host

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// maxReview is above any page of a list that an API server has converted at once.
const maxReview = 512 << 20

// Converter converts the objects of a run's CRDs.
type Converter struct {
	// Migrations and Schemas may be nil. Without Migrations, only a change of name is possible.
	Migrations *engine.Set
	Schemas    *crd.Schemas
	// Aliases holds, by kind, the versions that have the shape of another.
	Aliases map[schema.GroupKind]map[string]string
}

func (c *Converter) convert(data []byte, apiVersion string) ([]byte, error) {
	object, err := jsontree.Parse(data)
	if err != nil || !object.Is(jsontree.Object) {
		return nil, errors.New("an object to convert is not a JSON object")
	}
	kind, to := cr.Kind(object), cr.VersionIn(apiVersion)
	shapeOf := func(version string) string { return cmp.Or(c.Aliases[kind.GroupKind()][version], version) }
	cr.SetVersion(object, shapeOf(kind.Version))
	if _, err := c.Migrations.Serve(object, kind.Group+"/"+shapeOf(to), c.Schemas); err != nil {
		return nil, err
	}
	cr.SetVersion(object, to)
	return object.Bytes(), nil
}

// review answers one ConversionReview.
func (h *Host) review(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReview)).Decode(&review) != nil || review.Request == nil {
		http.Error(w, "not a ConversionReview", http.StatusBadRequest)
		return
	}
	response := &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, object := range review.Request.Objects {
		converted, err := h.converter.Load().convert(object.Raw, review.Request.DesiredAPIVersion)
		if err != nil {
			response.Result, response.ConvertedObjects = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}, nil
			break
		}
		response.ConvertedObjects = append(response.ConvertedObjects, runtime.RawExtension{Raw: converted})
	}
	w.Header().Set("Content-Type", "application/json")
	// If this fails, the API server has gone, and reports that itself.
	_ = json.NewEncoder(w).Encode(apiextensionsv1.ConversionReview{TypeMeta: review.TypeMeta, Response: response})
}
