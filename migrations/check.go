package migrations

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/access"
	"github.com/crdshift/crdshift/internal/crd"
	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/kube"
)

// check finds what would stop the run, and which jobs have anything to do. It writes nothing.
func (m *migration) check(ctx context.Context) error {
	if err := m.checkPermissions(ctx); err != nil {
		return err
	}
	for _, j := range m.jobs {
		if err := j.check(ctx); err != nil {
			return err
		}
	}
	for _, j := range m.jobs {
		// An emitted object is written in the new shape, before the target CRD is in.
		if j.receivesEmits.Load() {
			j.active, j.loose = j.active || j.live == nil, j.loose || j.active && j.old != nil && !j.applied
		}
	}
	if err := m.checkOwnerReferences(ctx); err != nil {
		return err
	}
	if len(m.active()) == 0 {
		return m.problems()
	}
	if err := m.store.Check(ctx); err != nil {
		m.tally.fail(&fault{
			code: "BackupFailed", cause: fmt.Sprintf("the backup cannot be written to %s: %v", m.store, err),
			cure: "pass -n with a namespace that takes Secrets, or --backup-dir with a directory that takes files",
		})
	}
	if err := m.checkStop(ctx); err != nil {
		return err
	}
	for _, j := range m.active() {
		if err := j.checkCRDs(ctx); err != nil {
			return err
		}
		if !m.BypassWebhooks && !m.exempts {
			if err := j.checkAdmission(ctx); err != nil {
				return err
			}
		}
	}
	return m.problems()
}

func (m *migration) checkPermissions(ctx context.Context) error {
	// An emit step that computes its kind is checked by its dry run.
	rules, _ := access.Rules(access.Needs{
		CRDs: m.CRDs, Migrations: m.set, Namespace: m.Namespace, BackupDir: m.BackupDir != "", Stop: m.toStop,
		Owned: m.OwnedResources, BypassWebhooks: m.BypassWebhooks, Rollback: m.RollbackOnFailure,
	})
	denied, err := access.Denied(ctx, m.client.Config, nil, rules)
	if err != nil {
		m.tally.warn(&fault{code: "Unchecked", cause: err.Error()})
		return context.Cause(ctx)
	}
	var lacking []string
	for _, p := range denied {
		installed := slices.ContainsFunc(m.jobs, func(j *job) bool { return j.name == p.Name && j.old != nil })
		// The lock can do without its Lease.
		if p.Resource != "leases" && (!installed || p.Verb != "create" && p.Verb != "delete") {
			lacking = append(lacking, p.String())
		}
	}
	if len(lacking) > 0 {
		m.tally.fail(&fault{
			code: "Forbidden", cause: "this user may not " + strings.Join(lacking, "; "),
			cure: "run as another user, or grant that: crdshift manifests job prints the roles",
		})
	}
	return nil
}

// check decides on a strategy and examines the objects, as far as the live CRD shows them.
func (j *job) check(ctx context.Context) error {
	if err := j.tryTarget(ctx); err != nil {
		return err
	}
	if err := j.decide(); err != nil || j.live == nil {
		j.active = !j.m.SkipMissingCRDs
		return err
	}
	j.bridged = j.record != nil && j.acceptsBothShapes() && j.has(j.bridgeSpec(crd.StorageVersion(j.live)))
	needs, err := j.survey(ctx, false)
	if err == nil && j.needsWebhook() {
		err = j.tryConversion(ctx)
	}
	if lost := lostVersion(err); lost != "" || isConversionFailure(err) && j.canDoWithoutWebhook() {
		if j.unreadable = true; lost != "" {
			j.lost = append(j.lost, lost)
		} else {
			j.webhookDown = true
		}
		j.tally, err = newTally(), j.decide()
	}
	switch {
	case isConversionFailure(err):
		j.tally.fail(j.conversionFault(err))
	case kube.Refused(err):
		j.tally.fail(&fault{code: "RunFailed", cause: "listing the objects: " + err.Error()})
	case err != nil:
		return err
	case j.unreadable || j.recheck && j.tally.counts.Total == 0 && len(j.surveyVersions()) == 0:
		j.tally.warn(&fault{
			code: "Unchecked", cause: "the objects cannot be read at " + j.version + " under the live CRD",
			cure: "migrate checks them under the bridge, and puts the live CRD back if they fail",
		})
	}
	j.loose = j.loose || needs.content && j.method != methodCreate
	j.active = j.record != nil && j.mark != nil && j.mark.State == marks.Running || err != nil || needs.write || j.loose ||
		len(j.others) > 0 || !j.has(j.target.Spec)
	if j.kind != nil {
		for _, migration := range j.kind.Migrations {
			if migration.Within() && migration.From != j.version && len(j.route(migration.From)) == 0 {
				j.tally.warn(&fault{code: "UnusedMigration", cause: fmt.Sprintf("the Migration at %s is within %s, and objects are stored as %s", migration.Position, migration.From, j.version)})
			}
		}
	}
	return nil
}

// canDoWithoutWebhook reports whether the run has another way if the live webhook is down.
func (j *job) canDoWithoutWebhook() bool {
	other := j.serviceConversion() != nil || hasWebhook(j.target.Spec) &&
		!sameButCA(crdSpec{Conversion: j.target.Spec.Conversion}, crdSpec{Conversion: j.old.Spec.Conversion})
	routed := slices.ContainsFunc(crd.VersionNames(j.old), func(name string) bool { return len(j.route(name)) > 0 })
	return other || routed && (j.method == methodPrivate || j.m.WithoutWebhook || !hasWebhook(j.target.Spec))
}

var invalidGroupVersion = regexp.MustCompile(`request to convert CR from an invalid group/version: [^/\s]+/([a-z0-9-]+)`)

// lostVersion returns the version in which an object is stored although the CRD
// does not have it, if that is why a list failed.
func lostVersion(err error) string {
	if kube.Refused(err) {
		if match := invalidGroupVersion.FindStringSubmatch(err.Error()); match != nil {
			return match[1]
		}
	}
	return ""
}

func isConversionFailure(err error) bool {
	return err != nil && strings.Contains(err.Error(), "conversion webhook for ")
}

// tryConversion returns the webhook's failure on one object, at any served version.
// It asks for the object by name, because a list may be answered from a cache.
func (j *job) tryConversion(ctx context.Context) error {
	if !hasWebhook(j.live.Spec) || j.first == nil {
		return nil
	}
	for _, name := range crd.VersionNames(j.live) {
		if serves(j.live, name) {
			if _, err := newEndpoint(j.client, j.live, name).get(ctx, j.first); isConversionFailure(err) {
				return err
			}
		}
	}
	return nil
}

func (j *job) conversionFault(err error) *fault {
	f := &fault{code: "ConversionFailing", cause: "the objects cannot be read: " + err.Error(), cure: "bring the conversion webhook up first; crdshift doctor says what is wrong with it"}
	if j.kind != nil {
		f.cure += "; or convert here, with --without-webhook"
	}
	return f
}
