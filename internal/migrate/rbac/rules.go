// Package rbac says which permissions a migration needs, and asks the API server
// whether someone has them.
package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/migrate/marks"
)

// Needs describes a run of migrate.
type Needs struct {
	CRDs       []*apiextensionsv1.CustomResourceDefinition
	Migrations *engine.Set // may be nil
	// Namespace holds the locks and, unless BackupDir is set, the backups.
	Namespace string
	BackupDir bool
	Stop      Stop
	// Plurals names the resources of emitted kinds that are neither in CRDs nor built in.
	Plurals map[schema.GroupKind]string
	// HostService, if set, is the Service in Namespace that leads to the run's own webhook.
	HostService string
	// Owned is what --owned-resource names: where owner references are mended.
	Owned          []schema.GroupResource
	BypassWebhooks bool
	// Rollback is true if the run may have to undo itself.
	Rollback bool
	// Guard is true if it may leave an admission policy for each CRD.
	Guard bool
	// Moves are those that the run may make, and DeleteMoved is true if their originals are to go.
	Moves       []Move
	DeleteMoved bool
	// AcceptOldWrites is true if it leaves a MutatingWebhookConfiguration for each. Any run may have to delete one.
	AcceptOldWrites bool
}

// Rule is a permission in one namespace, or with none, in the whole cluster.
type Rule struct {
	Namespace string
	rbacv1.PolicyRule
}

func rule(namespace, group, resource string, names []string, verbs ...string) Rule {
	return Rule{namespace, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: names, Verbs: verbs}}
}

// NoDependents is --owned-resource none.
var NoDependents = schema.GroupResource{Resource: "none"}

// OwnedRules returns what it takes to fix the owner references in some resources.
func OwnedRules(owned []schema.GroupResource) (rules []Rule) {
	for _, r := range owned {
		if r != NoDependents {
			rules = append(rules, rule("", r.Group, r.Resource, nil, "get", "list", "patch"))
		}
	}
	return rules
}

// Rules returns the least that lets the run do its work. It fails if the resource
// of an emit step is not known, and then still returns all the other rules.
func Rules(n Needs) ([]Rule, error) {
	var names, leases, guards, holds, configurations []string
	for _, c := range n.CRDs {
		names, leases, guards = append(names, c.Name), append(leases, marks.LeaseName(c.Name)), append(guards, marks.GuardName(c.Name))
		holds, configurations = append(holds, marks.HoldName(c.Name)), append(configurations, marks.ConfigurationName(c.Name))
	}
	undo := func(verbs ...string) []string {
		if n.Rollback {
			return append(verbs, "delete")
		}
		return verbs
	}
	rules := []Rule{
		// A missing CRD is created by server-side apply, the one way that names can restrict.
		rule("", apiextensionsv1.GroupName, "customresourcedefinitions", names, undo("get", "update", "create", "patch")...),
		rule("", apiextensionsv1.GroupName, "customresourcedefinitions/status", names, "update"),
	}
	for _, c := range n.CRDs {
		rules = append(rules,
			rule("", c.Spec.Group, c.Spec.Names.Plural, nil, "get", "list", "watch", "update"),
			rule("", c.Spec.Group, c.Spec.Names.Plural+"/status", nil, "update"))
	}
	rules = append(rules, moveRules(n)...)
	emitted, err := emittedResources(n)
	for _, r := range emitted {
		rules = append(rules, rule("", r.Group, r.Resource, nil, undo("get", "create", "update")...))
	}
	rules = append(rules, OwnedRules(n.Owned)...)
	if n.BypassWebhooks {
		for _, resource := range []string{
			"mutatingwebhookconfigurations", "validatingwebhookconfigurations",
			"mutatingadmissionpolicies", "validatingadmissionpolicies",
		} {
			rules = append(rules, rule("", "admissionregistration.k8s.io", resource, nil, "get", "list", "update"))
		}
	}
	for _, resource := range []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"} {
		rules = append(rules, rule("", "admissionregistration.k8s.io", resource, holds, "get", "create", "patch", "delete"))
	}
	if n.Guard {
		for _, resource := range []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"} {
			rules = append(rules, rule("", "admissionregistration.k8s.io", resource, guards, "get", "create", "patch"))
		}
	}
	verbs := []string{"get", "delete"}
	if n.AcceptOldWrites {
		verbs = append(verbs, "create", "patch")
	}
	rules = append(rules,
		rule("", "admissionregistration.k8s.io", "mutatingwebhookconfigurations", configurations, verbs...),
		rule("", "", "events", nil, "create"), // those of a CRD are in the namespace "default"
		rule(n.Namespace, "coordination.k8s.io", "leases", nil, "create"),
		rule(n.Namespace, "coordination.k8s.io", "leases", leases, "get", "update", "delete"))
	if !n.BackupDir {
		rules = append(rules, rule(n.Namespace, "", "secrets", nil, "get", "list", "create", "delete"))
	}
	if n.HostService != "" {
		rules = append(rules, rule(n.Namespace, "", "services", []string{n.HostService}, "get"))
	}
	rules = append(rules, n.Stop.rules(n.Namespace)...)
	return rules, err
}
