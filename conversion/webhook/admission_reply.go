package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/merge"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/webhook/oldwrite"
)

func replyToWrite(w http.ResponseWriter, uid string, sent *jsontree.Node, reply *oldwrite.Reply, denial error) error {
	response := &admissionv1.AdmissionResponse{UID: types.UID(uid), Allowed: denial == nil}
	if denial != nil {
		response.Result = statusOf(denial)
	} else if reply != nil {
		response.PatchType, response.Patch, response.Warnings = new(admissionv1.PatchTypeJSONPatch), patchTo(sent, reply.Object), reply.Warnings
	}
	text, err := json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}, Response: response,
	})
	if err == nil {
		write(w, text)
	}
	return err
}

// statusOf words a conflict as the API server does, so that clients know it for one.
func statusOf(denial error) *metav1.Status {
	conflicts, ok := errors.AsType[merge.Conflicts](denial)
	if !ok {
		return &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest, Message: denial.Error()}
	}
	var causes []metav1.StatusCause
	for _, c := range conflicts {
		causes = append(causes, metav1.StatusCause{Type: metav1.CauseTypeFieldManagerConflict, Message: fmt.Sprintf("conflict with %q", c.Manager), Field: c.Path.String()})
	}
	return &apierrors.NewApplyConflict(causes, fmt.Sprintf("Apply failed with %v; to force that, convert the manifest first", conflicts)).ErrStatus
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// patchTo returns a JSON patch that replaces whole fields of the top level. It keeps all 64 bits of an integer.
func patchTo(from, to *jsontree.Node) []byte {
	var operations []*jsontree.Node
	add := func(op, key string, value *jsontree.Node) {
		operation := jsontree.NewObject()
		operation.Set("op", jsontree.NewString(op))
		operation.Set("path", jsontree.NewString("/"+pointerEscapes.Replace(key)))
		if value != nil {
			operation.Set("value", value)
		}
		operations = append(operations, operation)
	}
	for _, m := range from.Members() {
		if to.Get(m.Key) == nil {
			add("remove", m.Key, nil)
		}
	}
	for _, m := range to.Members() {
		if !jsontree.Equal(m.Value, from.Get(m.Key)) {
			add("add", m.Key, m.Value)
		}
	}
	return jsontree.NewArray(operations...).Bytes()
}
