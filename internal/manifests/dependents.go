package manifests

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/crdshift/crdshift/internal/migrate/rbac"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// addDependents lets the Job fix owner references. The role outlasts a hook, and has a name that
// an earlier release's hook does not replace, because that hook needs it to go back.
func (b *Bundle) addDependents(o JobOptions) error {
	if len(o.OwnedResources) == 0 {
		return b.withoutDependents()
	}
	var owned []schema.GroupResource
	for _, text := range o.OwnedResources {
		if len(validation.IsDNS1123Subdomain(text)) > 0 {
			return fmt.Errorf("--owned-resource %q: write RESOURCE.GROUP, such as statefulsets.apps or services; or none", text)
		}
		owned = append(owned, schema.ParseGroupResource(text))
	}
	var rules []rbacv1.PolicyRule
	for _, r := range rbac.OwnedRules(owned) {
		rules = append(rules, r.PolicyRule)
	}
	if len(rules) == 0 {
		return nil
	}
	sum := sha256.Sum256(fmt.Append(nil, owned))
	meta := b.meta(metav1.NamespaceAll, fmt.Sprintf("%s-owned-%x", b.Name, sum[:2]))
	meta.Annotations = labels.Merge(meta.Annotations, hookSyntaxes[o.Hook].lastingAnnotations())
	b.addRole(meta, rules)
	return nil
}

// withoutDependents refuses a Job that would take a version away, and notes what else would need --owned-resource.
func (b *Bundle) withoutDependents() error {
	const cure = "name what the operator creates, as in --owned-resource statefulsets.apps, or pass --owned-resource none"
	for _, m := range b.Migrations.Moves() {
		b.Notes = append(b.Notes, fmt.Sprintf("%s moves: if its objects own others, name those with --owned-resource, so that the Job may give them to the copies", m.GroupKind))
	}
	for _, c := range b.CRDs {
		kind := b.Migrations.Kind(crd.GroupKind(c))
		if kind == nil {
			continue
		}
		gone := slices.DeleteFunc(slices.Clone(kind.Versions()), func(version string) bool { return apihelpers.HasServedCRDVersion(c, version) })
		if len(gone) > 0 {
			return fmt.Errorf("%s does not serve %s, so the Job has to fix the owner references to it: %s", c.Name, strings.Join(gone, ", "), cure)
		}
		if len(kind.Versions()) > 1 {
			b.Notes = append(b.Notes, fmt.Sprintf("going back from this release takes a version of %s away, which a Job refuses unless it knows the dependents: %s", c.Name, cure))
		}
	}
	return nil
}
