package pipeline

import (
	"context"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/crdshift/crdshift/internal/access"
	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/kube"
	"github.com/crdshift/crdshift/migrations/internal/operator"
	"github.com/crdshift/crdshift/migrations/internal/problem"
	"github.com/crdshift/crdshift/migrations/internal/strategy"
)

// check finds what would stop the upgrade, and which CRDs have anything to do. It writes nothing.
func (m *upgrade) check(ctx context.Context) error {
	if err := m.checkPermissions(ctx); err != nil {
		return err
	}
	rejections := map[*crdUpgrade]error{}
	for _, u := range m.upgrades {
		err := m.tryTarget(ctx, u)
		if err != nil && !kube.Refused(err) {
			return err
		}
		rejections[u] = err
		if err := m.checkCRD(ctx, u); err != nil {
			return err
		}
	}
	if err := inOrder(ctx, m.expectEmits, m.checkOwnerReferences, m.checkUnchanged); err != nil {
		return err
	}
	m.warn()
	if len(m.active()) == 0 {
		return m.problems()
	}
	if err := m.run.Store().Check(ctx); err != nil {
		m.notes.Fail(problem.New(problem.BackupFailed, "the backup cannot be written to %s: %v", m.run.Store(), err).
			WithCure("pass -n with a namespace that takes Secrets, or --backup-dir with a directory that takes files"))
	}
	if err := m.checkStop(ctx); err != nil {
		return err
	}
	for _, u := range m.active() {
		if err := u.tryCRDs(ctx, rejections[u]); err != nil {
			return err
		}
	}
	if !m.request.BypassWebhooks && !m.run.Exemption.MayStand() {
		if err := m.checkAdmission(ctx); err != nil {
			return err
		}
	}
	return m.problems()
}

func (m *upgrade) checkPermissions(ctx context.Context) error {
	r := m.request
	// An emit step that computes its kind is checked by its dry run.
	rules, _ := access.Rules(access.Needs{
		CRDs: r.CRDs, Migrations: r.Migrations, Namespace: m.run.Namespace, BackupDir: m.run.BackupDir != "", Stop: r.Stop,
		Owned: r.OwnedResources, BypassWebhooks: r.BypassWebhooks, Rollback: r.RollbackOnFailure,
	})
	denied, err := access.Denied(ctx, m.run.Client.Config, nil, rules)
	if err != nil {
		m.notes.Warn(problem.New(problem.Unchecked, "%v", err))
		return context.Cause(ctx)
	}
	var lacking []string
	for _, p := range denied {
		u := m.named(p.Name)
		onlyForNewCRDs := u != nil && m.forwards[u].facts.Old != nil && (p.Verb == "create" || p.Verb == "delete")
		// The lock can do without its Lease.
		if p.Resource != "leases" && !onlyForNewCRDs {
			lacking = append(lacking, p.String())
		}
	}
	if len(lacking) > 0 {
		m.notes.Fail(problem.New(problem.Forbidden, "this user may not %s", strings.Join(lacking, "; ")).
			WithCure("run as another user, or grant that: crdshift manifests job prints the roles"))
	}
	return nil
}

// checkCRD decides on a strategy, checks the objects, and tells whether there is anything to do.
func (m *upgrade) checkCRD(ctx context.Context, u *crdUpgrade) (err error) {
	facts := &m.forwards[u].facts
	if facts.Old != nil && facts.Live == nil {
		facts.Old = nil // it has been deleted since the run began, and so is created anew
	}
	if facts.Old != nil {
		if facts.OldSchemas, err = crd.NewSchemas([]*definition{facts.Old}); err != nil {
			return err
		}
	}
	if err := u.decide(); err != nil {
		return err
	}
	if u.strategy.Method == strategy.Create {
		u.active = facts.Live != nil || !m.request.SkipMissingCRDs
		return nil
	}
	if err := u.check(ctx, m.run.Client); err != nil {
		return err
	}
	mark, s := u.crd.Mark(), u.strategy
	unfinished := facts.Resumed != nil && (mark == nil || mark.State == marks.Running)
	u.active = unfinished || u.notes.Failed() || u.predictions.toWrite != nil || s.PermissiveSchema || len(s.OtherVersions) > 0 || !u.crd.Has(s.Target.Spec)
	return nil
}

// checkUnchanged sees to it that "nothing to do" is not said of a CRD that has gone meanwhile.
func (m *upgrade) checkUnchanged(ctx context.Context) error {
	return kube.Together(m.upgrades, func(u *crdUpgrade) error {
		if u.active || u.crd.Live() == nil {
			return nil // the lock is taken on that condition
		}
		return u.crd.Unchanged(ctx)
	})
}

// expectEmits prepares the kinds that others' steps emit.
func (m *upgrade) expectEmits(context.Context) error {
	for _, u := range m.upgrades {
		kind := crd.GroupKind(u.strategy.Target)
		if !slices.ContainsFunc(m.upgrades, func(source *crdUpgrade) bool { return source.predictions.emittedKinds[kind] }) {
			continue
		}
		u.active = u.active || u.crd.Live() == nil
		if !u.active {
			continue
		}
		if err := u.observe(func(seen *strategy.Observations) { seen.ReceivesEmits = true }); err != nil {
			return err
		}
	}
	return nil
}

func (m *upgrade) checkOwnerReferences(ctx context.Context) error {
	if !m.request.FixOwnerReferences {
		return nil
	}
	dependents := m.dependents()
	for _, u := range m.active() { // the run may be what makes them readable
		dependents.Unreadable = append(dependents.Unreadable, u.crd.Name)
	}
	return dependents.Each(ctx, &m.notes, func(name string, owned []backup.Owned) error {
		m.staleOwners[name] += len(owned)
		m.named(name).active = true
		return nil
	})
}

func (m *upgrade) checkStop(ctx context.Context) (err error) {
	needed := map[string]*apiextensionsv1.ServiceReference{}
	for _, u := range m.active() {
		if u.strategy.NeedsWebhook {
			needed[u.crd.Name] = u.strategy.Conversion.Webhook.ClientConfig.Service
		}
	}
	m.toStop, err = operator.CheckStop(ctx, m.run.Client, m.request.Stop, needed, &m.notes)
	return err
}
