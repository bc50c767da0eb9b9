package hold

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/objpath"
)

// Terms say what a hold refuses, besides a change to the CRD's versions and its deletion.
type Terms struct {
	// Fields may not change. Their paths have no list in them.
	Fields []objpath.Path
	// Version is the one whose paths those are, where a webhook converts. Else it is "".
	Version string
	// Scale is true if the scale subresource writes one of them.
	Scale bool
	// Kept is a top-level field that may be added, and not changed or removed. It may be "".
	Kept string
	// Frozen is true if no update may pass, whichever field it changes.
	Frozen bool
	Exceptions
}

// HoldsObjects is false for a hold on the CRD alone.
func (t Terms) HoldsObjects() bool { return len(t.Fields) > 0 || t.Frozen }

// Exceptions say whom a hold lets pass, besides crdshift and the writers of terminating objects.
type Exceptions struct {
	Creates bool
	// Named are objects that a person has to edit, as namespace/name or just the name.
	Named []string
}

const (
	// probeManager starts the names of the field managers that ask whether a policy is in force.
	probeManager = "crdshift-probe"
	// maxValidations keeps a policy quick to compile, and maxNamed keeps it within CEL's limit on an expression.
	maxValidations = 16
	maxNamed       = 250

	isCRD   = `request.resource.resource == "customresourcedefinitions"`
	isScale = `has(request.subResource) && request.subResource == "scale"`
	manager = `(has(request.options.fieldManager) ? request.options.fieldManager : "")`
	name    = `(has(request.namespace) && request.namespace != "" ? request.namespace + "/" : "") + request.name`
)

// policy returns one that answers 403 or nothing. `kubectl apply --force` and Flux take a 422, which is
// also the answer to an expression that fails, as a reason to delete the object.
func (t Terms) policy(c *definition) admissionv1.ValidatingAdmissionPolicySpec {
	spec := admissionv1.ValidatingAdmissionPolicySpec{FailurePolicy: new(admissionv1.Ignore), MatchConstraints: &admissionv1.MatchResources{}}
	match := func(group, version string, resources, names []string, operations ...admissionv1.OperationType) {
		rule := admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{version}, Resources: resources}
		spec.MatchConstraints.ResourceRules = append(spec.MatchConstraints.ResourceRules, admissionv1.NamedRuleWithOperations{
			ResourceNames: names, RuleWithOperations: admissionv1.RuleWithOperations{Operations: operations, Rule: rule},
		})
	}
	require := func(expression, refusal string) {
		spec.Validations = append(spec.Validations, admissionv1.Validation{Expression: expression, Reason: new(metav1.StatusReasonForbidden), Message: fmt.Sprintf(
			"crdshift is migrating %s, and until that ends %s. Try again shortly. If the run was interrupted, run `crdshift migrate` again, or `crdshift rollback %[1]s`; `crdshift status` says more",
			c.Name, strings.Join(strings.Fields(refusal), " "))})
	}

	match(apiextensionsv1.GroupName, "v1", []string{"customresourcedefinitions"}, []string{c.Name}, admissionv1.Update, admissionv1.Delete)
	require(fmt.Sprintf("!%s.startsWith(%q)", manager, probeManager), "the hold is in force")
	require(`request.operation != "DELETE"`, "the CRD cannot be deleted")
	require(fmt.Sprintf(`!(%s) || request.operation == "DELETE" || %s && %s`, isCRD, stays(objpath.Of("spec", "versions")), stays(objpath.Of("spec", "conversion", "strategy"))),
		"the CRD's versions cannot change")
	if !t.HoldsObjects() {
		return spec
	}

	plural := c.Spec.Names.Plural
	resources := []string{plural, plural + "/status"}
	if t.Scale {
		resources = append(resources, plural+"/scale")
		require("!("+isScale+")", "its objects cannot be scaled")
	}
	match(c.Spec.Group, cmp.Or(t.Version, "*"), resources, nil, admissionv1.Create, admissionv1.Update)
	require(`request.operation != "CREATE"`, "no object can be created")
	const isNoUpdate = isCRD + ` || request.operation != "UPDATE" || ` + isScale
	for fields := range slices.Chunk(t.Fields, len(t.Fields)/maxValidations+1) {
		var tests []string
		for _, path := range fields {
			tests = append(tests, stays(path))
		}
		require(isNoUpdate+" || "+strings.Join(tests, " && "), problem.SomeOf(journal.PrintPaths(fields))+" cannot change")
	}
	if t.Frozen {
		require(isCRD+` || request.operation != "UPDATE"`, "its objects cannot change")
	}
	if t.Kept != "" {
		require(fmt.Sprintf("%s || !(%q in oldObject) || %s", isNoUpdate, t.Kept, stays(objpath.Of(t.Kept))), "an object cannot be replaced at another version than that of its shape")
	}
	return spec
}

// stays returns the CEL that tells whether a request leaves a field as it is, or absent.
func stays(path objpath.Path) string {
	var selection string
	for _, segment := range path {
		selection += "[?" + strconv.Quote(segment.Name) + "]"
	}
	return "object" + selection + " == oldObject" + selection
}

// conditions returns what a request has to meet for the policy to judge it. The names are always the same, so that
// an apply replaces what a patch has written.
func (e Exceptions) conditions(probe string) []admissionv1.MatchCondition {
	isEditable := "has(oldObject.metadata.deletionTimestamp) || " + name + " in " + list(e.Named...)
	if len(e.Named) > maxNamed {
		isEditable = "true"
	}
	return []admissionv1.MatchCondition{
		{Name: "not-crdshift", Expression: fmt.Sprintf("!(%s in %s)", manager, list(marks.FieldManager, marks.OwnersManager, marks.EmitManager, marks.MoveManager))},
		{Name: "not-another-probe", Expression: fmt.Sprintf("!%s.startsWith(%q) || %[1]s == %[3]q", manager, probeManager+"-", probe)},
		{Name: "not-a-create-that-may-pass", Expression: fmt.Sprintf(`request.operation != "CREATE" || %t`, !e.Creates)},
		{Name: "not-an-editable-object", Expression: fmt.Sprintf(`%s || request.operation != "UPDATE" || !(%s)`, isCRD, isEditable)},
	}
}

func list(texts ...string) string {
	quoted, _ := json.Marshal(append([]string{}, texts...)) // JSON's strings are CEL's too
	return string(quoted)
}
