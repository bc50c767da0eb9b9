package migrate

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/migrate/rbac"
)

// checkPermissions runs beside the checks of the CRDs, and so reads nothing that those decide.
func (m *upgrade) checkPermissions(ctx context.Context) error {
	r := m.request
	// An emit step that computes its kind is checked by its dry run.
	needs := rbac.Needs{
		CRDs: r.CRDs, Migrations: r.Migrations, Namespace: m.run.Namespace, BackupDir: m.run.BackupDir != "", Stop: rbac.Stop{Named: r.Stop.Named},
		BypassWebhooks: r.BypassWebhooks, Rollback: r.RollbackOnFailure, Guard: r.Guard == GuardRequired, AcceptOldWrites: r.AcceptOldWrites,
	}
	for _, mv := range m.moves.Moves {
		needs.Moves = append(needs.Moves, rbac.Move{Source: schema.ParseGroupResource(mv.Source.Name), Destination: schema.ParseGroupResource(mv.Destination.Name)})
	}
	if needs.DeleteMoved = r.DeleteMoved; r.FixOwnerReferences {
		needs.Owned = r.OwnedResources
	}
	rules, _ := rbac.Rules(needs)
	denied, err := rbac.DeniedOf(ctx, m.run.Client.Config, nil, slices.DeleteFunc(rbac.Permissions(rules), m.canDoWithout))
	if err != nil {
		m.notes.Warn(problem.New(problem.Unchecked, "%v", err))
		return context.Cause(ctx)
	}
	var lacking []string
	for _, p := range denied {
		lacking = append(lacking, p.String())
	}
	if len(lacking) > 0 {
		m.notes.Fail(problem.New(problem.Forbidden, "this user may not %s", strings.Join(lacking, "; ")).
			WithCure("run as another user, or grant that: crdshift manifests job prints the roles"))
	}
	return nil
}

func (m *upgrade) canDoWithout(p rbac.Permission) bool {
	u := m.named(p.Name)
	onlyForNewCRDs := u != nil && u.crd.Live() != nil && (p.Verb == "create" || p.Verb == "delete")
	// The run can do without its Lease, its Events and its hold, and another's policy that cannot be edited is a warning.
	isOptional := p.Resource == "leases" || p.Resource == "events" || strings.HasSuffix(p.Resource, "admissionpolicies") && p.Name == "" ||
		strings.HasPrefix(p.Name, marks.HoldName(""))
	// The dry run of a webhook configuration shows whether there is one to delete.
	mayBeNeedless := p.Resource == "mutatingwebhookconfigurations" && p.Name != "" && !m.request.AcceptOldWrites
	onlyWhereEnforced := p.Subresource == "finalizers"
	return isOptional || onlyWhereEnforced || onlyForNewCRDs || mayBeNeedless
}
