package guard

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/policy"
)

// policy returns the one with these terms, which also refuses the field manager probe.
func (t Terms) policy(c *definition, probe string) admissionv1.ValidatingAdmissionPolicySpec {
	rules := policy.NewRules()
	rules.MatchConditions = []admissionv1.MatchCondition{
		policy.NotCrdshift,
		{Name: "not-a-later-crd-of-that-name", Expression: fmt.Sprintf("!(%s) || oldObject.metadata.uid == %q", policy.IsCRD, t.UID)},
	}
	rules.Match(apiextensionsv1.GroupName, "v1", []string{"customresourcedefinitions"}, []string{c.Name}, admissionv1.Update)
	rules.Require(fmt.Sprintf("%s != %q", policy.Manager, probe), "the guard is in force")
	t.requireFields(rules, c)
	t.requireIncludes(rules, c)
	if len(t.Moves) > 0 && !t.Expanded {
		rules.Match(c.Spec.Group, t.Version, []string{c.Spec.Names.Plural}, nil, admissionv1.Update)
		t.requireConvertedManifests(rules, c)
	}
	for _, w := range t.Operators {
		rules.Match(appsv1.GroupName, "v1", []string{w.Resource}, []string{w.Name}, admissionv1.Update)
		requireAnotherRelease(rules, c, w)
	}
	return rules.ValidatingAdmissionPolicySpec
}

// requireAnotherRelease keeps a tool from starting an operator whose Go types lack the migrated fields.
// A person can, through /scale.
func requireAnotherRelease(rules *policy.Rules, c *definition, w marks.Workload) {
	isThisOne := fmt.Sprintf("request.resource.resource == %q && request.namespace == %q && request.name == %q", w.Resource, w.Namespace, w.Name)
	runs := func(object string) string {
		return fmt.Sprintf("%s.spec.replicas > 0 && %s == %q", object, marks.ReleaseInCEL(object), w.Release)
	}
	rules.Require(fmt.Sprintf("!(%s && %s) || %s", isThisOne, runs("object"), runs("oldObject")), fmt.Sprintf(
		"this image was stopped when crdshift changed the shape of %s, and would erase the fields that it does not know. "+
			"%s If this image does know those fields, start it with `%s`", c.Name, wayOut(c), w.StartCommand()))
}

func wayOut(c *definition) string {
	return fmt.Sprintf("To go back to an earlier release, run `crdshift rollback %s` first; to go on to a later one, run its `crdshift migrate` or its Job.", c.Name)
}

// maxRules is the most validations of one sort, which keeps a policy quick to compile.
const maxRules = 16

// inGroups splits what would take too many validations.
func inGroups[T any](items []T) [][]T {
	return slices.Collect(slices.Chunk(items, (len(items)-1)/maxRules+1))
}
