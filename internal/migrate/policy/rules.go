package policy

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// CEL about a request.
const (
	IsCRD   = `request.resource.resource == "customresourcedefinitions"`
	Manager = `(has(request.options.fieldManager) ? request.options.fieldManager : "")`
)

// NotCrdshift lets the migrator pass. A policy is there for mistakes: whoever may write can also take that name.
var NotCrdshift = admissionv1.MatchCondition{
	Name: "not-crdshift", Expression: fmt.Sprintf("!(%s in %s)", Manager, List(marks.FieldManager, marks.OwnersManager, marks.EmitManager, marks.MoveManager)),
}

// Rules build a policy that answers 403 or nothing. `kubectl apply --force` and Flux take a 422, which is
// also the answer to an expression that fails, as a reason to delete the object.
type Rules struct {
	admissionv1.ValidatingAdmissionPolicySpec
}

// NewRules returns those of a policy that matches nothing.
func NewRules() *Rules {
	return &Rules{admissionv1.ValidatingAdmissionPolicySpec{FailurePolicy: new(admissionv1.Ignore), MatchConstraints: &admissionv1.MatchResources{}}}
}

// Match adds requests for the policy to judge. With no names, those are for any object.
func (r *Rules) Match(group, version string, resources, names []string, operations ...admissionv1.OperationType) {
	rule := admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{version}, Resources: resources}
	r.MatchConstraints.ResourceRules = append(r.MatchConstraints.ResourceRules, admissionv1.NamedRuleWithOperations{
		ResourceNames: names, RuleWithOperations: admissionv1.RuleWithOperations{Operations: operations, Rule: rule},
	})
}

// Require refuses each request for which some CEL is false.
func (r *Rules) Require(expression, message string) {
	r.Validations = append(r.Validations, admissionv1.Validation{
		Expression: expression, Reason: new(metav1.StatusReasonForbidden), Message: strings.Join(strings.Fields(message), " "),
	})
}

// Select returns the CEL for the optional value at a path with no list in it.
func Select(object string, path objpath.Path) string {
	for _, segment := range path {
		object += "[?" + strconv.Quote(segment.Name) + "]"
	}
	return object
}

// Stays returns the CEL that tells whether a request leaves such a field as it is, or absent.
func Stays(path objpath.Path) string {
	return Select("object", path) + " == " + Select("oldObject", path)
}

// List returns the CEL for some texts.
func List(texts ...string) string {
	quoted, _ := json.Marshal(append([]string{}, texts...)) // JSON's strings are CEL's too
	return string(quoted)
}
