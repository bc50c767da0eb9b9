//go:build e2e

package manifests_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/crdshift/crdshift/internal/migrate/rbac"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestBuiltInPluralsAreTheAPIServers(t *testing.T) {
	t.Parallel()
	// Other tests' CRDs come and go meanwhile, which may fail their own groups.
	_, lists, _ := discovery.NewDiscoveryClientForConfigOrDie(testcluster.Shared(t).Config).ServerGroupsAndResources()
	checked := 0
	for _, list := range lists {
		group := must(schema.ParseGroupVersion(list.GroupVersion)).Group
		for _, r := range list.APIResources {
			stored := slices.Contains(r.Verbs, "create") && slices.Contains(r.Verbs, "delete") && !strings.Contains(r.Name, "/")
			if !stored || strings.HasSuffix(group, "example.com") {
				continue
			}
			checked++
			rules, err := rbac.Rules(rbac.Needs{Migrations: emitting(t, list.GroupVersion+" "+r.Kind).Migrations})
			if err != nil || !slices.ContainsFunc(rules, func(rule rbac.Rule) bool { return rule.APIGroups[0] == group && rule.Resources[0] == r.Name }) {
				t.Errorf("no rule for %s in %s: %v", r.Name, list.GroupVersion, err)
			}
		}
	}
	if checked < 40 {
		t.Errorf("discovery has only %d kinds", checked)
	}
}
