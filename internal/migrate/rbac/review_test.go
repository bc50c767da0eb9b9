// These need a server with no access reviews. The cluster tests of the migrator and of doctor have real RBAC.
//go:build !e2e

package rbac_test

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/migrate/rbac"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func plainRules(t *testing.T) []rbac.Rule {
	t.Helper()
	rules, err := rbac.Rules(upgrade(t, ""))
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestAServerWithNoAccessReviewsDeniesNothing(t *testing.T) {
	for _, subject := range []*rbac.Subject{nil, {User: "operator"}} {
		if denied, err := rbac.Denied(t.Context(), testcluster.Shared(t).Config, subject, plainRules(t)); err != nil || len(denied) > 0 {
			t.Errorf("for %v: %v, %v", subject, denied, err)
		}
	}
}

func TestAReviewThatFailsIsNoAnswer(t *testing.T) {
	config := rest.CopyConfig(testcluster.Shared(t).Config)
	config.BearerToken = "expired"
	if denied, err := rbac.Denied(t.Context(), config, nil, plainRules(t)); !apierrors.IsUnauthorized(err) {
		t.Errorf("got %v, %v", denied, err)
	}
}
