package hold

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/policy"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/objpath"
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

	isScale = `has(request.subResource) && request.subResource == "scale"`
	name    = `(has(request.namespace) && request.namespace != "" ? request.namespace + "/" : "") + request.name`
)

func (t Terms) policy(c *definition) admissionv1.ValidatingAdmissionPolicySpec {
	rules := policy.NewRules()
	require := func(expression, refusal string) {
		rules.Require(expression, fmt.Sprintf(
			"crdshift is migrating %s, and until that ends %s. Try again shortly. If the run was interrupted, run `crdshift migrate` again, or `crdshift rollback %[1]s`; `crdshift status` says more",
			c.Name, refusal))
	}

	rules.Match(apiextensionsv1.GroupName, "v1", []string{"customresourcedefinitions"}, []string{c.Name}, admissionv1.Update, admissionv1.Delete)
	require(fmt.Sprintf("!%s.startsWith(%q)", policy.Manager, probeManager), "the hold is in force")
	require(`request.operation != "DELETE"`, "the CRD cannot be deleted")
	require(fmt.Sprintf(`!(%s) || request.operation == "DELETE" || %s && %s`, policy.IsCRD, policy.Stays(objpath.Of("spec", "versions")), policy.Stays(objpath.Of("spec", "conversion", "strategy"))),
		"the CRD's versions cannot change")
	if !t.HoldsObjects() {
		return rules.ValidatingAdmissionPolicySpec
	}

	plural := c.Spec.Names.Plural
	resources := []string{plural, plural + "/status"}
	if t.Scale {
		resources = append(resources, plural+"/scale")
		require("!("+isScale+")", "its objects cannot be scaled")
	}
	rules.Match(c.Spec.Group, cmp.Or(t.Version, "*"), resources, nil, admissionv1.Create, admissionv1.Update)
	require(`request.operation != "CREATE"`, "no object can be created")
	const isNoUpdate = policy.IsCRD + ` || request.operation != "UPDATE" || ` + isScale
	for fields := range slices.Chunk(t.Fields, len(t.Fields)/maxValidations+1) {
		var tests []string
		for _, path := range fields {
			tests = append(tests, policy.Stays(path))
		}
		require(isNoUpdate+" || "+strings.Join(tests, " && "), problem.SomeOf(journal.PrintPaths(fields))+" cannot change")
	}
	if t.Frozen {
		require(policy.IsCRD+` || request.operation != "UPDATE"`, "its objects cannot change")
	}
	if t.Kept != "" {
		require(fmt.Sprintf("%s || !(%q in oldObject) || %s", isNoUpdate, t.Kept, policy.Stays(objpath.Of(t.Kept))), "an object cannot be replaced at another version than that of its shape")
	}
	return rules.ValidatingAdmissionPolicySpec
}

// conditions returns what a request has to meet for the policy to judge it. The names are always the same, so that
// an apply replaces what a patch has written.
func (e Exceptions) conditions(probe string) []admissionv1.MatchCondition {
	isEditable := "has(oldObject.metadata.deletionTimestamp) || " + name + " in " + policy.List(e.Named...)
	if len(e.Named) > maxNamed {
		isEditable = "true"
	}
	return []admissionv1.MatchCondition{
		policy.NotCrdshift,
		{Name: "not-another-probe", Expression: fmt.Sprintf("!%s.startsWith(%q) || %[1]s == %[3]q", policy.Manager, probeManager+"-", probe)},
		{Name: "not-a-create-that-may-pass", Expression: fmt.Sprintf(`request.operation != "CREATE" || %t`, !e.Creates)},
		{Name: "not-an-editable-object", Expression: fmt.Sprintf(`%s || request.operation != "UPDATE" || !(%s)`, policy.IsCRD, isEditable)},
	}
}
